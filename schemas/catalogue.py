"""Every table of the warehouse."""

import importlib
import pkgutil
import re
from functools import cache

from promdif import schemas
from promdif.schemas.analysis import get_registry, load_plugins
from promdif.schemas.errors import PromdifError
from promdif.schemas.table import Table

# The warehouse adds these to a table or to its view.
RESERVED_COLUMNS = {"run_id", "study", "version", "scale", "stratum"}


@cache
def get_catalogue() -> dict[str, Table]:
    """Return the built-in tables and those of the installed plugins, by name."""
    plugin_tables = [table for plugin in load_plugins() for table in plugin.tables]
    tables: dict[str, Table] = {}
    for table in sorted([*_list_built_in_tables(), *plugin_tables], key=lambda table: table.name):
        if tables.setdefault(table.name, table) != table:
            raise PromdifError(f"Two different tables are named {table.name}.")
    return tables


@cache
def list_plugin_tables() -> list[str]:
    """List the names of the tables that only plugins define."""
    built_in = _list_built_in_tables()
    tables = [table for table in get_catalogue().values() if table not in built_in]
    for table in tables:
        columns = {column.name for column in table.columns}
        is_lower_case = all(re.fullmatch(r"[a-z][a-z0-9_]*", n) for n in (table.name, *columns))
        if not is_lower_case or not table.by_scale or columns & RESERVED_COLUMNS:
            raise PromdifError(
                f"Plugin table {table.name!r}: expected by_scale=True, lower_case names, and no "
                f"column named {', '.join(sorted(RESERVED_COLUMNS))}."
            )
    return [table.name for table in tables]


def _list_built_in_tables() -> list[Table]:
    analyses = [analysis for analysis in get_registry().values() if analysis not in load_plugins()]
    tables = [table for analysis in analyses for table in analysis.tables]
    for module in pkgutil.iter_modules(schemas.__path__, f"{schemas.__name__}."):
        if module.name.endswith("_tables"):
            members = vars(importlib.import_module(module.name)).values()
            tables += [member for member in members if isinstance(member, Table)]
    return tables
