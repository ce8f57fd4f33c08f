"""Error rates and coverage of the MIMIC and proportional-odds methods, on synthetic data.

Run all of the studies, or name some: python benchmarks/simulations/mimic.py [survey ...]
"""

import sys

import numpy as np
import pandas as pd
from scipy import special

from promdif.estimators import fit_mimic, fit_proportional_odds
from promdif.estimators.item_models.synthetic import draw_graded, draw_pcm

LOADINGS = np.linspace(1.2, 1.8, 7)
CUTS = [[-1, 0.5, 2]] * 7


def draw_graded_sample(n, rng, dif=0.0, extra_loading=0.0, sd=1.0):
    """A group that is 0.5 SD higher, with DIF on item1; and an age that is unrelated."""
    group = rng.random(n) < 0.5
    trait = 0.5 * group + rng.normal(size=n) * np.where(group, sd, 1)
    predictor = np.outer(trait, LOADINGS)
    predictor[:, 0] += group * (dif + extra_loading * trait)
    covariates = pd.DataFrame({"group": group, "age": rng.integers(40, 80, n)})
    return draw_graded(predictor, CUTS, rng), covariates


def is_planted(effects):
    """Marks the row of `dif_effects` that has the true DIF."""
    return (effects["item"] == "item1") & (effects["covariate"] == "group")


def covers_truth(row, truth):
    """Whether the interval of `row` contains the log odds ratio `truth`."""
    return row["ci_low"] < np.exp(truth) < row["ci_high"]


def simulate_strategies(rng):
    """2,000 people, 10% of answers missing, and an odds ratio of 1 or 3 on one of 14 pairs."""
    options = {
        "forward": {},
        "constrained_baseline": {},
        "free_baseline": {"anchors": ["item7"]},
        "sequential_free_baseline": {},
    }
    for odds_ratio in [1, 3] * 100:
        items, covariates = draw_graded_sample(2000, rng, np.log(odds_ratio))
        items = items.mask(rng.random(items.shape) < 0.1)
        fits = {
            name: fit_mimic(items, covariates, strategy=name, **options[name]) for name in options
        }
        fits["proportional_odds"] = fit_proportional_odds(items, covariates)
        for name, fit in fits.items():
            effects = fit.dif_effects
            planted = is_planted(effects) & (odds_ratio > 1)
            examined = (12 if name == "free_baseline" else 14) - (odds_ratio > 1)
            yield (
                (odds_ratio, name),
                {
                    "false pairs detected": effects["detected"][~planted].sum() / examined,
                    "any false material": effects["material"][~planted].any(),
                    "planted material": effects["material"][planted].any(),
                },
            )


def simulate_small_levels(rng):
    """No DIF, and levels of about 15 people: one beside a large reference, or 40 sites."""
    for case in ["one small level", "40 sites"] * 100:
        items, _ = draw_graded_sample(600, rng)
        level = np.arange(600) < 15 if case == "one small level" else rng.integers(0, 40, 600)
        for method in (fit_mimic, fit_proportional_odds):
            effects = method(items, pd.DataFrame({"level": pd.Categorical(level)})).dif_effects
            yield (case, method.__name__), {"any material": effects["material"].any()}


def simulate_non_uniform(rng):
    """2,000 people; the group's loading on item1 is higher, or its trait more varied."""
    cases = {"none": {}, "trait SD 1.5": {"sd": 1.5}, "loading + 0.8": {"extra_loading": 0.8}}
    for case in list(cases) * 100:
        fit = fit_mimic(*draw_graded_sample(2000, rng, **cases[case]), non_uniform=True)
        found = fit.dif_effects.query("form == 'non-uniform' and detected")
        planted = is_planted(found) & (case == "loading + 0.8")
        yield (case,), {"planted detected": planted.any(), "any other detected": (~planted).any()}


def draw_clustered_sample(rng, n_strata=20, size=60):
    """Two clusters in each stratum, which differ in the trait and in who belongs to the group.

    People who answer item1 high in the group are sampled at half the rate, and weighted by 2.
    """
    cluster = np.repeat(np.arange(2 * n_strata), size)
    share, level = rng.normal(size=(2, 2 * n_strata))[:, cluster]
    group = rng.random(cluster.size) < special.expit(1.5 * share)
    trait = 0.5 * group + np.sqrt(0.15) * level + np.sqrt(0.85) * rng.normal(size=cluster.size)
    predictor = np.outer(trait, LOADINGS)
    predictor[:, 0] += 0.8 * group
    items = draw_graded(predictor, CUTS, rng)
    weight = np.where(group & (items["item1"] >= 2), 2, 1)
    design = pd.DataFrame({"weight": weight, "strata": cluster // 2, "cluster": cluster % 2})
    kept = rng.random(cluster.size) < 1 / weight
    return items[kept], pd.DataFrame({"group": group})[kept], design[kept]


def simulate_survey(rng):
    """Coverage of 95% intervals. Cole's target is his own odds ratio among two million people."""
    items, group, design = draw_clustered_sample(rng, n_strata=20_000)
    target = fit_proportional_odds(items, group, survey=design).dif_effects["estimate"][0]
    for _ in range(500):
        items, group, design = draw_clustered_sample(rng)
        for name, used in {"design": design, "weights": design[["weight"]], "none": None}.items():
            fit = fit_mimic(items, group, [("item1", "group")], survey=used)
            cole = fit_proportional_odds(items, group, survey=used).dif_effects.iloc[0]
            trait = fit.group_effects.query("adjusted").iloc[0]
            critical = special.stdtrit(20 if name == "design" else np.inf, 0.975)
            yield (
                (name,),
                {
                    "direct effect": covers_truth(fit.dif_effects.iloc[0], 0.8),
                    "group effect": abs(trait["estimate"] - 0.5) < critical * trait["se"],
                    "proportional odds": covers_truth(cole, target),
                },
            )


def simulate_difftest(rng):
    """DIFFTEST's rejection rate for a true null, once the real direct effect is free."""
    for _ in range(500):
        items, group, design = draw_clustered_sample(rng)
        fit = fit_mimic(items, group, [("item1", "group"), ("item2", "group")], survey=design)
        yield ("design",), {"rejected": fit.steps["p_value"][2] < 0.05}


def simulate_registry(rng):
    """200,000 people, a group difference of 0.6 SD or 1 SD, and no DIF."""
    steps = np.linspace(-1, 1, 7)[:, None] + [-1, 0, 1]
    for model in ["graded", "partial credit", "skewed", "floor"] * 5:
        for difference in (0.6, 1.0):
            group = rng.random(200_000) < 0.5
            skewed = model in ("skewed", "floor")
            spread = (
                (rng.gamma(2, size=group.size) - 2) / np.sqrt(2)
                if skewed
                else rng.normal(size=group.size)
            )
            trait = spread + difference * group
            if model == "graded":
                items = draw_graded(np.outer(trait, LOADINGS), 1.5 * steps, rng)
            else:
                items = draw_pcm(1.5 * trait - 3 * (model == "floor"), steps, rng)
            for method in (fit_mimic, fit_proportional_odds):
                effects = method(items, pd.DataFrame({"group": group})).dif_effects
                yield (
                    (model, difference, method.__name__),
                    {
                        "largest |log OR|": np.abs(effects["size"].to_numpy(float)).max(initial=0),
                        "any material": effects["material"].any(),
                    },
                )


STUDIES = {
    "strategies": simulate_strategies,
    "small_levels": simulate_small_levels,
    "non_uniform": simulate_non_uniform,
    "survey": simulate_survey,
    "difftest": simulate_difftest,
    "registry": simulate_registry,
}

if __name__ == "__main__":
    for name in sys.argv[1:] or STUDIES:
        cases, rows = zip(*STUDIES[name](np.random.default_rng(2007)), strict=True)
        results = pd.DataFrame(rows, pd.MultiIndex.from_tuples(cases)).astype(float)
        means = results.groupby(level=list(range(len(cases[0])))).mean()
        print(name, means.round(3).to_string(), sep="\n", end="\n\n", flush=True)
