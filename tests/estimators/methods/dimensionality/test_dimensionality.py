import pickle

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import NotEstimable, check_dimensionality
from promdif.estimators.item_models.synthetic import draw_pcm


def draw_scale(n, n_items, seed=0, sd=1.5, steps=(-1, 0, 1)):
    rng = np.random.default_rng(seed)
    thresholds = np.linspace(-0.5, 0.5, n_items)[:, None] + steps
    return draw_pcm(rng.normal(0, sd, n), thresholds, rng)


def draw_two_traits(n, n_items):
    return pd.concat(
        [draw_scale(n, n_items, 1), draw_scale(n, n_items, 2).add_prefix("other_")], axis=1
    )


@pytest.mark.parametrize("n", [500, 100_000])
@pytest.mark.parametrize("n_items", [2, 3, 4])
def test_a_short_scale_passes_below_the_ratio_of_three(n, n_items):
    result = check_dimensionality(draw_scale(n, n_items, sd=0.7))
    assert result.components.ratio < 3
    assert result.unidimensional is True
    assert result.tables()["item_fit"]["infit"].between(0.9, 1.1).all()


@pytest.mark.parametrize("n", [500, 100_000])
@pytest.mark.parametrize("n_items", [1, 2, 4])
def test_two_traits_fail(n, n_items):
    result = check_dimensionality(draw_two_traits(n, n_items))
    assert result.unidimensional is False
    assert not result.unreversed.any()
    assert n_items == 1 or result.components.n_retained == 2


def test_three_items_fail_if_one_is_unrelated():
    result = check_dimensionality(draw_two_traits(5000, 2).iloc[:, :3])
    assert not result.unidimensional


@pytest.mark.parametrize(("n_items", "turned"), [(2, [1]), (6, [0]), (6, [3, 4, 5])])
def test_unreversed_items_are_named_and_fail_the_scale(n_items, turned):
    items = draw_scale(1000, n_items)
    items.iloc[:, turned] = 3 - items.iloc[:, turned]
    result = check_dimensionality(items)
    assert np.flatnonzero(result.unreversed).tolist() == turned
    assert not result.unidimensional
    assert "unreversed" in result.headline()


def test_only_the_planted_faults_are_flagged():
    rng = np.random.default_rng(3)
    thresholds = np.tile([-1.0, 0, 1], (10, 1))
    thresholds[4] = 0.8, -0.8, 1
    items = draw_pcm(rng.normal(0, 2, 3000), thresholds, rng)
    items["item2"] = items["item2"].mask(rng.random(3000) < 0.5, items["item1"])
    items["item10"] = items["item10"].mask(rng.random(3000) < 0.5, rng.integers(4, size=3000))
    tables = check_dimensionality(items).tables()
    assert tables["item_fit"].query("misfit")["item"].tolist() == ["item10"]
    assert "item5" in tables["item_fit"].query("disordered")["item"].tolist()
    pairs = tables["item_pairs"].query("dependent")[["item", "other_item"]]
    assert pairs.to_numpy().tolist() == [["item1", "item2"]]


def test_targeting_floor_and_the_maps():
    items = draw_scale(4000, 5, steps=(1, 2, 3))
    result = check_dimensionality(items)
    tables = result.tables()
    assert tables["dimensionality"]["targeting"].item() == pytest.approx(-2, abs=0.1)
    totals = items.sum(axis=1)
    assert tables["floor_ceiling"]["n"].tolist() == [(totals == 0).sum(), (totals == 15).sum()]
    assert "at the floor" in result.headline()
    assert tables["trait_distribution"]["n"].sum() == 4000
    curves = tables["category_curves"].groupby(["item", "trait"])["probability"].sum()
    np.testing.assert_allclose(curves, 1)


def test_a_repaired_matrix_says_so():
    blocks = [draw_scale(300, 2, seed, sd=3) for seed in range(3)]
    blocks[2]["item2"] = 3 - blocks[2]["item2"]
    names = (["a", "b"], ["b", "c"], ["a", "c"])
    items = pd.concat(
        block.set_axis(pair, axis=1) for block, pair in zip(blocks, names, strict=True)
    )
    result = check_dimensionality(items)
    summary = result.tables()["dimensionality"].iloc[0]
    assert summary["repaired"]
    # The nearest that three correlations of ±ρ with a negative product can come is ±0.5.
    assert summary["largest_repair"] == pytest.approx(
        abs(result.correlations[0, 1]) - 0.5, abs=0.05
    )
    assert "repair" in result.notes[-1]


@pytest.mark.parametrize("n", [3990, 4010])
def test_both_ways_of_drawing_give_the_chance_eigenvalues_of_real_noise(n):
    noise = [check_dimensionality(draw_scale(n, 4, seed, sd=0), draws=10) for seed in range(25)]
    observed = np.mean([result.components.eigenvalues for result in noise], axis=0)
    chance = np.mean([result.components.chance_mean for result in noise], axis=0)
    np.testing.assert_allclose(chance, observed, atol=0.008)
    assert not any(result.unidimensional for result in noise)


def test_counts_and_row_order_change_nothing():
    items = draw_scale(800, 5)
    items = items.mask(np.random.default_rng(0).random(items.shape) < 0.1)
    counted = items.value_counts(dropna=False).sample(frac=1, random_state=0)
    result = check_dimensionality(counted.index.to_frame(index=False), counts=counted.to_numpy())
    tables = pickle.loads(pickle.dumps(result)).tables()
    for name, table in check_dimensionality(items).tables().items():
        pd.testing.assert_frame_equal(tables[name], table)


def test_awkward_items_cost_only_themselves():
    items = draw_scale(2000, 6).astype(float).assign(constant=1, unasked=np.nan)
    items["item3"] = items["item3"].replace(1, 0)
    items.loc[:999, "item1"] = items.loc[1000:, "item2"] = np.nan
    result = check_dimensionality(items)
    assert result.unidimensional
    assert len(result.items) == 6
    assert len(result.notes) == 3
    assert result.tables()["pcm_thresholds"].query("item == 'item3'")["step"].tolist() == [2, 3]


def test_a_copied_item_still_gets_a_verdict():
    items = draw_scale(300, 1, steps=(0,))
    result = check_dimensionality(items.assign(copy=items["item1"]))
    assert result.unidimensional
    assert "there is no item fit" in result.notes[0]


@pytest.mark.parametrize("items", [draw_scale(500, 1), draw_scale(20, 5), draw_scale(0, 5)])
def test_too_little_is_not_estimable(items):
    with pytest.raises(NotEstimable, match="at least"):
        check_dimensionality(items)
