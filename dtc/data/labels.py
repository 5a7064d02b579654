"""Users' labels, to and from indices."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def merge(label_sets: Sequence[pa.Array]) -> pa.Array:
    """The distinct labels of all the sets, in an order that depends on the labels alone."""
    distinct = pc.unique(pa.chunked_array(label_sets))
    return distinct.take(pc.sort_indices(distinct))


def positions(labels: pa.Array, among: pa.Array) -> np.ndarray:
    """Where each label stands in `among`, or −1."""
    return pc.index_in(labels, value_set=among).fill_null(-1).to_numpy()
