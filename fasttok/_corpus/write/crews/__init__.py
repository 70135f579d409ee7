"""Who runs a job's tasks: the threads of this process, a Dask cluster, or the ranks of a launcher."""
