"""Compiled loops over one block. They know nothing of Dask, files or options."""
