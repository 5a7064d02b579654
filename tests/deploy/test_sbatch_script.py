"""deploy/slurm/dtc.sbatch, with scripts that note their arguments in place of what it starts."""

import os
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "deploy/slurm/dtc.sbatch"
ALLOCATION = {
    "SLURM_JOB_ID": "7",
    "SLURM_NTASKS": "3",
    "SLURM_CPUS_PER_TASK": "2",
    "SLURM_CPUS_ON_NODE": "6",
}
COMMAND = ["fit", 'Ann\'s "data" $(touch pwned) *.csv', "-o", "a b.zarr"]


@pytest.fixture
def submit(program):
    note = r"""printf '%s\n' "$@" >part.$$ && mv part.$$"""
    tasks = 'for n in 0 1 2; do SLURM_PROCID=$n "$@"; done'
    program("srun", f"while [[ $1 == -* ]]; do shift; done; {tasks}")
    program("dask", f"{note} $1$SLURM_PROCID.said")
    program("scontrol", f"{note} scontrol.said")
    program(
        "dtc",
        f"""{note} dtc.said
        for _ in {{1..600}}; do [[ -e worker2.said && -e scheduler.said ]] && break; sleep 0.1; done
        key=$DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY
        ls -ld "$key" "${{key%/*}}" | cut -c 1-10 >modes.said
        [[ -z $CANCEL ]] || kill -TERM $PPID
        exit $CODE""",
    )

    def run(words=COMMAND, **variables):
        environment = os.environ | ALLOCATION | {"CODE": "0"} | variables
        code = subprocess.run(["bash", SCRIPT, *words], env=environment).returncode
        assert not list(Path().glob(".dtc-run-*"))
        return code, {path.stem: path.read_text().splitlines() for path in Path().glob("*.said")}

    return run


@pytest.mark.parametrize("memory", [{"SLURM_MEM_PER_CPU": "1000"}, {"SLURM_MEM_PER_NODE": "6000"}])
def test_it_starts_a_private_cluster_that_fits_the_allocation(submit, memory):
    code, said = submit(**memory)
    assert code == 0
    assert said.keys() == {"scheduler", "worker1", "worker2", "dtc", "modes"}
    assert said["worker1"][:5] == ["worker", "--nthreads", "2", "--memory-limit", "2000MiB"]
    command, _, file, *rest = said["dtc"]
    assert [command, *rest] == ["fit", "--workers", "2", "--wait", "5m", *COMMAND[1:]]
    assert Path(file).parents[1] == Path.cwd()
    for words in said["scheduler"], said["worker1"]:
        assert words[words.index("--scheduler-file") + 1] == file
        assert words[words.index("--protocol") + 1] == "tls"
    assert sorted(said["modes"]) == ["-rw-------", "drwx------"]


@pytest.mark.parametrize(
    ("variables", "code", "requeued"),
    [
        ({"CODE": "75"}, 75, True),
        ({"CODE": "75", "SLURM_RESTART_COUNT": "3"}, 75, False),
        ({"CODE": "75", "CANCEL": "1"}, 143, False),
        ({"CODE": "2"}, 2, False),
    ],
)
def test_only_a_lost_cluster_is_requeued_and_not_for_ever(submit, variables, code, requeued):
    found, said = submit(**variables)
    assert (found, said.get("scontrol")) == (code, ["requeue", "7"] if requeued else None)


def test_it_needs_a_command_and_a_worker(submit):
    assert submit([]) == submit(SLURM_NTASKS="1") == (2, {})
