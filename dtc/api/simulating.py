"""Simulated entries as files: one table, a coordinate list, an array, or a folder of Parquet."""

import os
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

import numpy as np
import pyarrow as pa

from dtc import storage
from dtc.data.blocks import Block
from dtc.data.readers.files import File
from dtc.data.readers.reading import default_modes
from dtc.errors import InputError
from dtc.output import publish
from dtc.output.streaming import in_order
from dtc.output.tables import write_table

Part = Callable[[], Block]


def checked_output(path: str, overwrite: bool, dense: bool, others: Sequence[str] = ()) -> File:
    """A path without an extension is a new folder of Parquet files."""
    file = File(storage.absolute(path), path, 0, "")
    if not file.extension and publish.local_folder(file):
        storage.check_target(path, False, others)
        return file
    if file.format in publish.TABLES or (dense and file.format == "npy"):
        file = publish.output_file(path, publish.ANY)
    elif file.extension != ".tns" or file.compression:
        raise InputError(
            f"cannot write {path}: give a local folder, or a file ending in"
            f" .tns .csv .tsv .parquet{' .npy' * dense}"
        )
    publish.check_output(file, overwrite, others)
    return file


def write_array(array: np.ndarray, file: File) -> None:
    """Other formats than .npy list the cells that are not NaN."""
    if file.format == "npy":
        with publish.new_file(file) as stream:
            np.save(stream, array)
    else:
        seen = ~np.isnan(array)
        write_parts([Block(np.array(seen.nonzero()), array[seen]).read], file)


def write_parts(parts: Sequence[Part], file: File) -> None:
    """Indices start at 1 in a .tns file, and at 0 in tables."""
    if file.format in publish.TABLES:
        write_table([partial(_table, part) for part in parts], file)
    elif file.format == "tns":
        texts = in_order([partial(_tns_lines, part) for part in parts])
        with publish.new_file(file) as stream, closing(texts):
            stream.writelines(texts)
    else:
        with publish.new_local_file(file) as folder:
            os.mkdir(folder)
            paths = [f"{folder}/part-{number:05}.parquet" for number in range(len(parts))]
            tasks = [partial(_write_parquet, *pair) for pair in zip(parts, paths, strict=True)]
            list(in_order(tasks))


def _table(part: Part, base: int = 0) -> pa.Table:
    coords, values = part()
    return pa.table([*(coords + base), values], [*default_modes(len(coords)), "value"])


def _tns_lines(part: Part) -> pa.Buffer:
    from pyarrow import csv

    sink = pa.BufferOutputStream()
    csv.write_csv(_table(part, 1), sink, csv.WriteOptions(include_header=False, delimiter=" "))
    return sink.getvalue()


def _write_parquet(part: Part, path: str) -> None:
    from pyarrow import parquet

    parquet.write_table(_table(part), path, use_dictionary=False)
