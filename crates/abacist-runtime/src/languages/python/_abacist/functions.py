"""The functions outside the sandbox that a program may call: the host's tools, and its caller's."""

from __future__ import annotations

import builtins

from . import channel
from .encode import encode
from .tagged import from_json, to_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def host_function(name: str) -> Callable[..., object]:
    def call(*arguments: object, **named: object) -> object:
        given = [*arguments, named] if named else arguments
        reply = channel.call(name, [encode(item) for item in given])
        if "raised" in reply:
            raise RuntimeError(reply["raised"])
        return reply["returned"]

    return call


def callback(name: str) -> Callable[..., object]:
    def call(*args: object, **kwargs: object) -> object:
        given = channel.spelled({"args": to_json(list(args)), "kwargs": to_json(kwargs)})
        reply = channel.call(name, [{"text": given}])
        if "raised" in reply:
            raise exception_from(reply["raised"])
        return from_json(reply["returned"])

    call.__name__ = call.__qualname__ = name
    return call


def exception_from(text: str) -> Exception:
    """`text` is `NAME: MESSAGE`, or `NAME(BASE): MESSAGE` for a subclass of a built-in."""
    head, separator, message = text.partition(": ")
    name, _, base_name = head.removesuffix(")").partition("(")
    if not (separator and name.isidentifier()):
        return RuntimeError(text)
    base = getattr(builtins, base_name or name, None)
    if not (isinstance(base, type) and issubclass(base, Exception)):
        base = Exception
    kind = base if base.__name__ == name else type(name, (base,), {})
    try:
        error: Exception = kind(message)
    except TypeError:
        # The Unicode errors need more than a message.
        error = type(name, (base.__mro__[1],), {})(message)
    return error
