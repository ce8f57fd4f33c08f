"""Scheduling, checkpoints, retries and timeouts of the stages and analyses."""
