import numpy as np
import pandas as pd

from promdif.estimators.item_models.synthetic import draw_pcm
from promdif.schemas.analyses.pctree import PctreeOptions
from promdif.tasks.analyses import pctree
from promdif.tasks.analyses.interface import AnalysisRequest
from promdif.tasks.prepare.scale_data import ScaleData


def test_no_node_is_smaller_than_a_cell_that_may_be_published():
    rng, age = np.random.default_rng(0), np.arange(400.0)
    shifts = np.outer(age < 45, [2, -2, 2, -2, 0])[:, :, None]
    items = draw_pcm(rng.normal(size=400), np.array([-0.5, 0.5]) + shifts, rng)
    data = ScaleData("s", "all", items, pd.DataFrame({"age": age}), np.ones(400, int), {})

    def get_min_node_size(min_cell_size):
        outcome = pctree.run_analysis(
            data, AnalysisRequest(PctreeOptions(), min_cell_size=min_cell_size)
        )
        return outcome.tables["tree_nodes"].n.min()

    assert get_min_node_size(5) < 60 <= get_min_node_size(60) < 400
