"""Fixed programs that touch what real ones will need, before their clocks start.

The fork server runs them once, which loads what libraries import on first use. Each sandbox then
runs them again, which copies the pages that it shares with the server and would write to.
"""

from __future__ import annotations

from . import channel, program, seeding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

PLAIN = """
import math
def share(amount, parts=4):
    return amount / parts
rate, hours = 12.5, [3, 4, 5]
total = sum(rate * n for n in hours if n > 1) - max(hours) % 2
while total > 100:
    total -= int(math.sqrt(total)) ** 2 // 3
label = f"{total:.1f}"
answer = round(share(total), 2)
"""

FOR_LIBRARY = {
    "numpy": """
import numpy as np
grid = np.arange(12.0).reshape(3, 4)
answer = (grid @ np.array([1, 2, 3, 4])).mean() + grid[grid > 2].sum()
""",
    "pandas": """
import pandas as pd
frame = pd.DataFrame({"kind": ["a", "b", "a"], "count": [1, 2, 3], "weight": [0.5, 1.5, 2.5]})
frame["load"] = frame["count"] * frame["weight"]
frame.groupby("kind")["count"].sum()
answer = frame[frame["count"] > 1].sort_values("load")["weight"].mean()
""",
    "sympy": """
import sympy
x, y = sympy.symbols("x y")
answer = sympy.solve([sympy.Eq(2 * x + y, 7), x - y / 3], [x, y])[x]
""",
}


def rehearse_in_server(libraries: list[str]) -> None:
    for source in (*(FOR_LIBRARY[name] for name in libraries), PLAIN):
        for policy in ("strict", "open"):
            perform(source, policy, lambda: None)


def rehearse_in_sandbox(libraries: list[str], wind_down: Callable[[], None]) -> None:
    # SymPy's takes longer to run than the pages that it touches take to copy.
    for name in set(libraries) - {"sympy"}:
        perform(FOR_LIBRARY[name], "strict", wind_down)
    perform(PLAIN, "open", wind_down)
    perform(with_new_names(), "open", wind_down)
    seeding.seed_generators(0)
    touch_free_blocks()


def rehearse_in_spare() -> None:
    """For a fork of a session, whose variables, modules and figures must stay as they are."""
    exec(compile(with_new_names(), "<rehearsal>", "exec"), {})
    channel.decode(channel.encode("done", {"value": 1.5}))
    touch_free_blocks()


def with_new_names() -> str:
    """A name that is new goes to a random page of the interpreter's table of names."""
    new_names = "".join(f"quantity_{number} = {number}.5 * 1000\n" for number in range(40))
    return f"{new_names}answer = quantity_1 + 1000"


def touch_free_blocks() -> None:
    # The allocator's next free blocks of each size lie on pages of their own.
    [bytearray(size) for size in range(8, 1200, 16) for _ in range(6)].clear()


def perform(source: str, policy: str, wind_down: Callable[[], None]) -> None:
    fields = {"source": source, "policy": policy, "answering": policy == "strict", "seed": 1}
    message = channel.encode("run", fields)
    request = channel.Request(**channel.decode(bytearray(message))["run"])
    channel.encode("done", program.run(request, wind_down))
