import numpy as np
import pandas as pd
import pytest

from promdif.estimators import fit_longitudinal_mnlfa, fit_mnlfa
from promdif.estimators.post_estimation.impact.rows import (
    ADJUST,
    COMPARABLE,
    NOT_COMPARABLE,
    TOO_FEW,
)


def fit_sites(items, people):
    return fit_mnlfa(items, people.provider.astype("category").to_frame("site"))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, COMPARABLE),
        ({"provider_count": 1000, "people_per_provider": 3}, TOO_FEW),
        ({"provider_count": 1000, "people_per_provider": 3, "item_sd": 0.7}, NOT_COMPARABLE),
    ],
)
def test_many_levels_are_examined(draw_providers, fields, expected):
    [verdict] = fit_sites(*draw_providers(**fields)).verdicts
    assert (verdict.verdict, verdict.is_examined, verdict.n_material) == (expected, True, 0)


def test_material_effects_and_biases_reach_the_tables(draw_providers):
    tables = fit_sites(*draw_providers(items=(1, 4), shift=2.0)).tables()
    assert tables["verdicts"].verdict.tolist() == [ADJUST]
    material = tables["item_effects"].query("material")
    assert set(zip(material.level, material.item, strict=True)) == {
        (level, item) for level in "012" for item in ("q2", "q5")
    }
    assert sorted(tables["impact"].level) == ["0", "1", "2"]


def test_a_miscoded_item_is_named_in_the_verdict(draw_providers):
    items, people = draw_providers()
    items.loc[people.provider == 7, "q4"] = 3 - items.q4
    [verdict] = fit_sites(items, people).verdicts
    assert verdict.verdict == NOT_COMPARABLE
    assert "q4 at 7 (reversed)" in verdict.sentence


def test_dif_at_follow_up_biases_the_difference_in_change(draw_providers):
    (before, people), (after, _) = draw_providers(), draw_providers(seed=2, items=(1, 4), shift=2.5)
    sites = pd.concat([people.provider] * 2, ignore_index=True).astype("category")
    fit = fit_longitudinal_mnlfa(
        pd.concat([before, after], ignore_index=True),
        sites.to_frame("site"),
        np.tile(people.index, 2),
        np.repeat([1, 2], len(people)),
    )
    changes = fit.tables()["impact"].query("kind == 'difference in change'")
    assert sorted(changes.level) == ["0", "1", "2"]
    assert (changes.verdict == ADJUST).all() and (changes.bias > 1).all()
    assert [row.verdict for row in fit.verdicts if row.covariate == "site"] == [ADJUST, ADJUST]
