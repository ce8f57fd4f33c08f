import numpy as np
import pandas as pd
import pytest

from promdif.schemas.analyses.mimic import MimicOptions
from promdif.schemas.analysis import Options
from promdif.tasks.analyses import findings, mimic, mnlfa
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest


def run_joint_model(data):
    return mnlfa.run_analysis(data, AnalysisRequest(Options()))


def build_tables(data, **dependencies):
    request = AnalysisRequest(Options(), dependencies=dependencies)
    return findings.run_analysis(data, request).tables


@pytest.mark.parametrize(("direct", "count"), [(None, 4), ([["item1", "sex"]], 1), ([], 0)])
def test_a_method_is_listed_only_for_the_pairs_that_it_examined(plainly_prepared, direct, count):
    (data,) = plainly_prepared.scales
    other = mimic.run_analysis(
        data, AnalysisRequest(MimicOptions(covariates=["sex"], direct=direct))
    )
    joint = run_joint_model(data)
    tables = build_tables(data, mnlfa=joint, mimic=other)
    assert (tables["findings"].methods_run == "mnlfa, mimic").sum() == count
    assert tables["verdicts"].verdict.equals(build_tables(data, mnlfa=joint)["verdicts"].verdict)


@pytest.mark.parametrize(
    ("outcome", "cause"),
    [
        (AnalysisOutcome("failed", ("Stopped.",), timed_out=True), "timed out"),
        (AnalysisOutcome("failed", ("the link did not converge",)), "the link did not converge"),
        (AnalysisOutcome("skipped", ("it needs 3 items",)), "it needs 3 items"),
    ],
)
def test_without_the_joint_model_every_verdict_names_the_cause(plainly_prepared, outcome, cause):
    (data,) = plainly_prepared.scales
    verdicts = build_tables(data, mnlfa=outcome)["verdicts"]
    assert list(verdicts.covariate) == ["sex", "bmi", "site"]
    assert set(verdicts.verdict) == {"too few data to say"}
    assert verdicts.sentence.str.contains(cause).all()


def test_score_tables_are_in_the_declared_points_although_categories_are_merged(registry):
    registry.draw_scale()
    registry.scale |= {"merge": {"item1": [0, 0, 1, 1]}, "margin": 2.5}
    (data,) = registry.prepared().scales
    tables = build_tables(data, mnlfa=run_joint_model(data))
    scores = tables["score_tables"]
    assert list(scores.raw_score) == list(range(19))
    assert list(scores.adjusted_score) == pytest.approx(range(19))
    means = registry.rows[registry.items].sum(axis=1).groupby(registry.rows.sex).mean()
    row = tables["impact"].iloc[0]
    assert (row.raw_difference, row.margin) == pytest.approx((means[2] - means[1], 2.5))


def test_a_panel_gives_the_same_result_in_any_row_order_and_partitioning(registry):
    registry.draw_scale()
    registry.rows = registry.rows.assign(id=np.arange(1200) // 2, visit=np.resize([1, 2], 1200))
    registry.rows = registry.rows.drop(index=range(1, 200, 2))
    registry.covariates = {"sex": registry.covariates["sex"]}
    keys = {"occasion": {"column": "visit", "compare": [1, 2]}}
    (data,) = registry.prepared(**keys).scales
    registry.rows = registry.rows.sample(frac=1, random_state=0)
    (shuffled,) = registry.prepared(partition_rows=300, **keys).scales
    expected, actual = (run_joint_model(one).load_result().tables() for one in (data, shuffled))
    pd.testing.assert_frame_equal(actual["impact"], expected["impact"])
    assert list(expected["dropout"].n[:2]) == [500, 100]
