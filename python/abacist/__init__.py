"""Ask a question, and get a value that a sandboxed program computed.

>>> import abacist
>>> abacist.exec("2 ** 80").value
1208925819614629174706176

`ask`, `exec` and `session` share a private server, which starts at the first call. `aio` has
the same calls for asyncio.
"""

from . import aio
from ._caller import Output
from ._client import Client, Session, serve
from ._client import shared as _shared
from ._errors import Error
from ._result import NoAnswer, Result

# `exec` is left out, so that `import *` does not hide the built-in one.
__all__ = [
    "Client",
    "Error",
    "NoAnswer",
    "Output",
    "Result",
    "Session",
    "aio",
    "ask",
    "serve",
    "session",
]

ask = _shared.ask
exec = _shared.exec
session = _shared.session
