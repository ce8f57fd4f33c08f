import pandas as pd
import pytest

from promdif.schemas.errors import Refused
from promdif.tasks.validate.extract import ExtractRefused


@pytest.mark.parametrize("partition_rows", [1000, 70])
def test_failing_rows_are_quarantined_by_reason_with_their_numbers(registry, partition_rows):
    registry.set_cells("item1", 3, "MARKER")
    registry.set_cells("item2", 4, 1.5)
    registry.set_cells("sex", 5, 3)
    registry.set_cells("bmi", 6, 2147483647)
    registry.set_cells("bmi", 7, "MARKER")
    registry.set_cells("id", 8, "NA")
    registry.set_cells("id", [9, 190], "MARKER")
    registry.rows.loc[10, registry.items] = pd.NA
    lines = registry.rows.to_csv(index=False).splitlines(keepends=True)
    text = "".join(["A title\n\n", *lines[:2], " \n", "\n", *lines[2:]])
    (registry.directory / "faults.csv").write_text(text)
    prepared = registry.prepared(
        "faults.csv", partition_rows=partition_rows, validation={"max_quarantined": 0.05}
    )
    violation_rows = prepared.tables["quarantined_rows"].sort_values("row_number")
    assert list(violation_rows.row_number - 6) == [3, 4, 5, 6, 7, 8, 9, 190]
    words = ["category", "fraction", "level", "range 5 to 90", "a number", "no id", "too", "too"]
    assert all(word in reason for word, reason in zip(words, violation_rows.reason, strict=True))
    assert registry.get_flow(prepared) == {"read": 200, "quarantined": 8, "accepted": 192}
    answers = registry.get_flow(prepared, "answers")
    assert (answers["no answers"], sum(answers.values())) == (1, 192)
    assert prepared.scales[0].counts.sum() == 191
    assert not any("MARKER" in table.to_csv() for table in prepared.tables.values())


def test_past_one_per_cent_the_extract_is_refused(registry):
    registry.set_cells("item1", [0, 1], 7)
    assert registry.validate_rows().refusal is None
    registry.set_cells("item1", 2, 7)
    with pytest.raises(ExtractRefused, match=r"over 1% .* item1, first in row 2 of") as caught:
        registry.prepared()
    assert "failed" in set(caught.value.tables["validation_results"].outcome)


def test_fractions_are_missing_on_request_and_never_rounded(registry):
    registry.set_cells("item1", slice(0, 19), 1.5)
    registry.scale["fractional"] = "missing"
    (data,) = registry.prepared().scales
    assert data.counts[data.items.item1.isna()].sum() == 20 + registry.rows.item1[20:].isna().sum()


def test_answers_coded_from_one_are_refused_even_if_the_top_is_rare(registry):
    registry.rows[registry.items] = registry.rows[registry.items].clip(upper=2) + 1
    registry.rows.loc[0, "item1"] = 4
    assert "coded one higher" in registry.validate_rows().refusal


def test_too_few_rows_and_too_much_missing(registry):
    assert "fewer than 30" in registry.validate_rows(registry.write_csv(registry.rows[:20])).refusal
    registry.set_cells("bmi", slice(0, 150), None)
    validated = registry.validate_rows()
    assert validated.refusal is None
    assert validated.warnings == ("covariate bmi is missing for over 50% of people",)
    assert "bmi is missing" in registry.validate_rows(validation={"max_missing": 0.7}).refusal


def test_a_collapse_since_the_last_run_is_refused(registry, plainly_prepared):
    last = plainly_prepared.tables
    assert registry.validate_rows(registry.write_csv(registry.rows[:180]), last).refusal is None
    assert (
        "truncated" in registry.validate_rows(registry.write_csv(registry.rows[:120]), last).refusal
    )
    registry.set_cells("item3", slice(150, None), None)
    assert "item3 rose by over 10 points" in registry.validate_rows(previous=last).refusal


@pytest.mark.parametrize(
    ("column", "message"), [("bmi", "set `type`"), ("name", "a level for nearly every row")]
)
def test_measurements_and_names_are_not_taken_for_levels(registry, column, message):
    registry.rows["name"] = "person " + registry.rows.id
    with pytest.raises(Refused, match=message):
        registry.validate_rows(covariates={"x": {"column": column}})


def test_a_partition_or_an_extract_may_be_left_with_no_rows(registry):
    few = registry.write_csv(registry.rows[:3], "few.csv")
    assert "fewer than 30" in registry.validate_rows(few, partition_rows=1).refusal
    assert "`where`" in registry.validate_rows(where={"site": "Bern"}).refusal
    registry.rows["id"] = None
    assert "no id" in registry.validate_rows().refusal
