from datetime import date

import pandas as pd
import pytest

from promdif.schemas.errors import Refused


def write_joined_sources(registry, people):
    return [
        registry.write_csv(registry.rows[["id", *registry.items]]),
        registry.write_csv(people, "b.csv"),
    ]


def test_a_join_that_multiplies_rows_is_refused(registry):
    people = pd.concat([registry.rows, registry.rows[5:6]])
    with pytest.raises(Refused, match=r"b\.csv .* in row 202, so joining it would multiply rows"):
        registry.validate_rows(write_joined_sources(registry, people))


def test_a_violation_in_a_joined_source_is_located_there(registry):
    registry.rows.loc[199, "bmi"] = 999
    violation_rows = registry.validate_rows(
        write_joined_sources(registry, registry.rows[::-1])
    ).tables["quarantined_rows"]
    assert violation_rows[["column_name", "file_name", "row_number"]].values.tolist() == [
        ["bmi", "b.csv", 2]
    ]


def test_a_row_without_a_partner_loses_only_its_covariates(registry):
    registry.covariates["sex"]["blank"] = "male"
    prepared = registry.prepared(write_joined_sources(registry, registry.rows[10:]))
    (data,) = prepared.scales
    assert (data.counts.sum(), data.counts[data.covariates.sex.isna()].sum()) == (200, 10)
    assert "not every row has its id in b.csv" in prepared.warnings


def test_lost_leading_zeros_are_named_and_can_be_ignored(registry, plainly_prepared):
    sources = write_joined_sources(registry, registry.rows.astype({"id": float}))
    with pytest.raises(Refused, match="leading zeros"):
        registry.validate_rows(sources, partition_rows=70)
    registry.assert_same(registry.prepared(sources, ignore_leading_zeros=True), plainly_prepared)


def test_ids_that_differ_in_leading_zeros_are_two_people(registry):
    registry.set_cells("id", 1, "1")
    assert registry.get_flow(registry.prepared())["accepted"] == 200


def test_the_filter_takes_values_numbers_and_dates(registry):
    rows = registry.rows
    rows["seen"] = pd.date_range("2024-01-01 09:00", periods=200).strftime("%d/%m/%Y %H:%M")
    where = {
        "site": "zürich",
        "item1": {"excluding": [3]},
        "bmi": {"min": 20},
        "seen": {"max": date(2024, 6, 30)},
    }
    expected = (rows.site == "Zürich") & (rows.item1.fillna(0) != 3) & (rows.bmi >= 20)
    flow = registry.get_flow(registry.prepared(where=where))
    assert flow["accepted"] == expected[:182].sum() == 200 - flow["left out by the filter"]


@pytest.mark.parametrize(("keep", "other"), [("first", "2024-10-01"), ("latest", "2023-10-01")])
@pytest.mark.parametrize("redcap", [False, True])
def test_one_of_repeated_questionnaires_is_kept(registry, plainly_prepared, keep, other, redcap):
    rows = pd.concat(
        [registry.rows[:50].assign(seen=other, item1=0), registry.rows.assign(seen="2024-02-01")]
    )
    if redcap:
        rows = pd.concat([rows.drop(columns=list(registry.covariates)), registry.rows.iloc[:, :4]])
    source = {"path": registry.write_csv(rows), "redcap": redcap}
    prepared = registry.prepared(source, repeats={"keep": keep, "date": "seen"})
    registry.assert_same(prepared, plainly_prepared)
    assert registry.get_flow(prepared)["a repeat that is not the one kept"] == 50


def test_two_answers_to_one_item_quarantine_the_questionnaire(registry):
    rows = registry.rows.melt(["id", *registry.covariates]).dropna()
    rows = pd.concat([rows, rows[:1].assign(value=(rows.value[:1] + 1) % 4)])
    source = {"path": registry.write_csv(rows), "answers": {"item": "variable", "value": "value"}}
    flow = registry.get_flow(registry.prepared(source))
    assert (flow["quarantined"], flow["accepted"]) == (1, 199)
    assert sum(flow.values()) == 2 * flow["read"] == 2 * len(rows)
