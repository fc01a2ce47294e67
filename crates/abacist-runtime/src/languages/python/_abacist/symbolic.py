"""Describes a SymPy expression: its text, its LaTeX, and a fingerprint that equal ones share.

The host has no algebra. Two expressions are taken to be equal if they agree, to 20 digits, at a few
points that follow from their symbols' names.
"""

from __future__ import annotations

import hashlib
import random
import sys
from typing import Any

DIGITS = 20
# With both signs and a large size, so that `sqrt(x**2)` differs from `x`.
SCALES = (1, -1, 90, -90, 3, -3, 30, -30)
# These agree at most points with others that they do not equal, or take too long to evaluate.
UNSAMPLED = frozenset(
    """
    Abs ceiling DiracDelta floor frac Heaviside Integral Limit Max Min Mod Order Piecewise Product
    RootSum sign Sum
    """.split()
)
MOST_PARTS = 2000


def describe(value: Any) -> dict[str, object]:
    sympy = sys.modules["sympy"]
    described = {"latex": sympy.latex(value)}
    if not (samples := samples_of(value)):
        return described
    is_equation = isinstance(value, sympy.Equality)
    if is_equation:
        samples = min(samples, samples_of(sympy.Eq(value.rhs, value.lhs, evaluate=False)))
    elif value.free_symbols and all(one == [samples[0][0], "0"] for one in samples):
        # Its symbols cancel, as in `sin(x)**2 + cos(x)**2`.
        constant = float(samples[0][0])
        described["approximate"] = constant if abs(constant) < float("inf") else None
        samples = samples[:1]
    fingerprint = hashlib.sha256(repr([is_equation, samples]).encode()).hexdigest()[:16]
    return {**described, "fingerprint": fingerprint}


def samples_of(value: Any) -> list[list[str]]:
    sympy = sys.modules["sympy"]
    if isinstance(value, sympy.Equality):
        value = value.lhs - value.rhs
    if not isinstance(value, sympy.Expr) or not can_be_sampled(value):
        return []
    # `0.1*x` is meant as `x/10`, and `y(x)` is one more unknown.
    value = value.xreplace({part: sympy.Rational(str(part)) for part in value.atoms(sympy.Float)})
    unknowns = value.atoms(sympy.Derivative, sympy.core.function.AppliedUndef) | value.free_symbols
    try:
        return [
            sample(value.xreplace({part: point(str(part), turn) for part in unknowns}))
            for turn in range(len(SCALES) if unknowns else 1)
        ]
    except (ArithmeticError, TypeError, ValueError):
        return []


def can_be_sampled(value: Any) -> bool:
    sympy = sys.modules["sympy"]
    parts = list(sympy.preorder_traversal(value))
    exponents = [part.exp for part in parts if isinstance(part, (sympy.Pow, sympy.exp))]
    is_a_tower = any(
        not inner.exp.is_number
        for exponent in exponents
        for inner in exponent.atoms(sympy.Pow, sympy.exp)
    )
    names = {type(part).__name__ for part in parts}
    return len(parts) < MOST_PARTS and not is_a_tower and UNSAMPLED.isdisjoint(names)


def point(name: str, turn: int) -> Any:
    """In the first four turns all symbols have one sign. After that, each has its own."""
    draw = random.Random(f"{name} {turn}")
    sign = draw.choice((1, -1)) if turn > 3 else 1
    return sys.modules["sympy"].Float(sign * SCALES[turn] * draw.uniform(0.5, 1), 6 * DIGITS)


def sample(number: Any) -> list[str]:
    parts = number.evalf(3 * DIGITS).as_real_imag()
    if not all(part.is_Float or part == 0 for part in parts):
        raise ValueError(number)
    # Beside the other part, this one may be no more than rounding.
    noise = max(map(abs, parts)) / 10 ** (2 * DIGITS)
    return [format(part, f".{DIGITS - 1}e") if abs(part) > noise else "0" for part in parts]
