"""The data dictionary. Run this module to print it."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from promdif.infra.warehouse.tables import SQL_TYPES
from promdif.infra.warehouse.views import SUMMARY_VIEWS, build_views
from promdif.schemas.catalogue import get_catalogue
from promdif.schemas.person_scores import PERSON_SCORES
from promdif.schemas.table import SCALE_COLUMNS, Column, Table

INTRODUCTION = """\
# Data dictionary

Generated from the table definitions by
`python -m promdif.infra.warehouse.dictionary > docs/data-dictionary.md`. In PostgreSQL the same
text is in the tables' and columns' comments. [Dashboards](dashboards.md) describes the views.

Every table has `run_id`, which points to `runs`. The tables hold exact values, for the warehouse's
owner. A column's [declaration](disclosure.md#declarations) says what the views show of it. Tables
that are by scale also have these two columns:
"""
HEADER = "| column | type | declaration | meaning |\n|---|---|---|---|"
READER_ROWS = {
    "all": "",
    "large": " Readers see no row about a small group.",
    "none": " For the owner only.",
}


def render_data_dictionary() -> str:
    """Render every table and summary view as Markdown."""
    tables = [*get_catalogue().values(), PERSON_SCORES]
    links = ", ".join(f"[{name}](#{name})" for name in [*(t.name for t in tables), *SUMMARY_VIEWS])
    parts = [
        INTRODUCTION.rstrip(),
        _render_columns(SCALE_COLUMNS),
        links,
        "## Tables",
        *map(_render_table, tables),
    ]
    parts += [
        "## Summary views",
        *(_render_view(name, build_views()[name]) for name in SUMMARY_VIEWS),
    ]
    return "\n\n".join(parts)


def _render_table(table: Table) -> str:
    notes = (" By scale." if table.by_scale else "") + READER_ROWS[table.reader_rows]
    columns = _render_columns(table.columns)
    return f"### {table.name}\n\n{_escape_pipes(table.meaning)}{notes}\n\n{columns}"


def _render_view(name: str, query: sa.Select[Any]) -> str:
    types = {sql_type.python_type: column_type for column_type, sql_type in SQL_TYPES.items()}
    columns = [
        Column(column.name, column.comment, types[column.type.python_type])
        for column in query.selected_columns
    ]
    return f"### {name}\n\n{SUMMARY_VIEWS[name]}\n\n{_render_columns(columns)}"


def _render_columns(columns: Iterable[Column]) -> str:
    lines = [HEADER]
    for column in columns:
        declaration = "" if type(column) is Column else type(column).__name__
        meaning = _escape_pipes(column.meaning)
        lines.append(f"| `{column.name}` | {column.type} | {declaration} | {meaning} |")
    return "\n".join(lines)


def _escape_pipes(meaning: str) -> str:
    return meaning.replace("|", "\\|")


if __name__ == "__main__":
    print(render_data_dictionary())
