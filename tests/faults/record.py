"""What the record says of a write."""

from enum import Enum
from typing import Any


class State(Enum):
    NOT_MADE = "not made"
    PARTLY_MADE = "partly made"
    MADE = "made"
    # A request left, and no reply is recorded. This is the only outcome that may stay unknown.
    UNANSWERED = "sent, with no reply"
    # These two are never right. The first is said of a record, and the second of a target.
    UNKNOWN = "unknown"
    DAMAGED = "damaged"


def recorded_state(run: dict[str, Any]) -> State:
    """Reads the output of `runs show --json`, for a run that makes one write."""
    steps = {step["step"]: step for step in run["steps"]}
    if "sending" in steps:
        has_reply = "requested" in steps and steps["requested"]["request"]["status"] is not None
        return State.MADE if has_reply else State.UNANSWERED
    last = steps.get("changed") or steps.get("wrote") or {"write": "staged"}
    return {
        "staged": State.NOT_MADE,
        "committing": State.UNKNOWN,
        "partial": State.PARTLY_MADE,
        "committed": State.MADE,
    }[last["write"]]
