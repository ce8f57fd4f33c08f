"""One module for each analysis, whose `run_analysis(data, request)` calls its estimator.

`run_analysis` executes on a Dask worker. It raises NotEstimable to be recorded as skipped; any
other error is recorded as failed.
"""
