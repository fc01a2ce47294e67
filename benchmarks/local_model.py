"""Times the local model beside its peers, through the command line.

    local_model.py engine LLAMA_BENCH      Reading and writing, beside llama-bench on its weights
    local_model.py cold OTHER QUESTIONS    A question with no engine running, beside another abacist
    local_model.py samples QUESTIONS       Four samples, beside one
    local_model.py data OTHER SET...       Questions on data, beside another abacist

It needs ABACIST_BINARY, and ABACIST_CACHE with the model installed. QUESTIONS is an eval set, and a
SET is one from eval_sets.py. The two sides of each ratio take turns, since a virtual machine's
speed drifts.
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from eval_sets import Row, read_lines

ROUNDS = 7
QUESTION_COUNT = 4
# Of a set on data, one row in this many is timed.
ROW_STEP = 4
WORDS = ["river", "seven", "table", "orange", "quickly", "north", "paper", "window", "green"]
BARE_TEMPLATE = (
    "format = 1\nname = 'bare'\nversion = 1\nsystem = 'Go.'\nquestion = '{{ question }}'"
)


def ask(binary: str, question: str, *flags: str, config: str = "") -> tuple[float, dict[str, Any]]:
    """Asks in a new home, so that nothing is reused. Returns the seconds, and the record."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "config.toml").write_text(config)
        Path(home, "bare.toml").write_text(BARE_TEMPLATE)
        started = time.monotonic()
        ran = subprocess.run(
            [binary, "ask", question, "--model", "local", "--json", *flags],
            cwd=home,
            env={**os.environ, "ABACIST_HOME": home},
            capture_output=True,
            check=False,
        )
        seconds = time.monotonic() - started
    record: dict[str, Any] = json.loads(ran.stdout)
    if not record["usage"]["output_tokens"]:
        sys.exit(ran.stderr.decode())
    return seconds, record


def first_questions(path: str, count: int) -> list[str]:
    return [row["input"] for row in read_lines(Path(path))[:count]]


def reference_rate(llama_bench: str, prompt_tokens: int, reply_tokens: int) -> float:
    [weights] = Path(os.environ["ABACIST_CACHE"]).glob("models/*/model.gguf")
    sizes = ["-p", str(prompt_tokens), "-n", str(reply_tokens)]
    command = [llama_bench, "-m", str(weights), *sizes, "-r", "1", "--no-warmup", "-o", "json"]
    return float(json.loads(subprocess.check_output(command))[0]["avg_ts"])


def engine(binary: str, llama_bench: str) -> None:
    """abacist's time is that of the whole call, so each rate also pays for the other phase."""

    def call(question: str, reply_tokens: int) -> tuple[float, dict[str, int]]:
        config = f"idle_timeout = '1m'\n[models.local]\nreply_tokens = {reply_tokens}"
        flags = ["--template", "bare.toml", "--attempts", "1"]
        record = ask(binary, question, *flags, config=config)[1]
        return record["timing"]["generation_ms"] / 1000, record["usage"]

    story = "Write a long story about a lighthouse."
    rates: dict[str, list[tuple[float, float]]] = {"reading": [], "writing": []}
    for _ in range(ROUNDS):
        call(story, 32)
        seconds, usage = call(story, 96)
        written = usage["output_tokens"]
        rates["writing"].append((written / seconds, reference_rate(llama_bench, 0, written)))
        words = " ".join(random.choices(WORDS, k=740))
        seconds, usage = call(f"{words}\nIgnore those words. Reply with just: OK", 32)
        read = usage["input_tokens"] - usage["cached_input_tokens"]
        rates["reading"].append((read / seconds, reference_rate(llama_bench, read, 0)))
    for phase, pairs in rates.items():
        own, reference = (statistics.median(side) for side in zip(*pairs, strict=True))
        ratios = [own_rate / other_rate for own_rate, other_rate in pairs]
        print(f"{phase}: {own:.1f} tokens a second, against {reference:.1f}")
        print(f"  {statistics.median(ratios):.2f}x, from {min(ratios):.2f} to {max(ratios):.2f}")


def cold(binary: str, other: str, questions: str) -> None:
    config = "idle_timeout = '0s'"
    warm_up, *timed = first_questions(questions, QUESTION_COUNT + 1)
    seconds: dict[str, list[float]] = {binary: [], other: []}
    ask(binary, warm_up, config=config)
    for question in timed:
        for each, times in seconds.items():
            # The last engine must have exited.
            time.sleep(2)
            times.append(ask(each, question, config=config)[0])
    own, others = (statistics.mean(times) for times in seconds.values())
    print(f"no engine running: {own:.1f} s, against {others:.1f} s: {others / own:.2f}x as fast")


def samples(binary: str, questions: str) -> None:
    settings = {
        "one sample": "",
        "up to four": "samples = 4",
        "all four": "samples = 4\nstop_early = false",
    }
    seconds = dict.fromkeys(settings, 0.0)
    ask(binary, "What is 2 plus 2?")
    for question in first_questions(questions, QUESTION_COUNT):
        for number, (name, config) in enumerate(settings.items()):
            # Without the number, the engine would still hold the question from the call before.
            seconds[name] += ask(binary, f"{number}. {question}", config=config)[0] / QUESTION_COUNT
    for name, mean in seconds.items():
        print(f"{name}: {mean:.1f} s, {mean / seconds['one sample']:.2f}x")


def seconds_for_row(binary: str, row: Row) -> float:
    """Asks one row of a set with the default settings, in a new home."""
    with tempfile.TemporaryDirectory() as home:
        Path(home, "row.jsonl").write_text(json.dumps(row))
        started = time.monotonic()
        subprocess.run(
            [binary, "eval", "row.jsonl", "--model", "local"],
            cwd=home,
            env={**os.environ, "ABACIST_HOME": home},
            capture_output=True,
            check=True,
        )
        return time.monotonic() - started


def data(binary: str, other: str, sets: list[str]) -> None:
    """A set's first row is not timed, since a template is read only once on a machine."""
    seconds: dict[str, list[float]] = {binary: [], other: []}
    for path in sets:
        warm_up, *rows = read_lines(Path(path))
        for each in seconds:
            seconds_for_row(each, warm_up)
        for row in rows[ROW_STEP // 2 :: ROW_STEP]:
            for each, times in seconds.items():
                times.append(seconds_for_row(each, row))
            print(f"{path}: {seconds[binary][-1]:.1f} s, against {seconds[other][-1]:.1f} s")
    own, others = (statistics.median(times) for times in seconds.values())
    count = len(seconds[binary])
    print(f"median of {count}: {own:.1f} s, against {others:.1f} s: {own / others:.2f}x")


def main() -> None:
    binary = os.path.abspath(os.environ["ABACIST_BINARY"])
    match sys.argv[1:]:
        case ["engine", llama_bench]:
            engine(binary, llama_bench)
        case ["cold", other, questions]:
            cold(binary, os.path.abspath(other), questions)
        case ["samples", questions]:
            samples(binary, questions)
        case ["data", other, *sets] if sets:
            data(binary, os.path.abspath(other), sets)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
