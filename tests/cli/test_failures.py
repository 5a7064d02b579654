import os
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

import dtc
from dtc.api import completing
from dtc.cli import arguments
from dtc.cli.program import COMMANDS, build_parser
from dtc.data.readers import Reading
from dtc.options import Options
from dtc.output.filling import Grid

QUICK = "--estimator cp --rank 1"


@pytest.fixture(autouse=True)
def inputs(dtc_command):
    np.save("a.npy", [[1, 2], [3, np.nan]])
    Path("old.npy").write_text("earlier")
    os.symlink("a.npy", "link.npy")
    Path("huge.tns").write_text("1 1 1 1\n9000000 9000000 9000000 2\n")
    Path("tables").mkdir()
    Path("tables/a.csv").write_text("a,b,v\nx,y,1\n")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("complete a.npy", "required: -o"),
        ("complete nowhere.csv -o out.csv", "nowhere.csv does not exist"),
        ("complete a.npy -o out.xlsx", "must end in one of .csv"),
        ("complete a.npy -o out.npy --rank 0", "rank must be"),
        ("complete a.npy -o out.npy --bounds low,high", "not numbers"),
        ("complete a.npy -o old.npy", "pass --overwrite"),
        ("complete a.npy -o a.npy --overwrite", "also an input"),
        ("complete a.npy -o link.npy --overwrite", "also an input"),
        ("complete tables -o tables/b.csv", "also an input"),
        ("complete a.npy -o out.csv --fill rows", "not a table"),
        ("complete huge.tns -o out.npy --shape 9000000,9000000,9000000", "predict"),
        ("fit a.npy -o model.csv", "must end in one of .zarr"),
        ("predict a.npy tables -o out.csv", "not a dtc model"),
    ],
)
def test_bad_input_gets_one_line_before_any_fit(dtc_command, monkeypatch, line, message):
    monkeypatch.setattr(completing, "fitted", None)
    before = everything()
    ran = dtc_command(line)
    assert (ran.code, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err
    assert everything() == before


@pytest.mark.parametrize("output", ["out.zarr", "out.parquet"])
def test_a_grid_that_cannot_fit_is_refused_once_its_shape_is_known(dtc_command, output):
    ran = dtc_command(f"complete huge.tns -o {output}")
    assert ran.code == 2 and "predict" in ran.err


def test_an_output_that_cannot_be_written_is_found_before_the_fit(dtc_command, monkeypatch):
    monkeypatch.setattr(completing, "fitted", None)
    ran = dtc_command("complete a.npy -o old.npy/out.csv")
    assert ran.code == 74 and "cannot write old.npy/out.csv" in ran.err


@pytest.mark.parametrize(
    ("failure", "code"),
    [
        (OSError(28, "No space left on device"), 74),
        (dtc.ClusterError("the scheduler was lost"), 75),
        (KeyboardInterrupt(), 130),
        (ZeroDivisionError("a fault of ours"), 1),
    ],
)
@pytest.mark.parametrize("output", ["out.npy", "out.csv", "out.parquet", "out.zarr", "out.nc"])
def test_a_failure_while_writing_leaves_the_earlier_output(
    dtc_command, monkeypatch, failure, code, output
):
    line = f"complete a.npy -o {output} {QUICK} --overwrite --workdir ../{Path.cwd().name}-work"
    assert dtc_command(line).code == 0
    before = everything()

    def fail(*_):
        raise failure

    monkeypatch.setattr(Grid, "read", fail)
    ran = dtc_command(line)
    assert (ran.code, ran.err.splitlines()[-1][:4]) == (code, "dtc:")
    assert everything() == before


def test_sigterm_unwinds_and_exits_143(dtc_command, monkeypatch):
    monkeypatch.setattr(arguments, "read_input", lambda _: signal.raise_signal(signal.SIGTERM))
    assert dtc_command("info a.npy").code == 143


def test_every_python_option_is_on_the_command_line():
    args = build_parser().parse_args(
        ["fit", "a", "-o", "b", "--bounds", "-1,1", "--symmetric", "from,1", "--missing", "-9"]
    )
    assert {field.name for kind in (Options, Reading) for field in fields(kind)} <= set(vars(args))
    assert arguments.fit_options(args) == Options(bounds=(-1, 1), symmetric=("from", 1))
    assert args.missing == ["-9"]


def test_help_has_an_example_per_command_and_imports_no_numerical_library():
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dtc", "--help"], capture_output=True, text=True
    )
    assert all(f"  dtc {command} " in ran.stdout for command in COMMANDS)
    assert not [name for name in ("numpy", "fsspec", "dask") if name in ran.stderr]
