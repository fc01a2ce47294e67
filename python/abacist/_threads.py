"""Lets a blocking call be awaited and cancelled, and holds a function to a time limit."""

from __future__ import annotations

import signal
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any, TypeVar

from ._errors import Error

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

T = TypeVar("T")


class Overdue(BaseException):
    """A function has used up its time. Its own `except Exception` must not stop this."""


class Awaiter:
    """A task that awaits a blocking call in another thread."""

    def __init__(self, loop: AbstractEventLoop) -> None:
        self.loop = loop
        self.is_cancelled = False
        self.stops: list[Callable[[], object]] = []
        # Held while a stop is called, so that none is called after its work has ended.
        self.lock = threading.Lock()

    def cancel(self) -> None:
        with self.lock:
            self.is_cancelled = True
            for stop in self.stops:
                stop()


AWAITER: ContextVar[Awaiter | None] = ContextVar("awaiter", default=None)


@contextmanager
def on_cancel(stop: Callable[[], object] | None) -> Iterator[None]:
    """Has `stop` called if the task that awaits this thread is cancelled meanwhile."""
    awaiter = AWAITER.get()
    if not (awaiter and stop):
        yield
        return
    with awaiter.lock:
        if awaiter.is_cancelled:
            stop()
            raise Error("interrupted", "the task was cancelled")
        awaiter.stops.append(stop)
    try:
        yield
    finally:
        with awaiter.lock:
            awaiter.stops.remove(stop)


def in_thread(function: Callable[[], T]) -> Future[T]:
    """A pool's few threads could all be waiting for each other, and would hold up the exit."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def result_within(future: Future[T], seconds: float | None) -> T:
    with on_cancel(future.cancel):
        has_ended = threading.Event()
        future.add_done_callback(lambda _: has_ended.set())
        if not has_ended.wait(seconds):
            future.cancel()
            raise Overdue
    return future.result()


def call_within(function: Callable[[], T], seconds: float) -> T:
    """Calls it in this thread if an alarm can interrupt it there, and otherwise in a new one."""
    has_an_alarm = (
        threading.current_thread() is threading.main_thread()
        and hasattr(signal, "setitimer")
        and signal.getitimer(signal.ITIMER_REAL)[0] == 0
    )
    if not has_an_alarm:
        return result_within(in_thread(function), seconds)

    def interrupt(*_: object) -> None:
        raise Overdue

    earlier = signal.signal(signal.SIGALRM, interrupt)
    try:
        try:
            signal.setitimer(signal.ITIMER_REAL, seconds)
            return function()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    finally:
        signal.signal(signal.SIGALRM, earlier or signal.SIG_DFL)


def await_within(make: Callable[[], Awaitable[T]], seconds: float | None) -> T:
    """Awaits what `make` gives: in the loop of the task that awaits this thread, or a new one."""
    import asyncio

    async def run() -> T:
        # A blocking call from in there must not wait for the loop that it blocks.
        AWAITER.set(None)
        return await make()

    if awaiter := AWAITER.get():
        return result_within(asyncio.run_coroutine_threadsafe(run(), awaiter.loop), seconds)

    async def run_in_time() -> T:
        task = asyncio.ensure_future(run())
        if not (await asyncio.wait([task], timeout=seconds))[0]:
            raise Overdue
        return task.result()

    # This thread may have a loop that is running already, as a notebook's does.
    return result_within(in_thread(lambda: asyncio.run(run_in_time())), seconds)


async def awaited(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Makes a blocking call of the client in a thread. To cancel this hangs up on the server."""
    import asyncio

    awaiter = Awaiter(asyncio.get_running_loop())

    def call() -> T:
        AWAITER.set(awaiter)
        return function(*args, **kwargs)

    try:
        return await asyncio.wrap_future(in_thread(call))
    except asyncio.CancelledError:
        awaiter.cancel()
        raise
