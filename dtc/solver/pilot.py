"""The pilot: least-squares CP with an intercept, by alternating variational Bayes.

Each mode's rows are drawn from a normal distribution whose mean and covariance are learned. That
is the ridge: it shrinks thin rows toward the average row, and switches off components that the
data does not support. `ridge` multiplies it. The other modes' uncertainty enters a row's equations
as its average over all entries, so an epoch costs what plain alternating least squares does.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dtc.execution.rows import Partial
from dtc.execution.tensor import Factors, Tensor
from dtc.kernels.solving import solve_rows
from dtc.kernels.squares import COUNT, PULL, RESIDUAL, SQUARE, SUM, TALLY
from dtc.model.units import Warp

SETTLED_AGE = 5  # epochs in which the ridge doubles up to its full strength

_WARM_EPOCHS = 2
_OVERSHOOT = 1.3  # successive over-relaxation
_NOISE_PRIOR_ENTRIES = 8  # a row's own noise counts for half once it has this many entries
_LEAST_NOISE = 1e-10  # float32 resolves no smaller variance


class Moments(NamedTuple):
    """Of one mode's rows."""

    mean: np.ndarray
    average: np.ndarray  # E[a] over entries, which weighs rows by their counts
    prior: np.ndarray  # the rows' covariance
    second: np.ndarray  # E[a aᵀ] over entries
    doubt: np.ndarray  # the posterior covariance of a, averaged over entries

    def only(self, kept: np.ndarray) -> "Moments":
        return Moments(*(moment[np.ix_(*[kept] * moment.ndim)] for moment in self))


class Pilot(NamedTuple):
    factors: Factors
    traits: Factors  # of each row, for the intervals
    moments: list[Moments]
    warp: Warp
    ridge: float
    intercept: float = 0.0
    misfit: float = 1.0  # the mean squared residual
    misfits: tuple[float, ...] = ()  # after each epoch
    age: int = 0  # epochs since it was last disturbed; the ridge is brought in gradually

    @property
    def rank(self) -> int:
        return len(self.moments[0].mean)

    def second(self, skip: int | None = None, doubt: bool = False) -> np.ndarray:
        """E[x xᵀ], where x is the product of an entry's rows in all modes but `skip`."""
        matrices = [m.second + doubt * m.doubt for k, m in enumerate(self.moments) if k != skip]
        return np.prod(matrices, axis=0)

    @property
    def noise(self) -> float:
        """The variance of an entry about the truth."""
        return max(self.misfit + (self.second(doubt=True) - self.second()).sum(), _LEAST_NOISE)

    @property
    def risk(self) -> float:
        """An estimate of the error on new entries, like Mallows's Cp but harder on size."""
        return max(self.misfit + 3 * (self.noise - self.misfit), 100 * _LEAST_NOISE)

    def prior_leverage(self, mode: int) -> float:
        """The variance of a value in a row without entries, in units of the noise."""
        return float((self.moments[mode].prior * self.second(mode, doubt=True)).sum() / self.noise)


def start(tensor: Tensor, rank: int, warp: Warp, ridge: float, *seed: int) -> Pilot:
    """Random rows about a positive mean, from which main effects are found first."""
    size = rank ** (-0.5 / len(tensor.sizes))
    mean = spread = size / np.sqrt(2)
    factors = [
        tensor.map_mode(
            mode, partial(_random_rows, rank, mean, spread, (*seed, mode)), range(len(sizes)), sizes
        )
        for mode, sizes in enumerate(tensor.sizes)
    ]
    prior = size**2 * np.eye(rank)
    second = mean**2 + spread**2 * np.eye(rank)
    moments = Moments(np.zeros(rank), np.full(rank, mean), prior, second, 0 * prior)
    return Pilot(factors, [[] for _ in factors], [moments] * len(factors), warp, ridge)


def _random_rows(rank: int, mean: float, spread: float, seed: tuple, piece: int, size: int) -> Any:
    return (
        np.random.default_rng([*seed, piece]).normal(mean, spread, (size, rank)).astype(np.float32)
    )


def epoch(tensor: Tensor, pilot: Pilot, folds: int) -> Pilot:
    """Update every mode once, on the first `folds` folds."""
    # The longest mode goes last: its thin rows would overfit the others' random start.
    for mode in (*tensor.order[1:], tensor.order[0]):
        pilot = _update(tensor, pilot, mode, folds)
    return pilot._replace(age=pilot.age + 1, misfits=(*pilot.misfits, pilot.misfit))


def without_dead_components(tensor: Tensor, pilot: Pilot) -> Pilot:
    energy = np.diag(pilot.second())
    return _only(tensor, pilot, np.flatnonzero(energy >= min(1e-6 * pilot.noise, energy.max())))


def without_weakest(tensor: Tensor, pilot: Pilot) -> Pilot:
    """Without the component that the others can best make up for."""
    second = pilot.second()
    irreplaceable = 1 / np.diag(np.linalg.inv(second + 1e-12 * np.eye(pilot.rank)))
    return _only(tensor, pilot, np.delete(np.arange(pilot.rank), irreplaceable.argmin()))._replace(
        age=_WARM_EPOCHS
    )


def averaged(tensor: Tensor, pilots: list[Pilot]) -> Pilot:
    """The first pilot, but with factors and an intercept that give the mean of all their values."""
    if len(pilots) == 1:
        return pilots[0]
    side_by_side = partial(_side_by_side, len(pilots) ** (-1 / len(tensor.sizes)))
    factors = tensor.map(side_by_side, *(pilot.factors for pilot in pilots))
    intercept = sum(pilot.intercept for pilot in pilots) / len(pilots)
    return pilots[0]._replace(factors=factors, intercept=intercept)


def _side_by_side(scale: float, *rows: np.ndarray) -> np.ndarray:
    return np.hstack(rows) * np.float32(scale)


def _only(tensor: Tensor, pilot: Pilot, kept: np.ndarray) -> Pilot:
    if len(kept) == pilot.rank:
        return pilot
    factors = tensor.map(partial(np.take, indices=kept, axis=1), pilot.factors)
    return pilot._replace(factors=factors, moments=[m.only(kept) for m in pilot.moments])


class _Terms(NamedTuple):
    """What every row of a mode adds to its equations."""

    per_entry: np.ndarray
    per_row: np.ndarray
    mean: np.ndarray
    metric: np.ndarray
    misfit: float
    reach: float


class _Sums(NamedTuple):
    """Over a piece's rows. Each pair of matrices is unweighted, then weighted by entry count."""

    tally: np.ndarray
    intercept: np.ndarray  # what solving for the rows takes from the intercept's equation
    inverses: np.ndarray
    products: np.ndarray  # of (1, row, drift) with itself


def _update(tensor: Tensor, pilot: Pilot, mode: int, folds: int) -> Pilot:
    old, rank, runner = pilot.moments[mode], pilot.rank, tensor.runner
    metric, warming = pilot.second(mode, doubt=True), pilot.age < _WARM_EPOCHS
    if warming:
        # A random start explains almost nothing, so a prior would switch everything off.
        variance, per_row = 0.0, 0.5 * np.diag(np.diag(metric) + 1e-30)
    else:
        variance = pilot.ridge * pilot.noise * 2.0 ** min(pilot.age - SETTLED_AGE + 1, 0)
        per_row = variance * np.linalg.inv(old.prior)
    reach = 1.0 if warming else _OVERSHOOT
    terms = _Terms(metric - pilot.second(mode), per_row, old.mean, metric, pilot.misfit, reach)
    equations = tensor.equations(pilot.factors, mode, pilot.intercept, pilot.warp.forward, folds)
    solved = tensor.map_mode(mode, partial(_solve, terms), equations, pilot.factors[mode])
    del equations
    found = runner.fetch([runner.item(piece, -1) for piece in solved])
    tally, taken, inverses, products = (np.sum(part, axis=0) for part in zip(*found, strict=True))

    # The intercept is solved together with the rows, or it would crawl along with them for ever.
    count, rows = max(tally[COUNT], 1), products[0, 0, 0]
    shift = (tally[RESIDUAL] - taken[0]) / (max(count - taken[1], 0) + 1e-5 * count + variance)
    final = np.hstack([np.zeros((rank, 1)), np.eye(rank), -shift * np.eye(rank)])
    mean = final @ products[0, 0] / rows
    second = final @ products @ final.T
    covariance = variance * (inverses + np.tril(inverses, -1).transpose(0, 2, 1))
    average = final @ products[1, 0] / count
    mean, prior = _learned_prior(mean, (second[0] + covariance[0]) / rows, rows)
    moments = Moments(
        mean * (not warming), average, prior, second[1] / count, covariance[1] / count
    )

    def with_mode(by_mode: list, new: Any) -> list:
        return [*by_mode[:mode], new, *by_mode[mode + 1 :]]

    return pilot._replace(
        factors=with_mode(pilot.factors, tensor.map_mode(mode, partial(_shifted, shift), solved)),
        traits=with_mode(pilot.traits, [runner.item(piece, 2) for piece in solved]),
        moments=with_mode(pilot.moments, moments),
        intercept=pilot.intercept + float(shift),
        misfit=float(tally[SQUARE] / count),
    )


def _learned_prior(mean: np.ndarray, second: np.ndarray, rows: float) -> tuple[np.ndarray, ...]:
    """The rows' mean and covariance, with less faith in both where the rows are few."""
    shrunk = mean * rows / (rows + 1)
    covariance = second - np.outer(mean, mean) + np.outer(mean - shrunk, mean - shrunk)
    variances = np.maximum(np.diag(covariance), 0) + 1e-6 * np.diag(second) + 1e-20
    faith = rows / (rows + 4 * len(mean))
    return shrunk, faith * covariance + np.diag(variances - faith * np.diag(covariance))


def _solve(terms: _Terms, equations: Partial, rows: np.ndarray) -> tuple[Any, Any, Any, _Sums]:
    """The rows if the intercept stays, their drift per unit that it moves, and their traits."""
    lines, rank = equations.terms, rows.shape[1]
    tally = lines[:, TALLY, : SQUARE + 1].astype(np.float64)
    counts, summed = tally[:, COUNT, None], lines[:, SUM, :rank]
    held_back = counts * (rows @ terms.per_entry) + (rows - terms.mean) @ terms.per_row
    sides = np.array([lines[:, PULL, :rank] - held_back, summed], np.float32)
    matrices = (m.astype(np.float32) for m in (terms.per_entry, terms.per_row, terms.metric))
    inverses, leverage = solve_rows(lines, *matrices, sides)
    taken = np.einsum("srk,rk->s", sides, summed, dtype=np.float64)
    moved, drift = rows + np.float32(terms.reach) * sides[0], sides[1]
    moved[np.abs(moved) < 1e-15] = 0  # a dying component would sink into slow subnormal numbers
    joint = np.hstack([np.ones((len(rows), 1)), moved, drift])
    products = np.array([joint.T @ joint, joint.T @ (counts * joint)])
    squares = tally[:, SQUARE] / max(terms.misfit, _LEAST_NOISE)
    noise = np.log((squares + _NOISE_PRIOR_ENTRIES) / (counts[:, 0] + _NOISE_PRIOR_ENTRIES))
    traits = np.column_stack([noise, np.maximum(leverage, 0)]).astype(np.float32)
    return moved, drift, traits, _Sums(tally.sum(axis=0), taken, inverses, products)


def _shifted(shift: float, solved: tuple) -> np.ndarray:
    return solved[0] - np.float32(shift) * solved[1]
