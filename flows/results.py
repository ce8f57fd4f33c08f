"""The results of the Python API, and their display in a notebook."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

MAX_DISPLAYED_ROWS = 60
STATUS_COLUMNS = ["scale", "stratum", "analysis", "comparison", "status", "headline", "reason"]


@dataclass(frozen=True, repr=False, eq=False)
class StudyResult:
    """A published version of a study.

    Attributes:
        study: The study's name.
        version: The version number, from 1.
        status: `complete`, or `partial` if an analysis was skipped or failed.
        report_path: The HTML report; None if `read_results` finds none beside the warehouse.
        summary: The text that `promdif show` prints.
    """

    study: str
    version: int
    status: str
    report_path: Path | None
    summary: str
    _tables: "Mapping[str, pd.DataFrame]"

    def tables(self) -> "dict[str, pd.DataFrame]":
        """Return every result table by name, empty ones included."""
        return {name: frame.copy(deep=False) for name, frame in self._tables.items()}

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        parts = [f"<h3>{escape(self.study)}, version {self.version}: {escape(self.status)}</h3>"]
        frames = {
            "Verdicts": self._tables["verdicts"],
            "Analyses": self._tables["analysis_status"][STATUS_COLUMNS],
        }
        for title, frame in frames.items():
            if not frame.empty:
                cells = frame.round(3).astype(object).fillna("")
                table = cells.to_html(index=False, escape=True, max_rows=MAX_DISPLAYED_ROWS)
                parts.append(f"<h4>{title}</h4>{table}")
        if self.report_path:
            parts.append(f"<p>Report: <code>{escape(str(self.report_path))}</code></p>")
        # Without these classes, Jupyter would typeset text between dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


@dataclass(frozen=True, repr=False)
class ValidationResult:
    """The row counts and warnings of an extract. Small counts are not suppressed.

    Attributes:
        summary: The text that `promdif validate` prints.
        details: The object that `promdif validate --json` prints.
    """

    summary: str
    details: dict[str, Any]

    def __repr__(self) -> str:
        return self.summary
