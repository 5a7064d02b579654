import dask
import numpy as np
import pytest

from dtc import InputError
from dtc.cli import main
from dtc.cli.cluster.request import seconds


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--workers 0", "--workers must be 1 or more"),
        ("--workers 1 --threads 0", "--threads must be 1 or more"),
        ("--memory-limit 1GiB", "that --workers starts"),
        ("--workers 2 --memory-limit lots", "a size like"),
        ("--workers 2 --memory-limit 4", "a size like"),
        ("--workers 2 --queue short", "--queue applies to --cluster slurm"),
        ("--scheduler 127.0.0.1:1 --threads 2", "running cluster"),
        ("--scheduler= --workers 2", "--scheduler is empty"),
        ("--scheduler tcp://127.0.0.1:port", "not an address"),
        ("--cluster slurm --walltime 30", "--walltime needs a time"),
        ("--cluster slurm --walltime 1:30", "--walltime needs a time"),
        ("--cluster slurm --wait 0s", "--wait needs a time"),
        ("--cluster slurm --dry-run", "needs --memory-limit"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(connected, words, message):
    with pytest.raises(InputError, match=message), connected(*words.split()):
        pass


def test_the_address_in_the_environment_is_named_when_it_gets_in_the_way(connected):
    with (
        dask.config.set({"scheduler-address": "tcp://127.0.0.1:1"}),
        pytest.raises(InputError, match=r"DASK_SCHEDULER_ADDRESS.*--cluster local"),
        connected("--workers=2", "--memory-limit=1GiB"),
    ):
        pass


@pytest.mark.parametrize(
    ("text", "expected"), [("90s", 90), ("1.5h", 5400), ("02:03:04", 7384), ("1-01:00:00", 90000)]
)
def test_times(text, expected):
    assert seconds(text, "--wait") == expected


@pytest.mark.parametrize("where", ["--cluster=local", "--cluster=slurm"])
def test_a_dry_run_plans_for_workers_without_starting_them(where, capsys, awkward_folder):
    np.save("in.npy", np.ones((4, 5, 6)))
    size = ["--workers=300", "--threads=2", "--memory-limit=64GiB"]
    assert main(["fit", "in.npy", "-o", "m.zarr", "--dry-run", where, *size]) == 0
    plan = capsys.readouterr().out
    assert "600 threads" in plan
    assert "64.00 GiB" in plan
    assert [path.name for path in awkward_folder.iterdir()] == ["in.npy"]
