import numpy as np
import pandas as pd
import pytest

from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.schemas.analysis import get_registry
from promdif.tasks.analyses import dimensionality, sem_response_shift
from promdif.tasks.analyses.interface import AnalysisRequest
from promdif.tasks.prepare.scale_data import PairedData, ScaleData


@pytest.mark.parametrize(
    ("runner", "n_items"),
    [(dimensionality, 2), (dimensionality, 6), (sem_response_shift, 1), (sem_response_shift, 4)],
)
def test_the_tables_are_those_declared(runner, n_items):
    rng = np.random.default_rng(0)
    trait, thresholds = rng.normal(size=600), np.tile([-1.5, -0.5, 0.5, 1.5], (n_items, 1))
    before, after = (
        draw_pcm(trait + rng.normal(change, 0.7, 600), thresholds, rng).astype("float32")
        for change in (0, 0.5)
    )
    no_covariates, counts = pd.DataFrame(index=before.index), np.full(600, 2)
    points = dict.fromkeys(before.columns, (0, 10, 20, 30, 40))
    pairs = {"1 to 2": PairedData(before, after, no_covariates, counts)}
    data = ScaleData("scale", "all", before, no_covariates, counts, points, pairs=pairs)
    analysis = get_registry()[runner.__name__.rpartition(".")[2]]
    outcome = runner.run_analysis(data, AnalysisRequest(analysis.options(), comparison="1 to 2"))
    tables = outcome.tables
    assert outcome.n_used == 1200
    assert {name: list(table) for name, table in tables.items()} == {
        table.name: [column.name for column in table.columns if column.name != "comparison"]
        for table in analysis.tables
    }
    if analysis.longitudinal:
        observed = 10 * (after - before).sum(axis=1).mean()
        assert tables["true_change"]["observed_points"].tolist() == pytest.approx([observed] * 2)
