import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from promdif.estimators import fit_pctree
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.score_counts import ScoredRows
from promdif.estimators.methods.pctree.effect_sizes import ItemEffects, compute_item_effects

REFERENCE = Path(__file__).parents[3] / "reference"


def compute_effects(items, second):
    rows = ScoredRows.encode_responses(Responses.from_frame(items))
    return compute_item_effects(
        rows, np.asarray(second, np.int8), items.nunique().to_numpy() == 2, 0.0
    )


def test_delta_matches_mantelhaen_test():
    data = pd.read_csv(REFERENCE / "tree.csv.gz")
    expected = json.loads((REFERENCE / "tree.json").read_text())["mantel_haenszel"]
    effects = compute_effects(data[["item2", "item4", "item5"]], data["grade"] > "g2")
    assert effects.anchor.all()
    assert effects.estimate[1] == pytest.approx(2.35 * np.log(expected["odds_ratio"]))
    assert np.exp(effects.log_p[1]) / 3 == pytest.approx(expected["p"])
    # R's error is Robins, Breslow and Greenland's, which agrees with ours only in the limit.
    se = np.diff(np.log(expected["interval"]))[0] / (2 * 1.96)
    assert effects.size_se[1] == pytest.approx(se, rel=0.01)


def test_gamma_equals_a_count_of_pairs(draw_answers):
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=400)
    items = draw_answers(1.2 * side, rng)
    effects = compute_effects(items, side)
    answer = items["item1"].to_numpy()
    score = answer + items.loc[:, effects.anchor].sum(axis=1).to_numpy()
    signs = np.sign(np.subtract.outer(answer, answer)) * np.subtract.outer(side, side)
    c, d = (((signs == sign) & np.equal.outer(score, score)).sum(axis=1) for sign in (1, -1))
    big_c, big_d = c.sum() / 2, d.sum() / 2
    variance = ((2 * (big_d * c - big_c * d) / (big_c + big_d) ** 2) ** 2).sum()
    assert not effects.anchor[0]
    assert effects.estimate[0] == pytest.approx((big_c - big_d) / (big_c + big_d))
    assert effects.se[0] == pytest.approx(np.sqrt(variance))


@pytest.mark.parametrize(
    ("n_items", "missing", "steps"),
    [(4, 0.0, (-0.7, 0.7)), (4, 0.1, (0.0,)), (25, 0.2, (-0.7, 0.7))],
)
def test_only_the_planted_item_is_flagged(draw_answers, n_items, missing, steps):
    rng = np.random.default_rng(1)
    side = rng.integers(2, size=20_000)
    items = draw_answers(1.5 * side, rng, trait=-1.0 * side, n_items=n_items, steps=steps)
    effects = compute_effects(items.mask(rng.random(items.shape) < missing), side)
    assert effects.classes.tolist() == ["C"] + ["A"] * (n_items - 1)
    assert np.abs(effects.size[1:]).max() < 0.2


def test_a_difference_in_the_trait_is_never_material(draw_answers):
    rng = np.random.default_rng(2)
    ill = rng.random(50_000) < 0.2
    items = draw_answers(np.zeros(ill.size), rng, trait=1.0 * ill)
    tree = fit_pctree(items, pd.DataFrame({"ill": ill}), alpha=0.9999)
    assert np.abs(tree.nodes[0].effects.estimate).max() < 0.06
    assert not tree.material


def test_an_item_that_one_side_was_never_asked_has_no_effect(draw_answers):
    rng = np.random.default_rng(3)
    covariates = pd.DataFrame({"form": rng.choice(["long", "short"], 3000)})
    short = covariates["form"] == "short"
    items = draw_answers(-1.0 * short, rng)
    items["item5"] = items["item5"].mask(short)
    effects = fit_pctree(items, covariates).tables()["tree_effects"]
    assert effects["item"].tolist() == ["item1", "item2", "item3", "item4"]
    material = effects.query("material")[["item", "answers_higher"]]
    assert material.to_numpy().tolist() == [["item1", "form is long"]]


@pytest.mark.parametrize(
    ("binary", "estimate", "se", "p", "expected"),
    [
        (False, 0.2, 0.01, 0.001, "A"),
        (False, 0.5, 0.01, 0.06, "A"),
        (False, -0.3, 0.01, 0.001, "B"),
        (False, 0.4, 0.1, 0.001, "B"),
        (False, -0.4, 0.09, 0.001, "C"),
        (True, 0.9, 0.1, 0.001, "A"),
        (True, 1.4, 0.1, 0.001, "B"),
        (True, 1.6, 0.4, 0.001, "B"),
        (True, -1.6, 0.35, 0.001, "C"),
    ],
)
def test_classes(binary, estimate, se, p, expected):
    fields = binary, estimate, se, estimate, se, np.log(p), True
    assert ItemEffects(*(np.array([field]) for field in fields)).classes[0] == expected
