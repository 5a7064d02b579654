"""Vectors of 16 lanes whose pieces may lie on many workers, as the optimiser sees them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.kernels import lanewise
from dtc.kernels.vectors import aligned_zeros

_CACHED_BYTES = 2**17


class Space:
    """A vector is a `Factors` in which the modes without lanes have no pieces."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    def combine(self, scales: Sequence[np.ndarray], vectors: Sequence[Factors]) -> Factors:
        """Σ scale[lane] · vector"""
        weights = [np.ascontiguousarray(scale, np.float32) for scale in scales]
        return self._tensor.map(partial(_combine, weights), *vectors)

    def dots(self, left: Sequence[Factors], right: Sequence[Factors], also: Any) -> Any:
        """[left, right, lane], and the value of `also`, which is fetched in the same round."""
        terms = self._tensor.map(partial(_dots, len(left)), *left, *right)
        terms, also = self._tensor.runner.fetch((terms, also))
        return sum(term for mode in terms for term in mode), also


def _combine(scales: list[np.ndarray], *pieces: np.ndarray) -> np.ndarray:
    out = aligned_zeros(pieces[0].shape)
    for run in _runs(out):
        for scale, piece in zip(scales, pieces, strict=True):
            lanewise.add_scaled(out[run], scale, piece[run])
    return out


def _dots(left: int, *pieces: np.ndarray) -> np.ndarray:
    products = [
        [[lanewise.dot(x[run], y[run]) for x in pieces[:left]] for y in pieces[left:]]
        for run in _runs(pieces[0])
    ]
    return np.sum(products, axis=0).swapaxes(0, 1)


def _runs(piece: np.ndarray) -> list[slice]:
    """Runs of rows that stay in the cache, so that each vector comes from memory once."""
    height = max(_CACHED_BYTES // piece[0].nbytes, 1)
    return [slice(start, start + height) for start in range(0, len(piece), height)]
