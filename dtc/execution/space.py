"""Vectors of 16 lanes whose pieces may lie on many workers, as the optimiser sees them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.kernels import lanewise
from dtc.kernels.vectors import aligned_zeros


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
    for scale, piece in zip(scales, pieces, strict=True):
        lanewise.add_scaled(out, scale, piece)
    return out


def _dots(left: int, *pieces: np.ndarray) -> np.ndarray:
    return np.array([[lanewise.dot(x, y) for y in pieces[left:]] for x in pieces[:left]])
