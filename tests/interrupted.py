"""The command, as a process that signals itself or another partway, and counts the work it did.

usage: interrupted.py STAGE STEP PID SIGNAL COMMAND...      (PID 0 is this process)
"""

import os
import signal
import sys

import dask
from brief import few_rounds

from dtc import progress
from dtc.cli import main
from dtc.execution import cluster, runner

stage, step, pid, name, *command = sys.argv[1:]
tasks_run, sent = 0, False


def counted(run):
    def counting(self, nodes, targets):
        global tasks_run
        tasks_run += len(nodes)
        return run(self, nodes, targets)

    return counting


def listen(now, done, total):
    global sent
    if now == stage and done >= int(step) and not sent:
        sent = True
        os.kill(int(pid) or os.getpid(), getattr(signal, name))


for backend in runner.Threads, cluster.Cluster:
    backend.start = counted(backend.start)
few_rounds(setattr)
dask.config.set({"dtc.strategy": "blocks", "dtc.checkpoint-seconds": 0 if stage != "never" else 45})
with progress.listening(listen):
    code = main([*command, "--quiet"])
print("tasks", tasks_run)
sys.exit(code)
