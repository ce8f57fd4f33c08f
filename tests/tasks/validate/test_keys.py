"""Composite ids, repeated questionnaires and REDCap events."""

import numpy as np
import pandas as pd
import pytest

OCCASION = {"column": "visit", "compare": ["Baseline", "6 Months"]}


def stack_visits(rows):
    return pd.concat([rows.assign(visit=visit) for visit in OCCASION["compare"]])


@pytest.mark.parametrize(("column", "is_covariate"), [("Hospital", False), ("region", True)])
def test_ids_within_sites_are_refused_with_the_composite_id(registry, column, is_covariate):
    rows = registry.rows.drop(columns="site").assign(id=np.arange(200) // 4)
    source = registry.write_csv(stack_visits(rows.assign(**{column: np.resize(list("ABCD"), 200)})))
    keys = {"occasion": OCCASION, "covariates": ["sex", column][: 1 + is_covariate]}
    assert f"`id: [{column}, id]`" in registry.validate_rows(source, **keys).refusal
    prepared = registry.prepared(source, partition_rows=150, id=[column, "id"], **keys)
    assert prepared.scales[0].pairs["Baseline to 6 Months"].counts.sum() == 200


def test_sources_join_on_a_composite_id(registry, plainly_prepared):
    rows = registry.rows.assign(id=registry.rows.groupby("site").cumcount())
    people = rows[["site", "id", "sex", "bmi"]].assign(id=rows["id"].map("{:03d}".format))
    sources = [registry.write_csv(rows[["site", "id", *registry.items]])]
    sources.append(registry.write_csv(people[::-1], "people.csv"))
    prepared = registry.prepared(sources, None, 70, id=["site", "id"], ignore_leading_zeros=True)
    registry.assert_same(prepared, plainly_prepared)


def test_repeats_that_drop_other_sites_give_a_warning(registry):
    registry.rows["id"] = registry.rows.groupby("site").cumcount()
    registry.rows["seen"] = pd.date_range("2024-01-01", periods=200)
    (warning,) = registry.validate_rows(repeats={"keep": "first", "date": "seen"}).warnings
    assert "`id: [site, id]`" in warning


@pytest.mark.parametrize("layout", ["plain", "redcap", "answers", "two dates"])
@pytest.mark.parametrize(("keep", "other"), [("first", "2024-06-01"), ("latest", "2023-06-01")])
def test_repeats_apply_to_each_instrument(registry, layout, keep, other):
    names = dict(zip(registry.items, ["s1", "s2", "s3", "s4"], strict=True))
    mood = registry.rows.assign(seen="2024-02-02")
    sleep = registry.rows[["id", *names]].rename(columns=names)
    sleep["seen"] = np.resize(["2024-02-01", "2024-02-02", "2024-02-03"], 200)
    rows = pd.concat(
        [mood[:50].assign(seen=other, item1=0), sleep[:30].assign(seen=other, s1=0), mood, sleep]
    )
    source, date = {"redcap": layout in ("redcap", "two dates")}, "seen"
    if layout == "answers":
        rows = rows.astype(object).melt(["id", "seen"]).dropna()
        source["answers"] = {"item": "variable", "value": "value"}
    if layout == "two dates":
        is_sleep, date = rows["sex"].isna(), ["seen", "slept"]
        rows = rows.assign(slept=rows["seen"].where(is_sleep), seen=rows["seen"].mask(is_sleep))
    summary = registry.summarise_rows(
        source | {"path": registry.write_csv(rows.sample(frac=1, random_state=0))},
        scales={"mood": registry.scale, "sleep": registry.scale | {"items": list(names.values())}},
        repeats={"keep": keep, "date": date},
    )
    expected = list(registry.count_answers().values())
    assert [list(counts.values()) for counts in summary["counts"].values()] == [expected] * 2
    assert (summary["rows_accepted"], summary["covariates"]["sex"]["missing"]) == (200, 0)


def test_violation_in_a_merged_repeat_has_its_own_row_number(registry):
    mood, sleep = registry.rows.assign(seen="2024-01-01"), registry.rows[["id"]].assign(s1=1)
    sleep.loc[3, "s1"] = 7
    summary = registry.summarise_rows(
        registry.write_csv(pd.concat([mood, sleep.assign(seen="2024-01-02")])),
        scales={"mood": registry.scale, "sleep": {"items": ["s1"], "categories": [0, 1]}},
        repeats={"keep": "first", "date": "seen"},
    )
    assert [(entry["column"], entry["rows"]) for entry in summary["quarantined"]] == [("s1", [205])]


def test_repeats_with_one_date_are_quarantined(registry):
    source = registry.write_csv(
        pd.concat([registry.rows, registry.rows[:1]]).assign(seen="2024-01-01")
    )
    summary = registry.summarise_rows(source, repeats={"keep": "first", "date": "seen"})
    assert (summary["rows_quarantined"], summary["rows_accepted"]) == (2, 199)


@pytest.mark.parametrize("repeats", [{}, {"date": "seen"}])
@pytest.mark.parametrize("column", ["redcap_repeat_instance", "Repeat Instance"])
def test_redcap_instances_order_repeats(registry, plainly_prepared, repeats, column):
    rows = pd.concat([registry.rows[:50].assign(item1=0, n=9), registry.rows.assign(n=10)])
    path = registry.write_csv(rows.rename(columns={"n": column}).assign(seen="2024-01-01"))
    prepared = registry.prepared(
        {"path": path, "redcap": True}, repeats={"keep": "latest"} | repeats
    )
    registry.assert_same(prepared, plainly_prepared)


@pytest.mark.parametrize("is_labelled", [False, True])
def test_redcap_events_are_compared_over_arms_or_within_one(registry, is_labelled):
    rows = stack_visits(registry.rows.assign(arm=np.repeat([1, 2], [120, 80])))
    events = [
        f"{visit} (Arm {arm}: Drug (new))"
        if is_labelled
        else f"{visit.lower().replace(' ', '_')}_arm_{arm}"
        for visit, arm in zip(rows.pop("visit"), rows.pop("arm"), strict=True)
    ]
    source = {"path": registry.write_csv(rows.assign(redcap_event_name=events)), "redcap": True}
    occasion = OCCASION | {"column": "redcap_event_name"}
    summary = registry.summarise_rows(source, occasion=occasion, covariates=["redcap_arm"])
    assert summary["counts_by_occasion"]["6 Months"]["mood"] == registry.count_answers()
    assert summary["covariates"]["redcap_arm"]["levels"] == {"1": 120, "2": 80}
    occasion["compare"] = ["baseline_arm_2", "6_months_arm_2"]
    assert registry.summarise_rows(source, occasion=occasion)["rows_accepted"] == 160
