"""Showing progress: one live line on a terminal or in a notebook, log lines anywhere else."""

import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic, strftime
from typing import NamedTuple, TextIO

from dtc.progress import listening

_REDRAW_SECONDS = 0.2
_FIRST_LOG_SECONDS, _MOST_LOG_SECONDS = 10.0, 60.0  # the pause between log lines doubles
_BAR = 16


@contextmanager
def show_progress(stream: TextIO | None = None) -> Iterator[None]:
    """Within the block, show each stage and its time left on `stream`, or on standard error."""
    stream = stream or sys.stderr
    is_live = stream.isatty() or type(stream).__module__.startswith("ipykernel")
    tracker, finished = Tracker(), threading.Event()
    show = _redraw if is_live else _log

    def watch() -> None:
        with suppress(OSError):  # a closed terminal must not disturb the job
            show(tracker, stream, finished)

    watcher = threading.Thread(target=watch, name="dtc progress", daemon=True)
    watcher.start()
    try:
        with listening(tracker):
            yield
    finally:
        finished.set()
        watcher.join()


class _Step(NamedTuple):
    stage: str
    total: float
    done: float
    at: float
    first_done: float  # when this run of the stage was first heard of
    first_at: float


class Tracker:
    """Listens to announcements, and says how the latest stage stands."""

    def __init__(self) -> None:
        self._began = monotonic()
        self._latest = _Step("starting", 0, 0, self._began, 0, self._began)
        self._steps: dict[tuple[str, float, int], _Step] = {}

    def __call__(self, stage: str, done: float, total: float) -> None:
        # Stages nest, and threads run the same stage side by side; each has its own pace.
        key, now = (stage, total, threading.get_ident()), monotonic()
        step = self._steps.get(key)
        if step is None or done <= step.first_done or done < step.done:
            step = _Step(stage, total, done, now, done, now)
        self._latest = self._steps[key] = step._replace(done=done, at=now)

    def line(self, bar: bool = False) -> str:
        step, now = self._latest, monotonic()
        parts = [_clock(now - self._began), step.stage]
        if step.total > 1:
            filled = "#" * int(_BAR * min(step.done / step.total, 1))
            parts.append(f"[{filled:-<{_BAR}}] " * bar + f"{step.done:,.0f}/{step.total:,.0f}")
        if step.first_done < step.done < step.total:
            pace = (step.at - step.first_at) / (step.done - step.first_done)
            left = max(pace * (step.total - step.done) - min(now - step.at, pace), 1)
            parts.append(f"up to {_clock(left)} left")  # fits stop early when they converge
        return "  ".join(parts)


def _redraw(tracker: Tracker, stream: TextIO, finished: threading.Event) -> None:
    drawn = 0
    while not finished.wait(_REDRAW_SECONDS):
        room = shutil.get_terminal_size().columns - 1  # a line that wraps cannot be drawn over
        line = tracker.line(bar=True)
        line = (line if len(line) <= room else tracker.line())[:room]
        print(f"\r{line:<{min(drawn, room)}}", end="", file=stream, flush=True)
        drawn = len(line)
    if drawn:
        print(f"\r{' ' * drawn}\r", end="", file=stream, flush=True)


def _log(tracker: Tracker, stream: TextIO, finished: threading.Event) -> None:
    pause = _FIRST_LOG_SECONDS
    while not finished.wait(pause):
        pause = min(2 * pause, _MOST_LOG_SECONDS)
        print(f"{strftime('%Y-%m-%d %H:%M:%S')}  {tracker.line()}", file=stream, flush=True)


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
