"""Seeds random generators: forks would otherwise share the server's, and replays would differ."""

from __future__ import annotations

import os

from .patching import PATCHER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

# For this process and each ancestor, how many forks it has made. A process's id would not do:
# without namespaces it differs from run to run.
LINEAGE = [0]


def count_fork() -> None:
    LINEAGE[-1] += 1


def seed_numpy(module: ModuleType, run_seed: int) -> None:
    module.seed([run_seed >> 32, run_seed & 0xFFFFFFFF])
    make = module.default_rng
    made = 0

    def default_rng(seed: object = None) -> object:
        nonlocal made
        made += 1
        # Forked workers must not draw alike.
        return make([run_seed, len(LINEAGE) + 1, *LINEAGE[:-1], made] if seed is None else seed)

    # So that it pickles.
    default_rng.__module__, default_rng.__qualname__ = module.__name__, "default_rng"
    vars(module)["default_rng"] = default_rng


def seed_generators(given: int | None) -> None:
    seed = int.from_bytes(os.urandom(8), "big") if given is None else given
    os.register_at_fork(before=count_fork, after_in_child=lambda: LINEAGE.append(0))
    PATCHER.add("random", lambda module: module.seed(seed))
    PATCHER.add("sympy.core.random", lambda module: module.seed(seed))
    PATCHER.add("numpy.random", lambda module: seed_numpy(module, seed))
