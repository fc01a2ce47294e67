"""Seeds random generators: forks would otherwise share the server's, and replays would differ."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType


def seed_plainly(module: ModuleType, seed: int) -> None:
    module.seed(seed)


def seed_numpy(module: ModuleType, run_seed: int) -> None:
    module.seed([run_seed >> 32, run_seed & 0xFFFFFFFF])
    make = module.default_rng
    made = 0

    def default_rng(seed: object = None) -> object:
        nonlocal made
        made += 1
        # Forked workers must not draw alike. In a sandbox, their ids are the same at each run.
        return make([run_seed, os.getpid(), made] if seed is None else seed)

    # So that it pickles.
    default_rng.__module__, default_rng.__qualname__ = module.__name__, "default_rng"
    vars(module)["default_rng"] = default_rng


SEEDERS: dict[str, Callable[[ModuleType, int], None]] = {
    "random": seed_plainly,
    "numpy.random": seed_numpy,
    "sympy.core.random": seed_plainly,
}


def seed_generators(seed: int | None) -> None:
    """Seed each generator that is loaded now, and each of the others when it is imported."""
    if seed is None:
        seed = int.from_bytes(os.urandom(8), "big")
    for name, seeder in SEEDERS.items():
        if name in sys.modules:
            seeder(sys.modules[name], seed)
    sys.meta_path.insert(0, SeedOnImport(seed))


class SeedOnImport:
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in SEEDERS:
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_seed(module: ModuleType) -> None:
            load(module)
            SEEDERS[name](module, self.seed)

        vars(spec.loader)["exec_module"] = load_and_seed
        return spec
