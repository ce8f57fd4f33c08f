import numpy as np
import pytest
from pydantic import ValidationError

from promdif.schemas.analyses.mimic import MimicOptions
from promdif.schemas.analyses.proportional_odds import ProportionalOddsOptions
from promdif.tasks.analyses import mimic, proportional_odds
from promdif.tasks.analyses.interface import AnalysisRequest


def test_items_of_other_scales_are_ignored(plainly_prepared):
    (data,) = plainly_prepared.scales
    options = MimicOptions(
        covariates=["sex"], anchors=["item4", "pain1"], direct=[["item1", "sex"], ["pain2", "sex"]]
    )
    outcome = mimic.run_analysis(data, AnalysisRequest(options))
    assert outcome.load_result().dif_effects[["item", "level"]].to_numpy().tolist() == [
        ["item1", "female"]
    ]
    assert outcome.n_used == data.counts.sum()


@pytest.mark.parametrize(
    ("runner", "options"), [(mimic, MimicOptions()), (proportional_odds, ProportionalOddsOptions())]
)
def test_the_studys_design_is_used(registry, runner, options):
    rows = np.arange(len(registry.rows))
    registry.rows = registry.rows.assign(weight=rows % 4, stratum=rows % 7, psu=rows % 3)
    (data,) = registry.prepared(weight="weight", strata="stratum", cluster="psu").scales
    assert runner.run_analysis(data, AnalysisRequest(options)).n_used == np.count_nonzero(rows % 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "free_baseline"}, "needs anchors"),
        ({"anchors": ["a"], "direct": [["a", "sex"]]}, "cannot both"),
        ({"covariates": ["age"], "direct": [["a", "sex"]]}, "must be in covariates"),
    ],
)
def test_contradictory_options_are_refused(options, message):
    with pytest.raises(ValidationError, match=message):
        MimicOptions(**options)
