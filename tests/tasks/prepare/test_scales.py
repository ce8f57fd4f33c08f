import numpy as np
import pandas as pd
import pytest

from promdif.schemas.data_tables import (
    CATEGORY_MAP,
    GROUP_SIZES,
    QUARANTINED_ROWS,
    SAMPLE_FLOW,
    VALIDATION_RESULTS,
)


def count_levels(data, name):
    return pd.Series(data.counts).groupby(data.covariates[name], observed=False).sum().to_dict()


def test_the_tables_have_their_declared_columns(plainly_prepared):
    for table in (SAMPLE_FLOW, VALIDATION_RESULTS, QUARANTINED_ROWS, CATEGORY_MAP, GROUP_SIZES):
        keys = ["scale", "stratum"] if table.by_scale else []
        assert list(plainly_prepared.tables[table.name]) == keys + [c.name for c in table.columns]


def test_merging_dropping_pinning_and_a_changed_map(registry, plainly_prepared):
    registry.rows["item1"] = np.repeat([0, 1, 2, 3], [100, 60, 39, 1])
    registry.rows["item2"] = np.repeat([0, 1], [199, 1])
    registry.scale["merge"] = {"item3": [0, 0, 1, 2]}
    prepared = registry.prepared(previous=plainly_prepared.tables)
    (data,) = prepared.scales
    assert data.items.max().to_dict() == {"item1": 2, "item3": 2, "item4": 3}
    assert data.points["item1"] == pytest.approx((0, 1, (39 * 2 + 3) / 40))
    maps = prepared.tables["category_map"].groupby("item")
    assert list(maps.get_group("item1").merged) == [0, 1, 2, 2]
    assert maps.get_group("item2").merged.isna().all()
    warnings = "\n".join(prepared.warnings)
    assert "item2 is dropped: one category" in warnings
    assert "item1 changed from [0, 1, 2, 3] to [0, 1, 2, 2]" in warnings
    assert "item4" not in warnings


def test_covariate_coding(registry):
    registry.rows = registry.rows.assign(
        born="1960-06-15",
        seen=np.repeat(["2025-06-14", "2025-06-15"], 100),
        diabetes=np.repeat(["", "TRUE", "Yes", "9"], 50),
        ward=np.repeat(["b10", "B2", "b2 ", "a", "c"], [100, 50, 44, 3, 3]),
        weight=np.repeat([-99, 70.5], [20, 180]),
    )
    covariates = {
        "age": {"age_from": ["born", "seen"], "cuts": [18, 65]},
        "diabetes": {"levels": ["no", "yes"], "blank": "no", "missing": 9, "missing_as": "unknown"},
        "ward": {"pool_below": 10},
        "site": {"reference": "Zürich"},
        "weight": {"range": [20, 300], "missing": [-99]},
    }
    (data,) = registry.prepared(covariates=covariates).scales
    assert count_levels(data, "age") == {"below 18": 0, "18 to below 65": 100, "65 and over": 100}
    assert data.covariates.age.cat.ordered
    assert count_levels(data, "diabetes") == {"no": 50, "yes": 100, "unknown": 50}
    assert list(count_levels(data, "ward").items()) == [("B2", 94), ("b10", 100), ("other", 6)]
    assert list(count_levels(data, "site")) == ["Zürich", "Genève"]
    assert (count_levels(data, "weight"), data.counts.sum()) == ({70.5: 180}, 200)


def test_by_repeats_the_study_and_skips_small_strata(registry):
    registry.rows["year"] = np.repeat(["2023", "2024.0", "2025", ""], [100, 80, 15, 5])
    registry.set_cells("id", 100, "00001")
    prepared = registry.prepared(by={"column": "year", "min_rows": 50}, partition_rows=100)
    assert {data.stratum: data.counts.sum() for data in prepared.scales} == {
        "2023": 100,
        "2024": 80,
    }
    assert prepared.skipped == [("mood", "2025", "fewer than 50 people have answers (by.min_rows)")]
    assert registry.get_flow(prepared)["in no stratum"] == 5


def test_survey_columns_and_people_stay_with_their_rows(registry, plainly_prepared):
    registry.rows["w"] = registry.rows.bmi * 100
    prepared = registry.prepared(
        weight="w", strata="site", cluster="sex", person_level={}, partition_rows=100
    )
    (data,), people = prepared.scales, prepared.people["mood", "all"]
    np.testing.assert_allclose(data.survey.weight, data.covariates.bmi * 100)
    assert list(data.survey.strata) == list(data.covariates.site)
    written = registry.rows.set_index("id").loc[people.ids, registry.items].astype(float)
    np.testing.assert_array_equal(data.items.iloc[people.rows].astype(float), written)
    assert len(people.ids) == 200 and not plainly_prepared.people


def test_occasions_as_rows_or_side_by_side_are_paired_alike(registry):
    before = registry.rows.set_index("id")
    after = before[registry.items][::-1].set_axis(before.index)[:170]
    rows = pd.concat([before.assign(time="pre"), after.assign(time="post"), after.assign(time="x")])
    rows = rows.reset_index().sample(frac=1, random_state=0)
    compare = {"compare": ["pre", "post"]}
    long = registry.prepared(
        registry.write_csv(rows), occasion={"column": "time", **compare}, partition_rows=300
    )
    registry.scale["columns"] = {"pre": "{item}", "post": "{item} after"}
    wide = before.join(after.add_suffix(" after"))
    registry.assert_same(
        registry.prepared(registry.write_csv(wide), id=None, occasion=compare), long
    )

    pair = long.scales[0].pairs["pre to post"]
    change = (after.item1 - before.item1).abs().sum()
    assert (pair.after.item1 - pair.before.item1).abs().mul(pair.counts).sum() == change
    assert (pair.counts.sum(), long.scales[0].counts.sum()) == (170, 200)
    assert pair.covariates.notna().all(axis=None)
    assert registry.get_flow(long, "pairs")["before only"] == 30
    assert registry.get_flow(long)["at an occasion that is not compared"] == 170


def test_named_pairs_share_one_merge_map(registry):
    waves = [registry.rows.assign(month=month) for month in (0, 6, 12)]
    waves[2] = waves[2][:150].assign(item1=lambda rows: rows.item1.clip(upper=2))
    occasion = {"column": "month", "compare": [[0, 6], [6, 12]]}
    (data,) = registry.prepared(registry.write_csv(pd.concat(waves)), occasion=occasion).scales
    assert {name: p.counts.sum() for name, p in data.pairs.items()} == {
        "0 to 6": 200,
        "6 to 12": 150,
    }
    assert data.items.item1.max() == data.pairs["0 to 6"].after.item1.max() == 2


def test_a_stratum_of_a_few_people_is_counted_but_not_named(registry):
    registry.set_cells("site", [0, 1], "MARKER")
    prepared = registry.prepared(by={"column": "site", "min_rows": 1})
    assert [data.stratum for data in prepared.scales] == ["Genève", "Zürich"]
    assert [skipped.stratum for skipped in prepared.skipped] == ["(too small to name)"]
    tables = prepared.tables
    assert not any("MARKER" in table.to_csv() for table in tables.values())
    extract = tables["sample_flow"].query("stage == 'extract'").set_index("step").n
    assert (extract["in a stratum too small to name"], extract["accepted"]) == (2, 198)


def test_a_stray_value_is_neither_named_as_a_level_nor_made_the_reference(registry):
    registry.set_cells("site", [0, 1], "A MARKER")
    (data,) = registry.prepared().scales
    assert list(count_levels(data, "site")) == ["Genève", "Zürich", "other"]
    assert count_levels(data, "site")["other"] == 2
