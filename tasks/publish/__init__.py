"""From frames to a version in the warehouse."""

from promdif.tasks.publish.results import build_records, publish_run

__all__ = ["build_records", "publish_run"]
