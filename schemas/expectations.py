"""The Great Expectations suite that a study implies, and what a failure of each part means.

The suite sees decoded fields. An answer or a level is its position from 0, or one of the negative
codes below; a number or a date that could not be read is infinite; anything missing is null.
"""

import dataclasses
import sys
from dataclasses import dataclass
from typing import Any

from promdif.schemas.study import Study
from promdif.schemas.study.columns import ItemColumn, get_covariate_columns, list_item_columns

UNDECLARED, FRACTION, ONE_BELOW, ONE_ABOVE = -2, -3, -4, -5
UNREADABLE = float("inf")

UNDECLARED_CODE = "not a declared category or missing code"
BELOW_LOWEST = "one below the lowest declared code"
ABOVE_HIGHEST = "one above the highest declared code"
_ANSWER_REASONS: dict[float, str] = {
    FRACTION: "a fraction, which is never rounded; `fractional: missing` reads it as no answer",
    ONE_BELOW: BELOW_LOWEST,
    ONE_ABOVE: ABOVE_HIGHEST,
}
_FINITE = sys.float_info.max


@dataclass(frozen=True)
class Rule:
    """One expectation on one field. `column` is what the extract calls it."""

    check: str
    column: str
    field: str
    expectation: str
    arguments: dict[str, Any]
    reason: str
    special_reasons: dict[float, str] = dataclasses.field(default_factory=dict)


def get_answer_field(entry: ItemColumn) -> str:
    """Return the name of an item's decoded field."""
    return f"answer/{entry.scale}/{entry.occasion}/{entry.item}"


def get_covariate_field(name: str) -> str:
    """Return the name of a covariate's decoded field."""
    return f"covariate/{name}"


def get_filter_field(column: str) -> str:
    """Return the name of the decoded field of a column with bounds in `where`."""
    return f"bounded/{column}"


def get_date_field(column: str) -> str:
    """Return the name of the decoded field of a column in `repeats.date`."""
    return f"date/{column}"


def build_row_rules(study: Study) -> list[Rule]:
    """Build the rules that each row must pass."""
    return [*_build_id_rules(study), *_build_answer_rules(study), *_build_value_rules(study)]


def build_suite(study: Study) -> Any:
    """Each expectation's `meta` holds its rule's position, as results come back in any order."""
    # Slow to import, and only a process that checks rows needs it.
    import great_expectations as gx

    expectations = [
        getattr(gx.expectations, f"ExpectColumnValuesTo{rule.expectation}")(
            column=rule.field, meta={"rule": position}, **rule.arguments
        )
        for position, rule in enumerate(build_row_rules(study))
    ]
    return gx.ExpectationSuite(study.name, expectations=expectations)


def _build_id_rules(study: Study) -> list[Rule]:
    if not study.id:
        return []
    duplicate_reason = "an id that another row has too; see `repeats`, `occasion` and `redcap`"
    if study.repeats:
        duplicate_reason = "an id that another row has too, and the dates do not say which to keep"
    name = " and ".join(study.id)
    rules = [
        Rule("id present", name, "person", "NotBeNull", {}, "no id"),
        Rule("id unique", name, "questionnaire", "BeUnique", {}, duplicate_reason),
    ]
    if column := study.occasion_column:
        rules.append(Rule("occasion present", column, "occasion", "NotBeNull", {}, "no occasion"))
    if any(source.answers or source.redcap for source in study.source):
        conflict_reason = (
            "rows of one questionnaire with different values in one column; see `repeats`"
        )
        rules.append(
            Rule("rows agree", name, "conflicts", "BeInSet", _build_value_set(1), conflict_reason)
        )
    return rules


def _build_value_set(count: int) -> dict[str, Any]:
    return {"value_set": list(range(count))}


def _build_answer_rules(study: Study) -> list[Rule]:
    return [
        Rule(
            "declared categories",
            entry.column,
            get_answer_field(entry),
            "BeInSet",
            _build_value_set(len(study.scales[entry.scale].get_categories(entry.item))),
            UNDECLARED_CODE,
            _ANSWER_REASONS,
        )
        for entry in list_item_columns(study)
    ]


def _build_value_rules(study: Study) -> list[Rule]:
    rules = []
    for name, covariate in study.covariates.items():
        column, decoded = (
            " and ".join(get_covariate_columns(study, name)),
            get_covariate_field(name),
        )
        if covariate.age_from:
            rules.append(_build_range_rule(column, decoded, "date", *(covariate.range or (0, 125))))
        elif covariate.read_as_number:
            rules.append(_build_range_rule(column, decoded, "number", *(covariate.range or ())))
        elif covariate.levels:
            codes, reason = (
                _build_value_set(len(covariate.level_names)),
                "not a declared level or missing code",
            )
            rules.append(Rule("declared levels", column, decoded, "BeInSet", codes, reason))
    if study.weight:
        rules.append(_build_range_rule(study.weight, "weight", "number", 0))
    for column in study.repeats.date if study.repeats else ():
        rules.append(_build_range_rule(column, get_date_field(column), "date"))
    for column, condition in study.where.items():
        if condition.bounds:
            kind = "date" if condition.has_date_bounds else "number"
            rules.append(_build_range_rule(column, get_filter_field(column), kind))
    return rules


def _build_range_rule(
    column: str, decoded: str, kind: str, low: float = -_FINITE, high: float = _FINITE
) -> Rule:
    limits = {"min_value": low, "max_value": high}
    reason = f"below {low:g}" if high == _FINITE else f"outside the range {low:g} to {high:g}"
    unreadable = {UNREADABLE: f"not a {kind}"}
    return Rule("type and range", column, decoded, "BeBetween", limits, reason, unreadable)
