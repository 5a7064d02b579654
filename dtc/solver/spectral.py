"""A start for sparse tensors without main effects, on which random starts find only noise.

The leading eigenvectors of an unfolding's Gram matrix, less its diagonal, span one mode's factor.
With that mode right, what is left is a matrix problem, which alternating least squares can solve.
"""

from functools import partial

import numpy as np

from dtc.execution.rows import Partial
from dtc.execution.tensor import Tensor
from dtc.solver.pilot import Pilot


def improved(tensor: Tensor, start: Pilot, folds: int, iterations: int) -> Pilot:
    """`start`, with the factor of the mode along which fibres are fullest found by iteration."""
    mode, factors = tensor.order[-1], list(start.factors)
    size = np.sqrt(tensor.rows[mode] * start.moments[mode].second[0, 0])
    for _ in range(iterations):
        products = tensor.fibre_products(factors, mode, folds)
        gram = np.sum(tensor.runner.fetch(tensor.map_mode(mode, _gram, products)), axis=0)
        values, axes = np.linalg.eigh(gram)
        if values[0] <= 1e-10 * values[-1]:  # too few entries share a fibre
            return start
        orthonormal = partial(_times, size * axes / np.sqrt(values))
        factors[mode] = tensor.map_mode(mode, orthonormal, products)
    return start._replace(factors=factors)


def _gram(rows: Partial) -> np.ndarray:
    return rows.terms.T @ rows.terms


def _times(matrix: np.ndarray, rows: Partial) -> np.ndarray:
    return (rows.terms @ matrix).astype(np.float32)
