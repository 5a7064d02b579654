"""Resuming by replay.

A job is deterministic, and its course depends only on what it fetches. So a checkpoint is the
answers to the fetches so far, and the results that were still in use. A resumed job runs from the
top, is given those answers without computing anything, and carries on where they end.
"""

import pickle
import time
from collections.abc import Iterator
from typing import Any

import dask
import fsspec

from dtc import storage
from dtc.execution.parcels import Parcel, park, unpack


class Checkpoint:
    def __init__(self, url: str) -> None:
        self.url = url
        self.saved: set[int] = set()  # the numbers of the tasks whose results are stored
        self._segments = self._answers_left = self._answers = 0
        fs, state = fsspec.url_to_fs(f"{url}/state")
        if fs.exists(state):
            self.saved, self._segments, self._answers = unpack(Parcel(f"{url}/state"))
            self._answers_left = self._answers
        self._journal = self._read_journal(self._segments)
        self._unsaved: list[bytes] = []
        self._interval = float(dask.config.get("dtc.checkpoint-seconds", 45))
        self._last_save = self._last_answer = time.monotonic()

    @property
    def replaying(self) -> bool:
        return self._answers_left > 0

    def replay(self) -> Any:
        self._answers_left -= 1
        self._last_save = self._last_answer = time.monotonic()
        return pickle.loads(next(self._journal))

    def record(self, answer: Any) -> bool:
        """Note an answer, and say whether to save now, lest the next step overrun the interval."""
        self._unsaved.append(pickle.dumps(answer, protocol=5))
        now = time.monotonic()
        step, self._last_answer = now - self._last_answer, now
        return now + step - self._last_save >= self._interval

    def parcel(self, number: int) -> Parcel:
        return Parcel(f"{self.url}/result-{number}")

    def commit(self, saved: set[int]) -> None:
        """Make this the point to resume from. The results in `saved` are already stored."""
        park(f"{self.url}/journal-{self._segments}", self._unsaved)
        self._segments, self._answers = self._segments + 1, self._answers + len(self._unsaved)
        park(f"{self.url}/state", (saved, self._segments, self._answers))
        for number in self.saved - saved:
            storage.remove(self.parcel(number).url)
        self.saved, self._unsaved = saved, []
        self._last_save = self._last_answer = time.monotonic()

    def _read_journal(self, segments: int) -> Iterator[bytes]:
        for segment in range(segments):
            yield from unpack(Parcel(f"{self.url}/journal-{segment}"))
