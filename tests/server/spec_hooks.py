"""For schemathesis: no request names a language that takes a large installation."""

import re

import schemathesis

LARGE = re.compile(r"\b(julia|jl|powershell|pwsh|ps1|cpp|gcc)\b|c\+\+", re.IGNORECASE)


def lightened(value):
    if isinstance(value, dict):
        return {key: lightened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [lightened(item) for item in value]
    return LARGE.sub("python", value) if isinstance(value, str) else value


@schemathesis.hook
def before_call(context, case, kwargs):
    if lightened(case.body) != case.body:
        case.body = lightened(case.body)
