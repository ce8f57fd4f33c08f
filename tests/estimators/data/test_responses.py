import numpy as np
import pandas as pd
import pytest

from promdif.estimators import EstimationError
from promdif.estimators.data.design import build_design
from promdif.estimators.data.responses import Responses


@pytest.mark.parametrize("n_items", [2, 7, 60])
def test_collapsing_agrees_with_numpy(n_items):
    rng = np.random.default_rng(1)
    codes = rng.integers(-1, 4, (200, n_items))[rng.integers(0, 200, 1000)]
    patterns, _ = Responses.from_frame(pd.DataFrame(codes).replace(-1, np.nan)).collapse_rows()
    expected, counts = np.unique(codes, axis=0, return_counts=True)
    assert np.array_equal(patterns.codes, expected)
    assert np.array_equal(patterns.counts, counts)


@pytest.mark.parametrize("bad", [1.5, -1, np.inf, "often"])
def test_codes_must_be_whole_and_from_zero(bad):
    with pytest.raises(EstimationError, match="item q must hold whole codes"):
        Responses.from_frame(pd.DataFrame({"q": [0, bad]}))


def test_design_leaves_out_what_cannot_be_estimated():
    sex = pd.Categorical(["m", "f", "f", "m"], ["m", "f"])
    frame = pd.DataFrame({"sex": sex, "copy": [0, 1, 1, 0], "one": 1, "age": [1, 1, 3, 3]})
    design = build_design(frame, np.ones(4))
    assert [(term.level, term.unit) for term in design.terms] == [("f", 1), (None, 2)]
    assert set(design.left_out) == {"copy", "one"}
