import pandas as pd
import pytest

from promdif.estimators import fit_mimic, fit_proportional_odds


def select_parameters(fit, link, kind):
    return fit.parameters.query("link == @link and parameter == @kind")


@pytest.mark.parametrize("answers", ["complete", "gaps"])
def test_wlsmv_matches_lavaan(mimic_reference, answers):
    expected, direct = mimic_reference.results[answers], [("item3", "female"), ("item5", "site")]
    fit = fit_mimic(getattr(mimic_reference, answers), mimic_reference.covariates, direct)
    assert fit.steps["df"].tolist() == [model["df"] for model in expected["fits"]]
    chisq = [model["chisq"] for model in expected["fits"]]
    assert fit.steps["chisq"].tolist() == pytest.approx(chisq, rel=1e-4)
    assert fit.steps["difftest"][1:].tolist() == pytest.approx(expected["difftest"], rel=1e-3)
    kinds = ("loading", "trait effect", "direct effect")
    ours = pd.concat([select_parameters(fit, "probit", kind) for kind in kinds])
    theirs = pd.DataFrame(expected["fits"][-1]["parameters"])
    assert ours["estimate"].tolist() == pytest.approx(theirs["est"].tolist(), abs=1e-4)
    assert ours["se"].tolist() == pytest.approx(theirs["se"].tolist(), rel=1e-3)


def test_the_latent_regression_matches_mirt(mimic_reference):
    expected = mimic_reference.results["latent_regression"]
    fit = fit_mimic(mimic_reference.gaps, mimic_reference.covariates, [])
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.002)
    loadings = select_parameters(fit, "logit", "loading")["estimate"]
    assert loadings.tolist() == pytest.approx(expected["loadings"], abs=1e-3)
    per_decade = fit.group_effects.query("adjusted")["estimate"] * [1, 10, 1, 1]
    assert per_decade.tolist() == pytest.approx(expected["trait"], abs=1e-3)


def test_a_direct_effect_and_robust_errors_match_mirt(mimic_reference):
    expected = mimic_reference.results["direct_effect"]
    female = mimic_reference.covariates[["female"]]
    fit = fit_mimic(mimic_reference.gaps, female, [("item3", "female")])
    assert fit.loglik == pytest.approx(expected["loglik"], abs=0.002)
    ours = pd.concat(
        [
            fit.dif_effects,
            fit.group_effects.query("adjusted"),
            select_parameters(fit, "logit", "loading"),
        ]
    )
    estimates = [expected["estimate"], expected["trait"], *expected["loadings"]]
    assert ours["estimate"].tolist() == pytest.approx(estimates, abs=1e-3)
    errors = [expected["se"], expected["trait_se"], *expected["loading_se"]]
    assert ours["se"].tolist() == pytest.approx(errors, rel=2e-3)


def test_proportional_odds_match_polr(mimic_reference):
    fit = fit_proportional_odds(mimic_reference.complete, mimic_reference.covariates)
    by_item = fit.dif_effects.groupby("item")
    for (_, ours), expected in zip(by_item, mimic_reference.results["cole"], strict=True):
        for column in ("estimate", "se"):
            per_decade = ours[column] * [1, 10, 1, 1]
            assert per_decade.tolist() == pytest.approx(expected[column], abs=1e-5)
    assert fit.loglik == pytest.approx(sum(e["loglik"] for e in mimic_reference.results["cole"]))


def test_nhanes_matches_lavaan_and_mirt(real_data):
    data = pd.read_csv(real_data / "nhanes_phq9.csv")
    data = data[(data.filter(like="DPQ0") <= 3).all(axis=1)]
    items = data.filter(like="DPQ0")
    groups = {"female": data.RIAGENDR == 2, "old": data.RIDAGEYR >= 65, "black": data.RIDRETH1 == 4}
    assert fit_mimic(items, pd.DataFrame(groups), []).loglik == pytest.approx(-226189.5, abs=0.1)
    fit = fit_mimic(items, pd.DataFrame(groups), [("DPQ050", "female")])
    assert fit.steps.loc[0, ["chisq", "df"]].tolist() == pytest.approx([4748.1, 51], abs=0.1)
    assert fit.steps.loc[1, "difftest"] == pytest.approx(173.88, abs=0.1)
    direct = select_parameters(fit, "probit", "direct effect")[["estimate", "se"]].iloc[0]
    assert direct.tolist() == pytest.approx([0.1465, 0.0111], abs=1e-4)
    trait = select_parameters(fit, "probit", "trait effect")["estimate"]
    assert trait.tolist() == pytest.approx([0.2819, -0.2064, -0.0615], abs=1e-4)
