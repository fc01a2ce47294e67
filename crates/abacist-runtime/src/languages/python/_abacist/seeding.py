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
os.register_at_fork(
    before=lambda: LINEAGE.append(LINEAGE.pop() + 1), after_in_child=lambda: LINEAGE.append(0)
)


def seed_plainly(module: ModuleType, run_seed: int) -> None:
    """A forked worker that is the first to import the module must not draw as its siblings do."""
    module.seed(str([run_seed, *LINEAGE[:-1]]) if LINEAGE[:-1] else run_seed)


def seed_numpy(module: ModuleType, run_seed: int) -> None:
    module.seed([run_seed >> 32, run_seed & 0xFFFFFFFF, *LINEAGE[:-1]])
    # A session's earlier turn has wrapped it already.
    make = getattr(module.default_rng, "unseeded", module.default_rng)
    made = 0

    def default_rng(seed: object = None) -> object:
        nonlocal made
        made += 1
        return make([run_seed, len(LINEAGE) + 1, *LINEAGE[:-1], made] if seed is None else seed)

    # So that it pickles.
    default_rng.__module__, default_rng.__qualname__ = module.__name__, "default_rng"
    vars(default_rng)["unseeded"] = make
    vars(module)["default_rng"] = default_rng


def seed_generators(given: int | None) -> None:
    seed = int.from_bytes(os.urandom(8), "big") if given is None else given
    LINEAGE[:] = [0]
    PATCHER.add("random", lambda module: seed_plainly(module, seed))
    PATCHER.add("sympy.core.random", lambda module: seed_plainly(module, seed))
    PATCHER.add("numpy.random", lambda module: seed_numpy(module, seed))
