import numpy as np
import pandas as pd
import pytest

from promdif.schemas.analysis import Options
from promdif.schemas.errors import PromdifError
from promdif.tasks.analyses import mnlfa, providers
from promdif.tasks.analyses.interface import AnalysisRequest
from promdif.tasks.execution.plan import plan_analyses


@pytest.fixture
def hospitals(registry):
    registry.draw_scale()
    registry.covariates = {"sex": registry.covariates["sex"]}
    return registry


def run_providers(registry, **keys):
    keys = {"providers": {"column": "site", "case_mix": ["sex"], "missing": ["?"]}} | keys
    (data,) = registry.prepared(partition_rows=500, **keys).scales
    assert list(data.covariates) == ["sex"]
    options = plan_analyses(registry.load_study(**keys))["providers"]
    return providers.run_analysis(data, AnalysisRequest(options, min_cell_size=5))


def test_unknown_and_tiny_providers_reach_no_table(hospitals):
    hospitals.set_cells("site", [0, 1], "a name by mistake")
    hospitals.set_cells("site", range(2, 12), "?")
    outcome = run_providers(hospitals)
    assert outcome.n_used == 1190
    for name in ("provider_scores", "provider_items"):
        assert sorted(set(outcome.tables[name].provider)) == list("ABCD")


def test_occasions_are_paired_and_the_later_one_is_the_outcome(hospitals):
    before, items = hospitals.rows, hospitals.items
    after = before.assign(
        site=None, **before[items].sample(frac=1, random_state=0).set_index(before.index)
    )
    hospitals.rows = pd.concat([before.assign(visit=1), after.assign(visit=2)[100:]])
    outcome = run_providers(hospitals, occasion={"column": "visit", "compare": [1, 2]})
    expected = after[items].sum(axis=1)[100:].groupby(before.site).mean()
    np.testing.assert_allclose(outcome.tables["provider_scores"].raw_score, expected)
    assert outcome.n_used == 1100


def test_sites_too_small_to_name_are_still_examined(hospitals):
    hospitals.rows["site"] = [f"site{index // 3}" for index in range(len(hospitals.rows))]
    hospitals.covariates["site"] = {}
    (data,) = hospitals.prepared().scales
    assert list(data.covariates.site.cat.categories) == ["other"]
    assert not any("site" in name for name in data.unpooled_covariates["site"].cat.categories)
    fit = mnlfa.run_analysis(data, AnalysisRequest(Options())).load_result()
    assert [(row.covariate, row.is_examined) for row in fit.verdicts] == [
        ("sex", True),
        ("site", True),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"providers": {"column": "site", "case_mix": ["age"]}}, "providers.case_mix"),
        ({"providers": {"column": "id"}}, "nearly every row"),
        ({"analyses": ["providers"]}, "top-level key"),
    ],
)
def test_a_bad_providers_key_is_refused(hospitals, keys, message):
    with pytest.raises(PromdifError, match=message):
        hospitals.prepared(**keys)
