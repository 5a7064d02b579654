import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import cp

from dtc.kernels import squares
from dtc.kernels.cells import Directory, cell_hashes
from dtc.kernels.solving import solve_rows
from dtc.kernels.stacks import stack


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    shape=st.lists(st.integers(1, 20), min_size=2, max_size=4),
    rank=st.integers(1, 20),
    entries=st.sampled_from([0, 1, 50, 700, 20_000]),
)
def test_equations_and_their_solution_agree_with_numpy(shape, rank, entries):
    random, width = np.random.default_rng(rank), squares.padded(rank)
    factors = [random.normal(size=(size, rank)).astype("f4") for size in shape]
    index = np.array([random.integers(size, size=entries) for size in shape], np.int32)
    values, mode = random.normal(size=entries).astype("f4"), rank % len(shape)
    table, firsts = stack([[factor] for factor in factors], (width,))
    out = np.zeros((shape[mode], width + 3, width), "f4")
    squares.add_equations(index, values, table, firsts, 0.25, mode, out)

    fits = cp([factor.astype(float) for factor in factors])[tuple(index)]
    np.testing.assert_allclose(squares.cp_values(index, table, firsts), fits, atol=1e-4)
    x = np.prod([f[index[k]] for k, f in enumerate(factors) if k != mode], axis=0, dtype=float)
    per_entry, per_row = 0.1 * np.eye(rank, dtype="f4"), np.eye(rank, dtype="f4") + 0.5
    sides = out[None, :, squares.PULL, :rank].copy()
    sums, traces = solve_rows(out, per_entry, per_row, per_row, sides)

    inverses = []
    for row in range(shape[mode]):
        own = index[mode] == row
        residuals = values[own] - 0.25 - fits[own]
        tally = own.sum(), residuals.sum(), (residuals**2).sum()
        np.testing.assert_allclose(out[row, squares.TALLY, :3], tally, rtol=1e-3, atol=1e-2)
        np.testing.assert_allclose(
            out[row, squares.SUM, :rank], x[own].sum(0), rtol=1e-3, atol=1e-2
        )
        inverses.append(np.linalg.inv(x[own].T @ x[own] + own.sum() * per_entry + per_row))
        step = inverses[-1] @ x[own].T @ residuals
        np.testing.assert_allclose(sides[0, row], step, atol=5e-3 * np.abs(step).max() + 1e-5)
        np.testing.assert_allclose(traces[row], np.trace(inverses[-1] @ per_row), rtol=5e-3)
    expected = np.tril(sum(inverses))
    np.testing.assert_allclose(sums[0], expected, atol=5e-3 * expected.max())


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.sets(st.one_of(st.integers(0, 50), st.integers(0, 2**62)), min_size=1, max_size=40))
def test_a_directory_finds_its_rows_and_nothing_else(ids):
    rows = sorted(ids)
    wanted = [-1, *rows, *(row + 1 for row in rows)]
    found = Directory(np.array(rows)).find(np.array(wanted))
    assert found.tolist() == [rows.index(w) if w in ids else len(rows) for w in wanted]


def test_hashes_tell_cells_apart_except_where_asked():
    coords = np.indices((30, 30, 7)).reshape(3, -1)
    assert len(set(cell_hashes(coords, 0))) == 30 * 30 * 7
    assert len(set(cell_hashes(coords, 0, mirror=(0, 1)))) == 30 * 31 // 2 * 7
    assert len(set(cell_hashes(coords, 0, ignored=(2,)))) == 30 * 30
    assert np.array_equal(cell_hashes(coords, 0), cell_hashes(coords.astype(np.int32), 0))
    assert not set(cell_hashes(coords, 0)) & set(cell_hashes(coords, 1))
