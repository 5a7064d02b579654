import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import LOSSES, cp, level_loss, slope_along

from dtc.kernels import ordering
from dtc.kernels.jit import has_avx512
from dtc.kernels.stacks import LevelStack
from dtc.kernels.vectors import LANES

LEVELS = np.linspace(-1, 1, LANES, dtype=np.float32)


def lane_of(factors, lane):
    return [(f[:, :, lane] if f.ndim == 3 else f).astype(float) for f in factors]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    shape=st.lists(st.integers(1, 5), min_size=2, max_size=8).filter(lambda s: np.prod(s) < 3000),
    rank=st.integers(1, 11),
    entries=st.integers(1, 400),
    shared=st.integers(0, 2),
    loss=st.sampled_from(sorted(LOSSES)),
    grouped=st.booleans(),
)
def test_pass_agrees_with_dense_numpy_and_finite_differences(
    shape, rank, entries, shared, loss, grouped
):
    random, order = np.random.default_rng(entries), ordering.sort_order(shape)
    own = order[min(shared, len(shape) - 1) :]
    factors = [
        random.normal(0.3, 0.8, (size, rank, LANES)[: 3 if mode in own else 2]).astype("f4")
        for mode, size in enumerate(shape)
    ]
    index = np.array([random.integers(size, size=entries) for size in shape], np.int32)
    if grouped:
        index = index.take(ordering.by_cell(index, order), axis=1)
        index = index.take(ordering.by_group(index, np.array(order)), axis=1)
    values = random.uniform(-1, 1, entries).astype("f4")

    stack = LevelStack([[factor] for factor in factors], order, gradients=True)
    losses, scores = stack.add_gradient(index, values, LEVELS, loss, 0.5), stack.scores(index)

    for lane in 0, 7, 15:
        point = lane_of(factors, lane)

        def objective(at, level=LEVELS[lane]):
            return level_loss(at, index, values, level, loss, 0.5)

        np.testing.assert_allclose(scores[:, lane], cp(point)[tuple(index)], rtol=1e-4, atol=1e-4)
        assert losses[lane] == pytest.approx(objective(point), rel=1e-4, abs=1e-4)
        for mode in own:
            direction = [random.normal(size=f.shape) * (k == mode) for k, f in enumerate(point)]
            terms = stack.gradients()[mode][:, :, lane] * direction[mode]
            expected = slope_along(objective, point, direction)
            assert terms.sum() == pytest.approx(expected, abs=1e-3 * np.abs(terms).sum() + 1e-4)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    shape=st.sampled_from([(40, 31), (3, 200), (5, 13, 74), (9, 2, 25), (3, 4, 7, 8)]),
    rank=st.integers(1, 12),
    seen=st.sampled_from([0.6, 0.85, 1]),
    repeats=st.integers(0, 30),
    loss=st.sampled_from(sorted(LOSSES)),
    shared=st.booleans(),
)
def test_dense_patches_agree_with_entries_taken_in_no_order(
    shape, rank, seen, repeats, loss, shared
):
    random = np.random.default_rng(rank)
    factors = [random.normal(0.2, 0.6, (size, rank, LANES)).astype("f4") for size in shape]
    factors[0] = factors[0][:, :, 0].copy() if shared else factors[0]
    index = np.array(np.nonzero(random.random(shape) < seen), np.int32)
    index = np.hstack([index, random.choice(index, repeats, axis=1)])
    values = random.uniform(-1, 1, index.shape[1]).astype("f4")

    def in_order(entries):
        stack = LevelStack([[factor] for factor in factors], range(len(shape)), gradients=True)
        cells = index.take(entries, axis=1)
        losses = stack.add_gradient(cells, values[entries], LEVELS, loss, 0.5)
        return stack.scores(cells)[entries.argsort()], losses, *stack.gradients().values()

    dense = in_order(ordering.by_cell(index, range(len(shape)), tile=72))
    scattered = in_order(random.permutation(len(values)))
    np.testing.assert_array_equal(dense[0], scattered[0])
    for found, expected in zip(dense[1:], scattered[1:], strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5 * np.abs(expected).max())


@pytest.mark.skipif(not has_avx512(), reason="the other tests already use the narrow tile")
def test_the_narrow_tile_gives_the_same_bits():
    program = """
import hashlib, numpy as np
from dtc.kernels import patches, stacks
random, shape = np.random.default_rng(0), (5, 29, 38)
factors = [[random.normal(size=(size, 7, 16)).astype("f4")] for size in shape]
index = np.array(np.nonzero(random.random(shape) < 0.8), np.int32)
stack, values = stacks.LevelStack(factors, range(3), True), random.random(index.shape[1], "f4")
loss = stack.add_gradient(index, values, random.random(16, "f4"), "hinge", 1.0)
print(patches.TALL, hashlib.sha256(b"".join([loss, *stack.gradients().values()])).hexdigest())
"""
    avx2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}
    wide, narrow = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | env).split()
        for env in ({}, avx2)
    )
    assert wide[0] != narrow[0] and wide[1] == narrow[1]


def test_a_lane_does_not_feel_its_neighbours():
    random = np.random.default_rng(0)
    factors = [random.normal(size=(6, 3, LANES)).astype("f4") for _ in range(3)]
    index, values = random.integers(6, size=(3, 300), dtype=np.int32), random.random(300, "f4")

    def first_lane():
        stack = LevelStack([[factor] for factor in factors], (0, 1, 2), gradients=True)
        loss = stack.add_gradient(index, values, LEVELS, "hinge", 1.0)
        return loss[0], stack.gradients()[0][:, :, 0].tolist()

    before = first_lane()
    factors[1][:, :, 1:] = np.nan
    assert first_lane() == before


def test_grouping_is_a_permutation_that_puts_full_groups_first():
    mid = np.array([0] * 5 + [1] * 2 + [2] * 4)
    coords = np.array([np.zeros(11), mid, np.arange(11)], np.int32)
    grouped = ordering.by_group(coords, np.arange(3))
    assert grouped.tolist() == [0, 1, 2, 3, 7, 8, 9, 10, 5, 6, 4]
