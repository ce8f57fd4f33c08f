import numpy as np
import pandas as pd
import pytest

from promdif.estimators.data.occasions import encode_occasions


@pytest.mark.parametrize(
    ("before_labels", "after_labels", "expected"),
    [("abc", "cab", [1, 2, 0]), ("abc", "cax", [0, 1, 2]), ("aab", "baa", [0, 1, 2])],
)
def test_rows_pair_by_label_only_if_the_unique_labels_match(before_labels, after_labels, expected):
    before = pd.DataFrame({"q": [0, 0, 0]}, list(before_labels))
    after = pd.DataFrame({"q": [0, 1, 2]}, list(after_labels))
    occasions = encode_occasions(before, after, pd.Series([1, 2, 3], before.index))
    assert np.array_equal(occasions.after.codes[:, 0], expected)
    assert np.array_equal(occasions.after.counts, [1, 2, 3])
