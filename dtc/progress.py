"""How far a job has come. The library only announces it; listeners decide what to show."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float, float], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def announce(stage: str, done: float, total: float) -> None:
    """Say that `done` of at most `total` steps of `stage` are finished."""
    if listener := _listener.get():
        listener(stage, done, total)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send this thread's announcements to `listener`, or nowhere."""
    previous = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(previous)
