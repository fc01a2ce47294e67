"""Integer arithmetic on arrays and columns that is exact, or raises `OverflowError`.

An operation runs as usual first. Only if its operands are large enough for it to have wrapped does
it run again, on Python's integers. That result keeps the usual type if it fits, or is of `object`.
"""

from __future__ import annotations

import _operator as operator
import builtins
import sys
from math import inf, log2

from .overflow import CHECKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # From the bits of each operand's largest cell, and the most cells that one has: the most bits
    # that the result can need.
    Growth = Callable[[list[float], int], float]

# Past this, Python's integers take much time and memory, so floats are tried first.
MANY_CELLS = 10_000
# No operation that gives one of these has wrapped.
PLAIN = frozenset((int, float, str, list, tuple, set, complex))


def as_a_sum(bits: list[float], cells: int) -> float:
    return max(bits) + log2(cells + 1)


def as_an_addition(bits: list[float], _cells: int) -> float:
    return max(bits) + 1


def as_a_difference(bits: list[float], cells: int) -> float:
    """Unlike an addition, it can also take an unsigned integer below zero."""
    return as_an_addition(bits, cells)


def as_a_multiplication(bits: list[float], _cells: int) -> float:
    return sum(bits) if len(bits) > 1 else 2 * bits[0]


def as_a_dot_product(bits: list[float], cells: int) -> float:
    return sum(bits) + log2(cells + 1)


def as_a_power(bits: list[float], _cells: int) -> float:
    return bits[0] * 2 ** min(bits[-1], 64)


def as_a_shift(bits: list[float], _cells: int) -> float:
    return bits[0] + 2 ** min(bits[-1], 64)


def as_a_cast(bits: list[float], _cells: int) -> float:
    return bits[0]


def without_bound(_bits: list[float], _cells: int) -> float:
    return inf


# NumPy's functions and an array's methods, by name.
FUNCTIONS: dict[str, Growth] = {
    name: growth
    for growth, names in (
        (as_a_sum, "sum nansum cumsum nancumsum cumulative_sum trace"),
        (as_an_addition, "add"),
        (as_a_difference, "subtract diff ediff1d ptp"),
        (as_a_multiplication, "multiply square outer kron lcm"),
        (as_a_dot_product, "dot vdot vecdot inner matmul tensordot convolve correlate cross"),
        (as_a_power, "power pow"),
        (as_a_shift, "left_shift"),
        (as_a_cast, "astype"),
        (without_bound, "prod nanprod cumprod nancumprod cumulative_prod matrix_power"),
        (without_bound, "einsum multi_dot polyval"),
    )
    for name in names.split()
}
UFUNC_METHODS = ("reduce", "reduceat", "accumulate", "outer")


def is_a_frame(value: object) -> bool:
    return hasattr(type(value), "columns") and hasattr(value, "dtypes")


def is_of_integers(value: object) -> bool:
    return getattr(getattr(value, "dtype", None), "kind", "") in ("i", "u")


def integer_types(value: Any) -> list[Any]:
    if is_a_frame(value):
        return [dtype for dtype in value._mgr.get_dtypes() if dtype.kind in "iu"]
    return [value.dtype] if is_of_integers(value) else []


def bits_of(value: Any) -> float:
    """How many bits the largest integer in it needs, its sign apart."""
    if isinstance(value, int):
        return log2(abs(value) or 1)
    if is_a_frame(value):
        # pandas keeps the columns of one type in one array.
        return max((bits_of(block.values) for block in value._mgr.blocks), default=0)
    cells = getattr(value, "_values", value)
    if not is_of_integers(cells):
        return 0
    if hasattr(cells, "dropna"):
        cells = cells.dropna()
    return log2(max(-int(cells.min()), int(cells.max()), 1)) if cells.size else 0


def with_arrays(operands: tuple[Any, ...]) -> list[Any]:
    numpy = sys.modules["numpy"]
    return [numpy.asarray(one) if isinstance(one, (list, range)) else one for one in operands]


def types_at_risk(growth: Growth, operands: list[Any], result: object) -> list[Any]:
    """The integer types that the exact result may not fit."""
    dtypes = integer_types(result)
    # pandas computes a frame's sums, and any differences, as integers, and may give them as floats.
    if not dtypes and (is_a_frame(operands[0]) or growth is as_a_difference):
        dtypes = integer_types(operands[0])
    if not dtypes:
        return []
    cells = max(getattr(operand, "size", 1) for operand in operands)
    bits = growth([bits_of(operand) for operand in operands], cells)
    return [
        dtype
        for dtype in dtypes
        # One bit is for the sign, and a margin for the rounding of the logarithms.
        if bits > 8 * dtype.itemsize - 1.01 or (dtype.kind == "u" and growth is as_a_difference)
    ]


def is_on_purpose(dtypes: list[Any]) -> bool:
    """A program that is no answer to a question may ask to wrap: by its types, or by `errstate`."""
    if CHECKS.is_answering:
        return False
    return sys.modules["numpy"].geterr()["over"] == "ignore" or all(map(CHECKS.names_type, dtypes))


def widened(value: Any, wide: type = object) -> Any:
    """With Python's integers, or with floats, in place of its own integers."""
    if is_a_frame(value):
        value = value.copy(deep=False)
        for index, dtype in enumerate(value.dtypes):
            if dtype.kind in "iu":
                value.isetitem(index, value.iloc[:, index].astype(wide))
        return value
    if isinstance(value, sys.modules["numpy"].integer):
        return sys.modules["numpy"].array(int(value), dtype=wide)
    return value.astype(wide) if is_of_integers(value) else value


def all_widened(operands: list[Any], wide: type) -> list[Any]:
    return [widened(operand, wide) for operand in operands]


def agrees_with_floats(usual: Any, again: Callable[[type], Any]) -> bool:
    """Floats round where integers wrap, so a result that is near theirs has not wrapped."""
    numpy = sys.modules["numpy"]
    try:
        with numpy.errstate(all="ignore"):
            results = [usual, again(float)]
        results = [one.select_dtypes("number") if is_a_frame(one) else one for one in results]
        one, other = (numpy.asarray(result.astype(float)) for result in results)
    except (TypeError, ValueError):
        return False
    return one.shape == other.shape and bool(numpy.allclose(one, other, 1e-9, equal_nan=True))


def narrowed(exact: Any, usual: Any) -> Any:
    """`exact`, in the types of `usual` wherever it fits them."""
    if getattr(exact, "shape", ()) != getattr(usual, "shape", ()):
        raise ValueError("the exact result has another shape")
    if is_a_frame(usual):
        for index in range(usual.shape[1]):
            exact.isetitem(index, narrowed(exact.iloc[:, index], usual.iloc[:, index]))
        return exact
    if not hasattr(usual, "dtype"):
        return exact
    cells = exact.ravel() if hasattr(exact, "flat") else exact if usual.ndim else [exact]
    if is_of_integers(usual) and any(isinstance(cell, float) and cell == cell for cell in cells):
        raise ValueError("pandas has made floats of Python's integers")
    try:
        return exact.astype(usual.dtype) if usual.ndim else usual.dtype.type(int(exact))
    except (OverflowError, TypeError):
        if CHECKS.names_type(usual.dtype):
            # The program may count on the wrap, so the exact result could be a wrong one.
            raise OverflowError from None
        return exact if usual.ndim else int(exact)


def too_large(dtype: object) -> OverflowError:
    remedy = "use Python's integers, as astype(object) gives"
    return OverflowError(f"the result does not fit in {dtype}: {remedy}")


def exactly(usual: Any, growth: Growth, operands: list[Any], again: Callable[[type], Any]) -> Any:
    """`usual` is an operation's result. `again` computes it with another type for the integers."""
    dtypes = types_at_risk(growth, operands, usual) if CHECKS.are_on else []
    if not dtypes or is_on_purpose(dtypes):
        return usual
    is_large = any(getattr(operand, "size", 1) > MANY_CELLS for operand in operands)
    if is_large and agrees_with_floats(usual, again):
        return usual
    try:
        exact = again(object)
        # `ptp` makes NumPy's integers of Python's again, and so may wrap again.
        if is_of_integers(exact) and not agrees_with_floats(usual, again):
            raise OverflowError
        return narrowed(exact, usual)
    except (ArithmeticError, NotImplementedError, TypeError, ValueError):
        raise too_large(dtypes[0]) from None


def checked_operation(operation: Any, growth: Growth, left: Any, right: Any, usual: Any) -> Any:
    # pandas' own operators have been checked already.
    if not is_of_integers(usual) or hasattr(usual, "iloc") or "numpy" not in sys.modules:
        return usual
    operands = with_arrays((left, right))
    return exactly(usual, growth, operands, lambda wide: operation(*all_widened(operands, wide)))


def checked_operator(operation: Any, growth: Growth) -> Callable[[Any, Any], Any]:
    def compute(left: Any, right: Any) -> Any:
        try:
            usual = operation(left, right)
        except OverflowError:
            if not (is_of_integers(left) or is_of_integers(right)):
                raise
            # NumPy refuses a Python integer that its own type cannot hold.
            return operation(widened(left), widened(right))
        if type(usual) in PLAIN:
            return usual
        return checked_operation(operation, growth, left, right, usual)

    return compute


def checked_update(update: Any, compute: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def compute_in_place(left: Any, right: Any) -> Any:
        if type(left) in PLAIN and type(right) in PLAIN:
            return update(left, right)
        is_an_array = is_of_integers(left) and left.ndim > 0 and not hasattr(left, "iloc")
        if is_an_array:
            # Others may hold this array, so it cannot change its type.
            if compute(left, right).dtype.kind == "O":
                raise too_large(left.dtype)
        elif isinstance(left, int) or (is_of_integers(left) and left.ndim == 0):
            return compute(left, right)
        return update(left, right)

    return compute_in_place


add = checked_operator(operator.add, as_an_addition)
subtract = checked_operator(operator.sub, as_a_difference)
multiply = checked_operator(operator.mul, as_a_multiplication)
matrix_multiply = checked_operator(operator.matmul, as_a_dot_product)
power = checked_operator(operator.pow, as_a_power)
shift = checked_operator(operator.lshift, as_a_shift)
add_in_place = checked_update(operator.iadd, add)
subtract_in_place = checked_update(operator.isub, subtract)
multiply_in_place = checked_update(operator.imul, multiply)
matrix_multiply_in_place = checked_update(operator.imatmul, matrix_multiply)
power_in_place = checked_update(operator.ipow, power)
shift_in_place = checked_update(operator.ilshift, shift)


class Items:
    """Stands for `cells` in `cells[key] += 1`, so that `key` is still evaluated once."""

    def __init__(self, cells: Any) -> None:
        self.cells = cells

    def __getitem__(self, key: Any) -> Item:
        return Item(self.cells[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.cells[key] = value


class Item:
    def __init__(self, value: Any) -> None:
        self.value = value

    def __iadd__(self, other: Any) -> Any:
        return add_in_place(self.value, other)

    def __isub__(self, other: Any) -> Any:
        return subtract_in_place(self.value, other)

    def __imul__(self, other: Any) -> Any:
        return multiply_in_place(self.value, other)

    def __imatmul__(self, other: Any) -> Any:
        return matrix_multiply_in_place(self.value, other)

    def __ipow__(self, other: Any) -> Any:
        return power_in_place(self.value, other)

    def __ilshift__(self, other: Any) -> Any:
        return shift_in_place(self.value, other)


def items_of(cells: Any) -> Any:
    # A list holds scalars, whose overflow `ScalarOverflow` hears of.
    return cells if isinstance(cells, list) else Items(cells)


def function(called: Any) -> Any:
    """`called` with a check around it, if it is one of NumPy's functions or an array's methods."""
    numpy = sys.modules.get("numpy")
    owner, name = getattr(called, "__self__", None), getattr(called, "__name__", "")
    if numpy is None or type(owner) in PLAIN or owner is builtins:
        return called
    if name == "astype" and (is_a_frame(owner) or hasattr(owner, "dtype")):
        return checked_cast(called, owner)
    if isinstance(owner, numpy.ufunc) and owner.__name__ in FUNCTIONS:
        growth = as_a_sum if owner is numpy.add else without_bound
        return checked_call(called, FUNCTIONS[owner.__name__] if name == "outer" else growth)
    if name not in FUNCTIONS:
        return called
    # The methods of a Series have been checked already.
    if hasattr(owner, "dtype") and hasattr(owner, "shape") and not hasattr(owner, "iloc"):
        return checked_method(owner, name)
    is_of_numpy = str(getattr(called, "__module__", "")).startswith("numpy")
    if is_of_numpy or isinstance(called, numpy.ufunc):
        return checked_call(called, FUNCTIONS[name])
    return called


def checked_method(array: Any, name: str) -> Any:
    def method(own: Any, *arguments: Any, **options: Any) -> Any:
        return getattr(own, name)(*arguments, **options)

    checked = checked_call(method, FUNCTIONS[name])
    return lambda *arguments, **options: checked(array, *arguments, **options)


def checked_call(called: Any, growth: Growth) -> Any:
    def call(*arguments: Any, **options: Any) -> Any:
        if (out := options.pop("out", None)) is not None:
            if call(*arguments, **options).dtype.kind == "O" and is_of_integers(out):
                raise too_large(out.dtype)
            return called(*arguments, out=out, **options)
        usual = called(*arguments, **options)
        if not is_of_integers(usual) or not arguments:
            return usual
        first = arguments[0]
        if isinstance(first, (int, tuple)):
            first = sys.modules["numpy"].asarray(first)
        operands = with_arrays((first, *arguments[1:]))
        options.pop("dtype", None)
        return exactly(
            usual, growth, operands, lambda wide: called(*all_widened(operands, wide), **options)
        )

    return call


def checked_cast(cast: Any, source: Any) -> Any:
    def call(*arguments: Any, **options: Any) -> Any:
        result = cast(*arguments, **options)
        pairs = [(source, result)]
        if is_a_frame(source):
            pairs = [(source.iloc[:, at], result.iloc[:, at]) for at in range(source.shape[1])]
        for before, after in pairs:
            is_narrowed = is_of_integers(after) and before.dtype.kind in "iuf" and before.size
            if is_narrowed and CHECKS.are_on and not is_on_purpose([after.dtype]):
                # A cast drops a fraction, and changes nothing else.
                change = abs(before.astype("float64") - after.astype("float64"))
                if (change > 1).any():
                    raise too_large(after.dtype)
        return result

    return call


class ScalarOverflow:
    """Hears NumPy's log of overflows, in which those of scalars stand, as in `math.prod(array)`."""

    def write(self, message: str) -> None:
        caller = sys._getframe(1).f_code.co_filename
        what = message.removeprefix("Warning: ").strip()
        is_of_scalars = "in scalar " in what and "divide" not in what
        if is_of_scalars and caller == function.__code__.co_filename:
            return
        # NumPy does not say of which type they are, so this asks whether the program makes any.
        makes_narrow_ones = any(name in CHECKS.source for name in ("uint", ".int32"))
        may_wrap = makes_narrow_ones and not CHECKS.is_answering
        # NumPy's and SciPy's own code expects some, and `statistics` or `fractions` does not.
        is_expected = "site-packages" in caller
        if is_of_scalars and CHECKS.are_on and not (may_wrap or is_expected):
            raise OverflowError(f"{what}: use Python's own numbers, as int() and tolist() give")
        __import__("warnings").warn(what, RuntimeWarning, stacklevel=2)
