"""Where the work runs: the plan, Dask tasks, reductions and checkpoints. No statistics."""
