"""The lists behind the static check."""

# What the strict policy lets a program import: computation, and nothing that reaches outside.
ALLOWED_IMPORTS = frozenset(
    """
    __future__ abc array base64 binascii bisect calendar cmath collections colorsys contextlib
    copy csv dataclasses datetime dateutil decimal difflib enum fractions functools graphlib
    hashlib heapq html io ipaddress itertools json math matplotlib mpmath numbers numpy
    numpy_financial operator pandas pint pprint queue random re scipy secrets statistics string
    struct sympy sys textwrap time typing unicodedata urllib.parse uuid warnings yaml zlib zoneinfo
    """.split()
)

NETWORK_MODULES = frozenset("ftplib http httpx requests smtplib socket urllib urllib3".split())

# How the names of those functions of `os` start.
PROCESS_STARTERS = ("exec", "fork", "popen", "posix_spawn", "spawn", "system")

# These write to the path that is their first argument.
WRITERS = frozenset(
    """
    makedirs mkdir rmtree save savefig savetxt to_csv to_excel to_json to_parquet to_pickle unlink
    write_bytes write_text
    """.split()
)

# These make as many items as their first argument says.
ALLOCATORS = frozenset("arange bytearray bytes empty full ones rand randn zeros".split())
ABSURD_COUNT = 1e9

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
    "npf": "import numpy_financial as npf",
    "plt": "import matplotlib.pyplot as plt",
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
    bar barh call check_call copy2 copyfile copytree execute executemany hist legend move pie plot
    savefig scatter seek send show system title truncate wait write write_bytes write_text
    writeheader writerow xlabel xlim xticks ylabel ylim yticks
    """.split()
)
