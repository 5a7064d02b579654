"""Users' labels, to and from indices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtc.data.axes import Axis
from dtc.data.columns import as_numpy, is_text
from dtc.errors import InputError


def merge(label_sets: Sequence[pa.Array]) -> pa.Array:
    """The distinct labels of all the sets, in an order that depends on the labels alone."""
    label_sets = [labels for labels in label_sets if len(labels)] or label_sets[:1]
    kinds = sorted({labels.type for labels in label_sets}, key=str)
    try:
        schemas = [pa.schema({"label": kind}) for kind in kinds]
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        distinct = pc.unique(pa.chunked_array([labels.cast(kind) for labels in label_sets]))
    except pa.ArrowException as error:
        named = " and ".join(map(str, kinds))
        raise InputError(f"one column has labels of different types: {named}") from error
    distinct = distinct.take(pc.sort_indices(distinct))
    if is_text(kind):
        try:  # stable, so ids too long for a float stay in order
            numbers = pc.replace_substring(distinct, ",", ".").cast(pa.float64())
            return distinct.take(pc.sort_indices(numbers))
        except pa.ArrowInvalid:
            pass
    return distinct


def positions(labels: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each label stands in `among`, or −1."""
    if not len(labels):
        return np.empty(0, np.int32)
    found = pc.index_in(*_comparable(labels, among))
    return as_numpy(found.fill_null(-1) if found.null_count else found)


def decode(axis: Axis, indices: np.ndarray) -> pa.Array:
    """What the user calls each of `indices`."""
    if axis.labels is None:
        return pa.array(indices.astype(np.int64) + axis.base)
    return axis.labels.take(indices)


def _comparable(labels: pa.Array, among: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Both in one type. Whole numbers meet text as text, so that 7 is never taken for 007."""
    if labels.type == among.type:
        return labels, among
    kind = labels.type if is_text(among.type) else among.type
    if not (pa.types.is_integer(kind) and (is_text(labels.type) or is_text(among.type))):
        converted = _converted(among, kind)
        if pc.count_distinct(converted).as_py() == len(among):
            return _converted(labels, kind), converted
    return labels.cast(pa.string()), among.cast(pa.string())


def _converted(labels: pa.Array, kind: pa.DataType) -> pa.Array:
    """`labels` as `kind`, with null for each that cannot be, found by halving."""
    try:
        converted = labels.cast(kind)
        if pa.types.is_timestamp(labels.type):  # a cast to a date drops the time of day
            return pc.if_else(pc.equal(converted.cast(labels.type), labels), converted, None)
        return converted
    except pa.ArrowInvalid:
        if len(labels) > 1:
            half = len(labels) // 2
            return pa.concat_arrays(
                [_converted(run, kind) for run in (labels[:half], labels[half:])]
            )
    except pa.ArrowNotImplementedError:
        pass
    return pa.nulls(len(labels), kind)
