"""Kills a command, or fills a disk under it, and checks that nothing is lost, repeated or left.

FAULT_ROUNDS is the number of rounds, FAULT_SEED the first seed, and ABACIST_BINARY the binary. A
seed fixes a round's scenario, its fault and the point that is aimed at. Where a kill lands also
depends on the scheduler, so a failure can take a few tries to repeat; every check holds wherever
it lands.
"""

import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import faults
import pytest
from harness import Model
from machine import DISKS, Machine
from record import State
from scenarios import SCENARIOS, Content, Run, Scenario

FAULTS = {"kill": faults.kill, "full": faults.fill}
FIRST_SEED = int(os.environ.get("FAULT_SEED", 0))
# By default, each fault meets each disk of each scenario.
ROUNDS = int(os.environ.get("FAULT_ROUNDS", len(SCENARIOS) * len(FAULTS) * 3))


@dataclass
class Round:
    seed: int
    scenario: str
    fault: str
    disk: str

    @classmethod
    def from_seed(cls, seed: int) -> "Round":
        rest, scenario = divmod(seed, len(SCENARIOS))
        rest, fault = divmod(rest, len(FAULTS))
        name = list(SCENARIOS)[scenario]
        disks = SCENARIOS[name].disks
        return cls(seed, name, list(FAULTS)[fault], disks[rest % len(disks)])

    def __str__(self) -> str:
        return f"{self.seed}-{self.scenario}-{self.fault}-{self.disk}"


class Baseline:
    """A scenario that is ready to run, and what one undisturbed run of it does."""

    def __init__(self, scenario: Scenario, root: Path, model: Model, cleanup: ExitStack) -> None:
        self.scenario, self.root, self.model = scenario, root, model
        with Machine(root, model) as machine:
            scenario.prepare(machine, model, cleanup)
            machine.save(root / "image")
            scenario.begin_round(machine)
            self.earlier_runs = len(run_ids(machine))
            self.before = scenario.contents(machine)
            self.files_before = file_names(machine)
        with self.new_machine() as machine:
            self.aims = faults.measure(machine, scenario.command)
            self.after = scenario.contents(machine)
            recorded = scenario.recorded(self.new_runs(machine))
            self.final = scenario.final_contents(machine)
            self.files_after = file_names(machine)
        assert all(self.before[write] != self.after[write] for write in self.before)
        assert not any(name.startswith("tmp/") for name in self.files_after)
        assert recorded == dict.fromkeys(self.before, State.MADE)

    @contextmanager
    def new_machine(self) -> Iterator[Machine]:
        with Machine(self.root, self.model) as machine:
            machine.load(self.root / "image")
            self.scenario.begin_round(machine)
            yield machine

    def new_runs(self, machine: Machine) -> list[Run]:
        """Newest first."""
        ids = run_ids(machine)
        assert len(ids) >= self.earlier_runs, "an earlier run is lost"
        return [machine.json("runs", "show", id) for id in ids[: len(ids) - self.earlier_runs]]


def run_ids(machine: Machine) -> list[str]:
    return [run["id"] for run in machine.json("runs", "list")["runs"]]


def file_names(machine: Machine) -> set[str]:
    """Every path on the disks, with `#` for a hash or an id. Links are not followed."""
    machine.wait_until_idle()
    names = set()
    for disk in DISKS:
        for parent, folders, files in os.walk(machine.folder(disk)):
            place = disk / Path(parent).relative_to(machine.folder(disk))
            names |= {re.sub("[0-9a-f]{16,}", "#", str(place / name)) for name in folders + files}
    # SQLite leaves these two whenever the last connection does not close, and uses them again.
    return {name for name in names if not name.endswith(("-wal", "-shm"))}


def true_state(before: Content, now: Content, after: Content) -> State:
    """A part that is in neither `before` nor `after` is left to the check for litter."""
    parts = before.keys() | after.keys()
    if all(now.get(part) == before.get(part) for part in parts):
        return State.NOT_MADE
    if all(now.get(part) == after.get(part) for part in parts):
        return State.MADE
    if all(now.get(part) in (before.get(part), after.get(part), None) for part in parts):
        return State.PARTLY_MADE
    return State.DAMAGED


def is_true(recorded: State, actual: State) -> bool:
    if recorded == State.UNANSWERED:
        return actual in (State.NOT_MADE, State.MADE)
    return recorded == actual


def play(
    round: Round, baseline: Baseline, machine: Machine, tally: dict[str, object]
) -> Iterator[str]:
    """Yields each promise that was broken. Notes in `tally` what the fault did."""
    scenario, command = baseline.scenario, baseline.scenario.command
    ran = FAULTS[round.fault](machine, command, baseline.aims[round.disk], Random(round.seed))
    was_killed = ran.returncode == -signal.SIGKILL
    tally["interrupted"] = ran.returncode != 0
    if ran.returncode != 0 and not was_killed:
        if round.fault == "kill":
            yield f"the command fails by itself: {ran.stderr}"
        elif machine.path(round.disk) not in ran.stderr:
            yield f"the error does not name the full folder: {ran.stderr}"

    # The record is true at this moment.
    stray = file_names(machine) - baseline.files_before - baseline.files_after
    now = scenario.contents(machine)
    actual = {
        write: true_state(baseline.before[write], now[write], baseline.after[write])
        for write in now
    }
    runs = baseline.new_runs(machine)
    is_made = set(actual.values()) == {State.MADE}
    tally["half made"] = not is_made and set(actual.values()) != {State.NOT_MADE}
    is_unfinished = any(run["status"] == "unfinished" for run in runs)
    tally["partial"] = tally["half made"] or is_unfinished or bool(stray)
    recorded = scenario.recorded(runs)
    for write, state in actual.items():
        if not is_true(recorded[write], state):
            yield f"the {write} is {state.value}, and the record says {recorded[write].value}"
    if ran.returncode == 0 and not is_made:
        yield f"the command succeeds without its work: {ran.stderr}"

    # The same command finishes the work, unless its user can see that it would start anew.
    has_finished = ran.returncode == 0 or (was_killed and runs and runs[-1]["status"] == "ok")
    unanswered = [write for write in recorded if recorded[write] == State.UNANSWERED]
    if not (scenario.starts_anew and has_finished):
        again = machine.run(*command)
        is_done_already = is_made and "already" in again.stderr
        is_refused_safely = unanswered and re.search(
            "not known|unknown|not run again", again.stderr
        )
        if again.returncode != 0 and not is_done_already and not is_refused_safely:
            yield f"the next command fails: {again.stderr}"

    verified = machine.run("runs", "verify")
    if verified.returncode != 0:
        yield f"`runs verify` fails: {verified.stderr}"

    # Each write was made once, and a request with no reply was not sent again.
    expected = baseline.final | {write: now[write] for write in unanswered}
    for write, content in scenario.final_contents(machine).items():
        if content != expected[write]:
            wrong = dict(sorted(content.items() - expected[write].items())[:3])
            missing = sorted(expected[write].keys() - content.keys())[:3]
            yield f"the {write} is not as after one run: it has {wrong}, and lacks {missing}"

    # A file of the target that should have gone is a lost write, and is reported above.
    users_files = {name for name in baseline.files_before if name.startswith("target/")}
    # A whole entry of the data cache has its key for a name, and is there to be used again.
    entries = ("cache/data/#", "cache/holders/#")
    names = {name for name in file_names(machine) if not name.startswith(entries)}
    if litter := names - baseline.files_after - users_files:
        yield f"litter remains: {len(litter)} paths, such as {sorted(litter)[:4]}"


@pytest.fixture(scope="module")
def baseline_of(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[[str], Baseline]]:
    """Prepares each scenario once, when a round first needs it."""
    with ExitStack() as cleanup, Model() as model:
        yield cache(
            lambda name: Baseline(SCENARIOS[name], tmp_path_factory.mktemp(name), model, cleanup)
        )


@pytest.mark.parametrize(
    "round", [Round.from_seed(FIRST_SEED + number) for number in range(ROUNDS)], ids=str
)
def test_a_fault_loses_nothing(
    round: Round, baseline_of: Callable[[str], Baseline], record_property: Callable
) -> None:
    tally = {"case": f"{round.scenario} {round.fault} {round.disk}", "seed": round.seed}
    record_property("fault round", tally)
    baseline = baseline_of(round.scenario)
    with baseline.new_machine() as machine:
        problems = [problem.strip() for problem in play(round, baseline, machine, tally)]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)
