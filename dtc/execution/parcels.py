"""Python values parked in the working folder, each with a checksum."""

import pickle
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import fsspec
import numpy as np

from dtc import storage
from dtc.errors import StorageError


class Parcel(NamedTuple):
    """One value, as a range of bytes in a file."""

    url: str
    start: int = 0
    stop: int | None = None


class Shelf:
    """Several values in one file, from which each can be read alone."""

    def __init__(self, url: str, values: Sequence[Any]) -> None:
        pickles = [pickle.dumps(value, protocol=5) for value in values]
        sealed = [part for data in pickles for part in (_checksum(data), data)]
        storage.write_whole(url, b"".join(sealed))
        self._url, self._offsets = url, np.cumsum([0] + [4 + len(data) for data in pickles])

    def __getitem__(self, number: int) -> Parcel:
        return Parcel(self._url, int(self._offsets[number]), int(self._offsets[number + 1]))


def park(url: str, value: Any) -> Parcel:
    return Shelf(url, [value])[0]


def unpack(value: Any) -> Any:
    """The value in a parcel. Anything else is returned as it is."""
    if not isinstance(value, Parcel):
        return value
    fs, path = fsspec.url_to_fs(value.url)
    with storage.reporting(f"read the working file {value.url}"):
        sealed = memoryview(fs.cat_file(path, start=value.start, end=value.stop))
    if len(sealed) <= 4 or sealed[:4] != _checksum(sealed[4:]):
        raise StorageError(f"the working file {value.url} is corrupt; delete its folder")
    return pickle.loads(sealed[4:])


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(4)
