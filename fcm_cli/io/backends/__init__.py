"""Where the rows are during a fit: in memory, in a spool on disk, or on Dask workers."""
