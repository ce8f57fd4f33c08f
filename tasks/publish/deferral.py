"""Defer a run whose extract differs from the last version's by only a few people."""

import math

from promdif.infra.warehouse import Run
from promdif.schemas.study import Study
from promdif.tasks.publish.sketch import build_sketch, count_changed_people
from promdif.tasks.validate.counts import ExtractCounts
from promdif.tasks.validate.extract import Tables

# The counts that one person changes by at most 1 at each occasion, and what identifies a count.
COUNT_KEYS = {
    "sample_flow": ["scale", "stratum", "stage", "occasion", "step"],
    "category_map": ["scale", "stratum", "item", "original"],
}


def check_deferral(
    study: Study, run: Run, totals: ExtractCounts, tables: Tables, previous_tables: Tables
) -> str | None:
    """Set `run.sketch`, and return the reason to defer the run; None if it may be published."""
    run.sketch = build_sketch(study, totals, run.secret)
    if run.previous_sketch is not None:
        changed_count = count_changed_people(run.previous_sketch, run.sketch)
    else:
        difference = _find_largest_difference(previous_tables, tables)
        changed_count = math.ceil(difference / len(study.occasions))
    if not 0 < changed_count < study.min_cell_size:
        return None
    return (
        f"Fewer than {study.min_cell_size} people (min_cell_size) were added, removed or changed "
        "since the last version, so a new one would describe them. It is published once more have."
    )


def _find_largest_difference(old: Tables, new: Tables) -> int:
    """For a version of the first format, which has exact counts but no sketch."""
    differences = [0]
    for name in COUNT_KEYS.keys() & old.keys():
        both = old[name].dropna(subset="n").merge(new[name].dropna(subset="n"), on=COUNT_KEYS[name])
        differences += (both.n_x - both.n_y).abs().tolist()
    return int(max(differences))
