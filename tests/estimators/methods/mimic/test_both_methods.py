import pickle

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import NotEstimable, fit_mimic, fit_proportional_odds
from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.schemas.analysis import get_registry


@pytest.fixture(params=[fit_mimic, fit_proportional_odds])
def method(request):
    return request.param


def assert_effects_equal(first, second, columns=None):
    for name in ("dif_effects", "group_effects"):
        left, right = (fit.tables()[name] for fit in (first, second))
        kept = columns or list(left)
        pd.testing.assert_frame_equal(left[kept], right[kept], atol=1e-7)


def test_tables_are_as_declared(method, simulate):
    tables = pickle.loads(pickle.dumps(method(*simulate(n=400)))).tables()
    declared = get_registry()[method.__name__.removeprefix("fit_")].tables
    columns = {table.name: [column.name for column in table.columns] for table in declared}
    assert {name: list(table) for name, table in tables.items()} == columns


def test_counts_and_weights_equal_expanded_rows_in_any_order(method, simulate):
    items, covariates = simulate(n=600)
    rng = np.random.default_rng(1)
    items, times = items.mask(rng.random(items.shape) < 0.1), rng.integers(0, 4, len(items))
    rows = rng.permutation(np.repeat(np.arange(len(items)), times))
    options = {"direct": [("item1", "sex"), ("item2", "age")]} if method is fit_mimic else {}
    expanded = method(items.iloc[rows], covariates.iloc[rows], **options)
    assert_effects_equal(method(items, covariates, counts=times, **options), expanded)
    weighted = method(items, covariates, survey=pd.DataFrame({"weight": times * 77.7}), **options)
    assert_effects_equal(weighted, expanded, ["covariate", "estimate"])


def test_copies_of_a_person_in_one_cluster_add_no_information(method, simulate):
    items, covariates = simulate(n=500)
    survey = pd.DataFrame({"cluster": np.arange(500)})
    options = {"direct": [("item1", "sex")]} if method is fit_mimic else {}
    once = method(items, covariates, survey=survey, **options)
    copied = method(items, covariates, counts=np.full(500, 9), survey=survey, **options)
    assert_effects_equal(copied, once, ["estimate", "se"])
    if method is fit_mimic:
        assert copied.steps["difftest"][1] == pytest.approx(once.steps["difftest"][1], rel=0.01)


def test_an_item_never_asked_of_one_group_is_not_estimable_there(method, simulate):
    items, covariates = simulate()
    fit = method(items.assign(item4=items["item4"].where(covariates["sex"] == "male")), covariates)
    assert any("DIF by sex is not estimable on item4" in note for note in fit.notes)
    assert fit.dif_effects.query("item == 'item4' and covariate == 'sex'").empty
    assert fit.dif_effects.query("material")["item"].tolist() == ["item1"]


def test_unusable_covariates_and_items_cost_nobody_their_place(method, simulate):
    items, covariates = simulate()
    site = pd.Series(np.arange(len(items)) % 300).astype(str).mask(covariates["age"] < 45)
    awkward = covariates.assign(same=1, blank=np.nan, months=covariates["age"] * 12, site=site)
    fit = method(items.assign(never=np.nan, always=0), awkward)
    assert_effects_equal(fit, method(items, covariates))
    for name in ("same", "blank", "months", "site", "never", "always"):
        assert any(name in note for note in fit.notes)


def test_a_tiny_level_is_left_out_even_as_the_reference(method, simulate):
    items, covariates = simulate()
    sex = covariates["sex"].astype(str).mask(covariates.index < 3, "diverse")
    fit = method(items, covariates.assign(sex=sex))
    assert fit.n == len(items) - 3
    assert set(fit.group_effects["reference"].dropna()) == {"female"}


def test_a_covariate_that_is_the_cluster_has_no_design_based_error(method, simulate):
    items, covariates = simulate()
    site = pd.Categorical(covariates.index % 20)
    fit = method(items, covariates.assign(site=site), survey=pd.DataFrame({"cluster": site}))
    assert "site" not in fit.group_effects["covariate"].tolist()
    assert "site is not estimable" in fit.notes[0]


def test_too_little_is_not_estimable(method, simulate):
    items, covariates = simulate(n=200)
    with pytest.raises(NotEstimable, match="fewer than 50 people"):
        method(items[:40], covariates[:40])
    with pytest.raises(NotEstimable, match="3 items"):
        method(items.iloc[:, :2], covariates)
    with pytest.raises(NotEstimable, match="no covariate"):
        method(items, covariates.iloc[:, :0])


def test_a_group_difference_in_a_skewed_trait_is_not_material_dif(method):
    rng = np.random.default_rng(2)
    group = rng.random(100_000) < 0.4
    trait = rng.gamma(2, 1, group.size) - 2.5 + group
    items = draw_pcm(trait, np.linspace(-1, 1.5, 5)[:, None] + [-1, 0, 1], rng)
    fit = method(items, pd.DataFrame({"group": group}))
    assert not fit.dif_effects["material"].any()
    assert fit.group_effects["estimate_in_sds"].min() > 0.6


def test_coles_adjusted_difference_leaves_out_the_biased_item(simulate):
    items, covariates = simulate(dif=1.5)
    effects = fit_proportional_odds(items, covariates[["sex"]]).group_effects.set_index("adjusted")
    invariant = items.drop(columns="item1").sum(axis=1)
    purified = invariant * items.sum(axis=1).mean() / invariant.mean()
    for adjusted, total in ((False, items.sum(axis=1)), (True, purified)):
        means = np.log1p(total).groupby(covariates["sex"]).mean()
        assert effects.loc[adjusted, "estimate"] == pytest.approx(means["female"] - means["male"])
