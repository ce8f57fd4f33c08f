"""What data look like: the study file, instruments, expectations and warehouse tables."""
