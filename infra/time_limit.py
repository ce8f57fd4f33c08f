"""Stop a computation that takes too long. Dask can forget a running task, but not stop it."""

import ctypes
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


class TimeLimitExceeded(BaseException):
    """Not an `Exception`, so that a fit's own error handling lets it through."""


def get_remaining_seconds() -> float | None:
    """Return the time left before this thread's timeout; None if it has none."""
    deadline = _deadline.get()
    return None if deadline is None else deadline - time.monotonic()


@contextmanager
def enforce_time_limit(seconds: float | None) -> Iterator[None]:
    """Raise `TimeLimitExceeded` in this thread, at its first bytecode after the timeout."""
    if seconds is None:
        yield
        return
    thread = ctypes.c_ulong(threading.get_ident())
    exit_lock = threading.Lock()

    def interrupt_thread() -> None:
        if exit_lock.acquire(blocking=False):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(TimeLimitExceeded))

    timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), interrupt_thread)
    timer.daemon = True
    token = _deadline.set(time.monotonic() + seconds)
    try:
        timer.start()
        yield
    finally:
        _deadline.reset(token)
        timer.cancel()
        # If the timer has fired, its exception must be raised here and not in later work.
        if not exit_lock.acquire(blocking=False):
            timer.join()
            raise TimeLimitExceeded
