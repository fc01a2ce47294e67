"""Adjusts a module: at once if it is loaded, and else as it is imported."""

from __future__ import annotations

import sys

from .loading import LOADING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def without_arrow(load: Callable[[ModuleType], None], pandas: ModuleType) -> None:
    """Loads pandas as if pyarrow were not installed. Else it would load that for every program,
    with its threads and its memory, and keep texts in it. It still finds pyarrow for Parquet."""
    arrow = sys.modules.get("pyarrow")
    modules: dict[str, ModuleType | None] = sys.modules  # type: ignore[assignment]
    modules["pyarrow"] = None
    try:
        load(pandas)
    finally:
        del modules["pyarrow"]
        if arrow is not None:
            modules["pyarrow"] = arrow
    # Having seen no pyarrow, pandas takes it for an old one, and would apply a patch that fails.
    vars(pandas.compat)["pa_version_under14p1"] = False


class Patcher:
    def __init__(self) -> None:
        # By module, and then by purpose.
        self.patches: dict[str, dict[str, Callable[[ModuleType], None]]] = {}

    def add(self, name: str, patch: Callable[[ModuleType], None], purpose: str = "") -> None:
        """It replaces an earlier program's patch of that module for the same purpose."""
        if name in sys.modules:
            patch(sys.modules[name])
        self.patches.setdefault(name, {})[purpose] = patch

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.patches and not LOADING.is_to_report(name):
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_patch(module: ModuleType) -> None:
            with LOADING:
                if name == "pandas":
                    without_arrow(load, module)
                else:
                    load(module)
            for patch in self.patches.get(name, {}).values():
                patch(module)

        vars(spec.loader)["exec_module"] = load_and_patch
        return spec


PATCHER = Patcher()
sys.meta_path.insert(0, PATCHER)
