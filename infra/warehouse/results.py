"""Published rows grouped by scale and stratum. No pandas, so that commands start fast."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any, TypeAlias

Records: TypeAlias = Mapping[str, Sequence[Mapping[str, Any]]]
# A table's row, with its columns as attributes. A hidden count is None.
Row: TypeAlias = SimpleNamespace

NO_STRATA = "all"
WHOLE_STUDY = ("", "")


@dataclass(frozen=True)
class ScaleResults:
    """One scale in one stratum; both are empty for the run as a whole."""

    scale: str
    stratum: str
    tables: dict[str, list[Row]] = field(default_factory=dict, compare=False, repr=False)

    @property
    def title(self) -> str:
        return self.scale if self.stratum in ("", NO_STRATA) else f"{self.scale}, {self.stratum}"

    @cached_property
    def items(self) -> list[str]:
        """Those that were analysed, in the questionnaire's order."""
        kept = (row.item for row in self.get_rows("category_map") if row.merged is not None)
        return list(dict.fromkeys(kept))

    def get_rows(self, table: str, **filters: object) -> list[Row]:
        """Return the rows of `table` whose columns equal `filters`."""
        rows = self.tables.get(table, [])
        for name, value in filters.items():
            rows = [row for row in rows if getattr(row, name) == value]
        return rows

    def select_tables(self, names: Iterable[str]) -> "ScaleResults":
        """Return a copy with only the tables `names`."""
        return ScaleResults(self.scale, self.stratum, {name: self.get_rows(name) for name in names})


def split_by_scale(records: Records) -> dict[tuple[str, str], ScaleResults]:
    """Group rows by (scale, stratum): WHOLE_STUDY first, then in order of first appearance."""
    scales = {WHOLE_STUDY: ScaleResults(*WHOLE_STUDY)}
    for name, rows in records.items():
        for row in rows:
            key = row.get("scale") or "", row.get("stratum") or ""
            if key not in scales:
                scales[key] = ScaleResults(*key)
            scales[key].tables.setdefault(name, []).append(Row(**row))
    return scales


def group_rows(rows: Iterable[Row], *columns: str) -> Mapping[Any, list[Row]]:
    """By the value of one column, or the tuple of several, in order of first appearance."""
    groups = defaultdict(list)
    for row in rows:
        key = tuple(getattr(row, name) for name in columns)
        groups[key if len(key) > 1 else key[0]].append(row)
    return dict(groups)
