"""Routes pandas' integer arithmetic through `overflow_numpy`.

`agg`, `transform`, `resample`, `pivot_table` and `eval` all end in the methods patched here.
"""

from __future__ import annotations

from functools import wraps
from operator import methodcaller

from . import overflow_numpy as checked
from .overflow import CHECKS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .overflow_numpy import Growth

OPERATORS = {
    "add": checked.as_an_addition,
    "sub": checked.as_a_difference,
    "mul": checked.as_a_multiplication,
    "pow": checked.as_a_power,
}
REDUCTIONS = {
    "sum": checked.as_a_sum,
    "cumsum": checked.as_a_sum,
    "prod": checked.without_bound,
    "cumprod": checked.without_bound,
}
METHODS = {
    **{
        form.format(name): growth
        for name, growth in OPERATORS.items()
        for form in ("{}", "r{}", "__{}__", "__r{}__")
    },
    **REDUCTIONS,
    "subtract": checked.as_a_difference,
    "diff": checked.as_a_difference,
    "multiply": checked.as_a_multiplication,
    "product": checked.without_bound,
    "dot": checked.as_a_dot_product,
    # Here the exponent comes first.
    "rpow": checked.without_bound,
    "__rpow__": checked.without_bound,
}


def patch(pandas: Any) -> None:
    if hasattr(pandas.Series.sum, "is_checked"):
        return
    for kind in (pandas.Series, pandas.DataFrame):
        for name, growth in METHODS.items():
            setattr(kind, name, checked_method(getattr(kind, name), growth))
    groups = pandas.core.groupby.GroupBy
    for name, growth in REDUCTIONS.items():
        setattr(groups, name, checked_group_method(getattr(groups, name), growth))
    pandas.Series.sum.is_checked = True


def widened_columns(values: Any, wide: type, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Also returns the options to use. `numeric_only` would leave out a column of objects."""
    if options.get("numeric_only") and values.ndim == 2:
        values = values.select_dtypes(["number", "bool"], exclude="timedelta")
    others = {name: own for name, own in options.items() if name not in ("numeric_only", "dtype")}
    return checked.widened(values, wide), others


def checked_method(method: Any, growth: Growth) -> Any:
    @wraps(method)
    def call(values: Any, *arguments: Any, **options: Any) -> Any:
        usual = method(values, *arguments, **options)
        if not CHECKS.are_on or usual is NotImplemented:
            return usual
        if "other" in options:
            arguments = (options.pop("other"), *arguments)

        def again(wide: type) -> Any:
            widened, own_options = widened_columns(values, wide, options)
            return method(widened, *checked.all_widened(others, wide), **own_options)

        others = checked.with_arrays(arguments)
        return checked.exactly(usual, growth, [values, *others], again)

    return call


def checked_group_method(method: Any, growth: Growth) -> Any:
    @wraps(method)
    def call(groups: Any, *arguments: Any, **options: Any) -> Any:
        usual = method(groups, *arguments, **options)
        if not CHECKS.are_on:
            return usual
        values = groups._obj_with_exclusions

        def again(wide: type) -> Any:
            columns, own_options = widened_columns(values, wide, options)
            widened = type(groups)(
                columns,
                grouper=groups._grouper,
                as_index=groups.as_index,
                sort=groups.sort,
                observed=groups.observed,
                dropna=groups.dropna,
            )
            if method.__name__.startswith("cum") and wide is object:
                # pandas has no running totals by group for Python's integers.
                return widened.transform(methodcaller(method.__name__, **own_options))
            return method(widened, *arguments, **own_options)

        return checked.exactly(usual, growth, [values], again)

    return call
