"""What `promdif validate` prints. Its output may end up in a log, so it describes no patient.

Inferred levels and means that describe fewer than `min_cell_size` people are hidden. The text hides
such head counts too; the JSON, which is for the extract's owner to reconcile, has them exactly.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from promdif.schemas.expectations import get_covariate_field
from promdif.schemas.study import Study
from promdif.tasks.ingest.source import ROWS_PER_FILE
from promdif.tasks.validate.checks import EXTRA_ROWS_CHECK, describe_violation
from promdif.tasks.validate.counts import AnswerCounts, RowStep
from promdif.tasks.validate.extract import ValidatedExtract

_MAX_PRINTED_VIOLATIONS = 20
_MAX_PRINTED_LEVELS = 8


def format_summary_json(study: Study, validated: ValidatedExtract) -> dict[str, Any]:
    """Build the output of `--json`."""
    totals = validated.totals

    def count_categories(occasions: Sequence[str]) -> dict[str, Any]:
        return {
            scale: {
                item: counts.tolist()
                for item, counts in totals.count_item_categories(study, scale, occasions).items()
            }
            for scale in study.scales
        }

    summary = {
        "rows_read": totals.flow[RowStep.READ],
        "rows_quarantined": totals.flow[RowStep.QUARANTINED],
        "rows_accepted": totals.flow[RowStep.ACCEPTED],
        "rows_skipped": sum(map(len, validated.layout.extra_rows)),
        "counts": count_categories(study.occasions),
        "covariates": {
            name: _summarise_covariate(study, name, totals.first) for name in study.covariates
        },
        "quarantined": [
            {
                "column": violation.column,
                "reason": violation.reason,
                "n": totals.violation_counts[violation],
                "rows": (rows % ROWS_PER_FILE).tolist(),
            }
            for violation, rows in totals.violation_rows.items()
        ],
        "warnings": validated.warnings,
        "refused": validated.refusal,
    }
    if study.occasion:
        summary["counts_by_occasion"] = {name: count_categories([name]) for name in study.occasions}
    return summary


def format_summary_text(study: Study, validated: ValidatedExtract) -> str:
    """Format the row flow, violations, covariates and warnings for a terminal."""
    totals, min_count = validated.totals, study.min_cell_size

    def format_count(count: int) -> str:
        return f"<{min_count}" if 0 < count < min_count else f"{count:,}"

    steps = [step for step in RowStep if totals.flow[step] or step == RowStep.QUARANTINED]
    lines = [f"{study.name}: rows", *(f"  {totals.flow[step]:>10,} {step}" for step in steps)]
    if validated.empty_row_count:
        lines.append(f"  {validated.empty_row_count:>10,} empty, and not read")
    lines += [f"  {check.detail}" for check in validated.checks if check.name == EXTRA_ROWS_CHECK]
    if totals.violation_rows:
        lines.append("Rows quarantined, by reason")
    for violation, count in totals.violation_counts.most_common(_MAX_PRINTED_VIOLATIONS):
        lines.append(f"  {count:>10,} {describe_violation(violation, validated.layout, totals)}")
    for scale, occasion in product(study.scales, study.occasions):
        block = totals.occasions[scale, occasion]
        name, count = f"{scale} at {occasion}" if occasion else scale, block.respondent_count
        unanswered = format_count(block.n - count)
        lines.append(f"{name}: {format_count(count)} people with answers, {unanswered} with none")
    for name in study.covariates:
        summary = _summarise_covariate(study, name, totals.first)
        parts = [f"{level} {format_count(n)}" for level, n in summary.get("levels", {}).items()]
        if len(parts) > _MAX_PRINTED_LEVELS:
            parts = [f"{len(parts)} levels"]
        if "mean" in summary:
            parts = [f"mean {summary['mean']:.4g}"]
        parts.append(f"missing {format_count(summary['missing'])}")
        lines.append(f"{name}: {'; '.join(parts)}")
    row_checks = {violation.check for violation in totals.violation_rows}
    warned = [c for c in validated.checks if c.outcome == "warning" and c.name not in row_checks]
    return "\n".join([*lines, *(f"Warning: {check.detail}" for check in warned)])


def _summarise_covariate(study: Study, name: str, people: AnswerCounts) -> dict[str, Any]:
    min_count = study.min_cell_size
    values = people.attributes[get_covariate_field(name)]
    is_known = values.notna().to_numpy()
    counts = people.counts[is_known]
    summary: dict[str, Any] = {"missing": people.n - int(counts.sum())}
    if values.dtype == "category":
        sizes = np.bincount(values.cat.codes[is_known], counts, len(values.cat.categories))
        levels: dict[str, int] = {}
        for level, size in zip(values.cat.categories, map(int, sizes), strict=True):
            is_named = study.covariates[name].level_names or size >= min_count
            label = level if is_named else "other"
            levels[label] = levels.get(label, 0) + size
        summary["levels"] = levels
    elif counts.sum() >= min_count:
        summary["mean"] = float(f"{np.average(values[is_known], weights=counts):.6g}")
    return summary
