"""The outside world: settings, cluster, Prefect server and warehouse."""
