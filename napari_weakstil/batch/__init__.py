"""Many slides at once, in this process or on dask.distributed."""
