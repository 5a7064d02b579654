"""Run the paper's experiments, and write each one's results, tables and plots to a folder.

Results that are already in the folder are not computed again, so a stopped run resumes.
"""

import argparse
import sys
import time
from itertools import chain
from pathlib import Path

import dask
import pandas as pd
from dask.system import CPU_COUNT
from threadpoolctl import threadpool_limits

from dtc.errors import DtcError
from dtc.storage import write_whole

from . import brain, iq, nips, resolution, simulations, topics, transform
from .files import Files
from .modes import MODES

# Each has tasks(mode, files), whose results are lists of rows, and show(rows, folder) -> Markdown.
EXPERIMENTS = {
    module.__name__.rpartition(".")[2]: module
    for module in (simulations, resolution, transform, brain, iq, nips, topics)
}


def main(argv=None):
    parser = argparse.ArgumentParser("python -m scripts.paper", description=__doc__)
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="gets a folder named after the mode")
    add("--data", type=Path, help="a folder of the authors' files; see docs/paper.md")
    add("--mode", choices=MODES, default="quick")
    add("--replicates", type=int, help="of the simulations, in place of the mode's number")
    add("--only", choices=EXPERIMENTS, nargs="+", default=list(EXPERIMENTS))
    add("--workers", type=int, default=CPU_COUNT, help="processes (default: one for each core)")
    args = parser.parse_args(argv)
    if args.workers < 1:
        parser.error("--workers must be 1 or more")
    folder, mode, files = args.output / args.mode, MODES[args.mode], Files(args.data)
    if args.replicates is not None:
        if args.replicates < 2:
            parser.error("--replicates must be 2 or more, for a standard error")
        folder = args.output / f"{args.mode}-{args.replicates}"
        mode = mode._replace(replicates=args.replicates)
    try:
        planned = {name: EXPERIMENTS[name].tasks(mode, files) for name in args.only}
        for name, tasks in planned.items():
            if not (path := folder / f"{name}.csv").exists():
                print(f"{name}: {len(tasks)} tasks", file=sys.stderr)
                write_whole(str(path), _computed(tasks, args.workers).to_csv(index=False).encode())
            tables = EXPERIMENTS[name].show(pd.read_csv(path, keep_default_na=False), folder)
            write_whole(str(folder / f"{name}.md"), f"{tables}\n".encode())
            print(f"## {name}\n\n{tables}\n", flush=True)
    except DtcError as error:
        sys.exit(str(error))


def _computed(tasks, workers):
    lazy = [dask.delayed(_alone)(task) for task in tasks]
    scheduler = "processes" if workers > 1 else "sync"
    began = time.monotonic()
    found = dask.compute(*lazy, scheduler=scheduler, num_workers=workers, chunksize=1)
    print(f"took {time.monotonic() - began:.0f} s", file=sys.stderr)
    return pd.DataFrame(chain.from_iterable(found))


def _alone(task):
    """The replicates run side by side, so each keeps to one thread."""
    with dask.config.set(scheduler="sync"), threadpool_limits(1):
        return task()


if __name__ == "__main__":
    main()
