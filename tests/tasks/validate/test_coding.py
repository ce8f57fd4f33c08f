import numpy as np
import pandas as pd
import pytest

from promdif.tasks.validate import coding


@pytest.fixture
def registry(registry):
    registry.draw_scale()
    return registry


def test_non_answer_is_refused_with_its_key_and_can_be_fixed_or_overridden(registry):
    registry.rows.loc[::7, "item2"] = registry.rows.loc[3::11, "item5"] = 4
    registry.scale["categories"] = [0, 1, 2, 3, 4]
    refusal = registry.validate_rows().refusal
    assert "category 4 of scale mood" in refusal and "`scales.mood.missing`" in refusal
    overridden = registry.validate_rows(assume_coding=["mood"])
    assert overridden.refusal is None and "category 4" in overridden.warnings[0]
    registry.scale |= {"categories": [0, 1, 2, 3], "missing": [4]}
    assert registry.validate_rows().warnings == ()


def test_code_may_be_missing_for_one_item_and_an_answer_for_others(registry):
    registry.rows["item2"] = registry.rows["item2"].clip(upper=2)
    registry.rows.loc[::4, "item2"] = 3
    assert "category 3 of item2" in registry.validate_rows().warnings[0]
    expected = registry.count_answers()
    expected["item2"].pop()
    registry.scale |= {"categories": {"default": [0, 1, 2, 3], "item2": [0, 1, 2]}, "missing": 3}
    summary = registry.summarise_rows()
    assert (summary["counts"]["mood"], summary["refused"]) == (expected, None)


def test_reversed_items_are_refused_in_both_directions(registry):
    registry.rows["item2"] = 3 - registry.rows["item2"]
    registry.scale["reversed"] = ["item5"]
    first, second = registry.validate_rows().refusal.split("Also")
    assert "item2" in first and "add it to `scales.mood.reversed`" in first
    assert "item5" in second and "remove it from `scales.mood.reversed`" in second


def test_categories_out_of_order_are_refused_with_the_right_order(registry):
    registry.scale["categories"] = [0, 2, 1, 3]
    assert "[0, 1, 2, 3] for `scales.mood.categories`" in registry.validate_rows().refusal


def test_copied_item_is_a_warning(registry):
    registry.rows["item6"] = registry.rows["item1"]
    validated = registry.validate_rows()
    assert validated.refusal is None and "item1 and item6" in validated.warnings[0]


@pytest.mark.parametrize("share", [0.1, 0.5, 0.85])
@pytest.mark.parametrize("keys", [{}, {"by": "site", "covariates": {}}])
def test_item_reversed_at_one_site_is_a_warning_however_large_the_site(registry, share, keys):
    rows = registry.rows
    rows["site"] = np.where(rows["id"] < share * len(rows), "north", "south")
    rows["item4"] = rows["item4"].where(rows["site"] == "south", 3 - rows["item4"])
    validated = registry.validate_rows(**keys)
    assert validated.refusal is None
    assert [(f.items, f.column, f.site) for f in validated.coding_findings] == [
        (("item4",), "site", "north")
    ]
    assert validated.warnings[0].startswith("at site north only, item4 runs against")


@pytest.mark.parametrize("items", [["item3"], None])
def test_other_miscoding_at_one_site_is_a_warning(registry, items):
    at_site, items = registry.rows["site"] == "C", items or registry.items
    registry.rows.loc[at_site, items] = np.array([0, 3, 1, 2])[registry.rows.loc[at_site, items]]
    validated = registry.validate_rows()
    assert validated.refusal is None
    assert [(f.items, f.site) for f in validated.coding_findings] == [(tuple(items), "C")]


def test_item_reversed_at_one_occasion_is_a_warning(registry):
    later = registry.rows.assign(time=2, item1=3 - registry.rows["item1"])
    source = registry.write_csv(pd.concat([registry.rows.assign(time=1), later]))
    validated = registry.validate_rows(source, occasion={"column": "time", "compare": [1, 2]})
    assert validated.refusal is None and "at occasion 2 only, item1" in validated.warnings[0]


def test_sample_depends_on_neither_row_order_nor_partitions(registry, monkeypatch):
    samples = []
    diagnose = coding.diagnose_coding

    def record_sample(answers, counts, *arguments):
        samples.append(np.repeat(answers, counts, axis=0))
        return diagnose(answers, counts, *arguments)

    monkeypatch.setattr(coding, "diagnose_coding", record_sample)
    monkeypatch.setattr(coding, "_OVERALL_SAMPLE", 300)
    registry.validate_rows(covariates={})
    registry.validate_rows(registry.write_csv(registry.rows[::-1]), None, 400, covariates={})
    assert len(samples[0]) == 300
    np.testing.assert_array_equal(*samples)
