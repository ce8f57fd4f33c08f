import numpy as np
import pandas as pd
import pytest

from promdif.infra.warehouse import Warehouse
from promdif.schemas.errors import PromdifError
from promdif.schemas.run_tables import ANALYSIS_STATUS
from promdif.schemas.table import Estimate, Flag, Index, Label
from promdif.tasks.publish import publish_run
from promdif.tasks.publish.conform import conform_frame

STATUS = pd.DataFrame(
    {
        "scale": ["q", "q'; DROP TABLE runs; --", "ü\0"],
        "stratum": [2019, 2020, 2021],
        "analysis": pd.Categorical(["mimic", "mimic", None]),
        "comparison": np.nan,
        "status": "ok",
        "reason": [None, "", "why"],
        "seconds": np.array([0.1, np.inf, np.nan]),
        "n_used": [3.0, 3e9, np.nan],
        "n_excluded": np.nan,
        "exclusion_reasons": None,
        "headline": None,
        "options": "{}",
        "reused": [np.True_, False, None],
    }
)


def test_what_is_read_back_is_what_was_ready_to_publish(warehouse_url):
    warehouse = Warehouse.open(warehouse_url, create=True, is_exact=True)
    with warehouse.begin_run("s", "hash") as run:
        assert publish_run(run, {"analysis_status": STATUS}) == 1
    read = warehouse.read_frames(run.run_id)["analysis_status"]
    ready = conform_frame("t", STATUS, ANALYSIS_STATUS.stored_columns)
    pd.testing.assert_frame_equal(read, ready)
    assert read.n_used.tolist() == [3, 3_000_000_000, pd.NA]
    assert read.seconds.isna().tolist() == [False, True, True]
    assert read.scale.tolist() == ["q", "q'; DROP TABLE runs; --", "ü"]
    assert read.comparison.isna().all()


@pytest.mark.parametrize(
    ("column", "values"),
    [(Index, [1.5]), (Index, ["patient-17"]), (Estimate, ["patient-17"]), (Flag, [2])],
)
def test_a_value_of_the_wrong_type_is_refused_without_being_quoted(column, values):
    with pytest.raises(PromdifError, match=r"^The column t\.x is not \w+\.$"):
        conform_frame("t", pd.DataFrame({"x": values}), [column("x", "")])


def test_columns_must_be_those_declared():
    with pytest.raises(PromdifError, match=r"missing \['x'\], undeclared \['y'\]"):
        conform_frame("t", pd.DataFrame({"y": ["a"]}), [Label("x", "")])
