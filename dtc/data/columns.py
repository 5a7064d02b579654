"""Arrow's columns, without loading pandas."""

import numpy as np
import pyarrow as pa


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def as_numpy(column: pa.ChunkedArray | pa.Array) -> np.ndarray:
    """Numbers with NaN for null. Arrow's own conversion imports pandas, so it is a last resort."""
    if column.null_count or not len(column):
        return column.to_numpy(zero_copy_only=False)
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunks if len(chunk)])
