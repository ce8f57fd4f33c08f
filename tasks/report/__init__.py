"""From a run in the warehouse to one self-contained HTML file."""

from promdif.tasks.report.write import write_report

__all__ = ["write_report"]
