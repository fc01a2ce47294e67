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
    # A scenario's program sends one request. With its reply, that write is made, even though the
    # record allows for more that a killed program had yet to send.
    has_sent = any(step["step"] in ("sending", "sent") for step in run["steps"])
    return {
        None: State.NOT_MADE,
        "not_made": State.NOT_MADE,
        "partly_made": State.MADE if has_sent else State.PARTLY_MADE,
        "made": State.MADE,
        "unknown": State.UNANSWERED if has_sent else State.UNKNOWN,
    }[run["writes"]]
