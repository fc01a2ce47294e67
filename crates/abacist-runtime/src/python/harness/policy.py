"""The lists behind the static check."""

# What the strict policy lets a program import: computation, and nothing that reaches outside.
ALLOWED_IMPORTS = frozenset(
    """
    __future__ abc array base64 binascii bisect calendar cmath collections colorsys contextlib
    copy csv dataclasses datetime dateutil decimal difflib enum fractions functools graphlib
    hashlib heapq html io ipaddress itertools json math mpmath numbers numpy operator pandas
    pprint queue random re scipy secrets statistics string struct sympy sys textwrap time typing
    unicodedata urllib.parse uuid warnings zlib zoneinfo
    """.split()
)

# Built-in functions that run text as code, or import around the list above.
BLOCKED_BUILTINS = frozenset({"__import__", "breakpoint", "compile", "eval", "exec"})

# Names whose meaning is beyond doubt when a program uses one and never defines it.
IMPLIED_IMPORTS = {
    **{
        module: f"import {module}"
        for module in (
            "calendar cmath collections decimal fractions functools heapq itertools json math "
            "numpy operator pandas random re scipy statistics string sympy"
        ).split()
    },
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "Counter": "from collections import Counter",
    "Decimal": "from decimal import Decimal",
    "Fraction": "from fractions import Fraction",
    "defaultdict": "from collections import defaultdict",
    "timedelta": "from datetime import timedelta",
}

# Methods that are called for their effect, and return a count or a handle that is no answer.
EFFECT_METHODS = frozenset(
    """
    bar barh call check_call copy2 copyfile copytree execute executemany hist legend move plot
    savefig scatter seek send show system title truncate wait write write_bytes write_text
    writeheader writerow xlabel ylabel
    """.split()
)
