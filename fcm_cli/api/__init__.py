"""The Python API. The commands and the estimator are thin layers over it."""
