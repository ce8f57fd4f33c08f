"""The equal-slope DIF methods under a survey design, with the design and without it.

    python benchmarks/simulations/survey.py [replicates]

The data are synthetic: 2,000 people, six partial credit items, and a group difference of 0.4.
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators import fit_pctree, pcm_lasso, rosali_dif
from promdif.estimators.item_models.synthetic import draw_pcm

DESIGNS = ("weights", "clustered trait", "clustered trait and items")
ROW_COUNT, SITE_COUNT, DIFFERENCE = 2000, 40, 0.4
THRESHOLDS = np.linspace(-0.6, 0.6, 6)[:, None] + (-1, 0, 1)


def draw_sample(
    design: str, dif: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Items, covariates and survey. The first item is easier by `dif` logits in group 1."""
    row_count = ROW_COUNT * 5 // 3 if design == "weights" else ROW_COUNT
    site = rng.integers(SITE_COUNT, size=row_count)
    group = site % 2
    trait = DIFFERENCE * group + rng.normal(size=row_count)
    easiness = dif * np.outer(group, np.eye(6)[0])
    kept = np.ones(row_count, dtype=bool)
    if design == "weights":
        probability = np.where(group, 0.2 + 0.8 * special.expit(2 * trait), 0.6)
        kept, survey = rng.random(row_count) < probability, {"weight": 1 / probability}
    else:
        trait, survey = trait + 0.4 * rng.normal(size=SITE_COUNT)[site], {"cluster": site}
    if design == "clustered trait and items":
        easiness += 0.2 * rng.normal(size=(SITE_COUNT, 6))[site]
    items = draw_pcm(trait, THRESHOLDS - easiness[:, :, None], rng)
    return items[kept], pd.DataFrame({"group": group})[kept], pd.DataFrame(survey)[kept]


def summarise_fit(tables: dict[str, pd.DataFrame], dif: float) -> dict[str, float]:
    """What was detected, and whether the intervals cover the truth."""
    effects, group = tables["dif_effects"], tables["group_effects"].query("adjusted").iloc[0]
    planted = effects["item"].eq("item1") & bool(dif)
    odds = np.exp(dif * planted)
    return {
        "false detection": effects["detected"][~planted].any(),
        "power": effects["detected"][planted].any() if dif else np.nan,
        "DIF covered": ((effects["ci_low"] < odds) & (odds < effects["ci_high"])).mean(),
        "difference covered": abs(group["estimate"] - DIFFERENCE) < 1.96 * group["se"],
    }


def run_replicate(design: str, dif: float, rng: np.random.Generator) -> pd.DataFrame:
    """The outcomes of one synthetic sample, with a row for each method."""
    items, covariates, survey = draw_sample(design, dif, rng)
    rows = {}
    for label, used in ("with", survey), ("without", None):
        rosali = rosali_dif(items, covariates, survey=used).tables()
        rejects = rosali["rosali_tests"]["significant"].iloc[0]
        rows[f"ROSALI {label}"] = summarise_fit(rosali, dif) | {"overall test": rejects}
        lasso = pcm_lasso(items, covariates, "homogeneous", n_penalties=15, survey=used)
        rows[f"lasso {label}"] = summarise_fit(lasso.tables(), dif)
    tree = fit_pctree(items, covariates)
    rows["tree without"] = {"overall test": tree.nodes[0].split is not None}
    return pd.DataFrame(rows).T.astype(float)


def print_results(replicates: int) -> None:
    """Print the mean outcomes of every design, without and with DIF."""
    for index, design in enumerate(DESIGNS):
        for dif in 0.0, 0.5:
            rng = np.random.default_rng(index)
            results = pd.concat(run_replicate(design, dif, rng) for _ in range(replicates))
            means = results.groupby(level=0).mean().round(3)
            print(f"\n{design}, DIF of {dif}\n{means.to_string()}", flush=True)


if __name__ == "__main__":
    print_results(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
