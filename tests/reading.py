"""What a reader finds in some data, in the user's own terms."""

import pickle

import numpy as np

import dtc
from dtc.data import tasks
from dtc.execution.ingest import measure
from dtc.execution.runner import Runner


def rows_of(data, **how):
    """Sorted (label or index, …, value) for each entry; the value of a gap is None."""
    return rows_in(dtc.observations(data, **how).source)


def rows_in(source):
    rows = []
    for part in tasks.compute([_as_a_worker_gets(part) for part in source.parts], here=True):
        columns = [
            index.tolist() if labels is None else labels.take(index).to_pylist()
            for index, labels in zip(
                part.coords, part.labels or [None] * len(part.coords), strict=True
            )
        ]
        values = [None if np.isnan(value) else value for value in part.values.tolist()]
        rows += zip(*columns, values, strict=True)
    return sorted(rows, key=lambda row: (row[:-1], row[-1] is None, row[-1]))


def survey(source):
    return measure(source, Runner())


def cells_of(array, base=0):
    """The rows that a dense array with NaN in its gaps should give."""
    return [
        (*(index + base for index in cell), array[cell].item())
        for cell in np.ndindex(array.shape)
        if array[cell] == array[cell]
    ]


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def _as_a_worker_gets(part):
    return part if tasks.is_delayed(part) else pickle.loads(pickle.dumps(part))
