"""The lists behind the static check."""

# The strict policy lets a program import whatever is installed, but for these and the network's
# modules. They start programs, load native code, or run text as code, which no answer needs.
BLOCKED_IMPORTS = frozenset(
    """
    _abacist _ctypes _posixsubprocess _socket bdb cffi code codeop ctypes ensurepip importlib
    multiprocessing pdb pip pty runpy subprocess venv webbrowser zipimport
    """.split()
)

NETWORK_MODULES = frozenset(
    """
    aiohttp ftplib http httpx imaplib poplib requests smtplib socket socketserver ssl urllib urllib3
    xmlrpc
    """.split()
)

# These parts of a blocked package only handle text.
HARMLESS_PARTS = frozenset({"urllib.parse"})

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
            "numpy operator os pandas random re scipy statistics string sympy"
        ).split()
    },
    "np": "import numpy as np",
    "npf": "import numpy_financial as npf",
    "plt": "import matplotlib.pyplot as plt",
    "pd": "import pandas as pd",
    "sm": "import statsmodels.api as sm",
    "smf": "import statsmodels.formula.api as smf",
    "sns": "import seaborn as sns",
    "Counter": "from collections import Counter",
    "Decimal": "from decimal import Decimal",
    "Fraction": "from fractions import Fraction",
    "defaultdict": "from collections import defaultdict",
    "relativedelta": "from dateutil.relativedelta import relativedelta",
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
