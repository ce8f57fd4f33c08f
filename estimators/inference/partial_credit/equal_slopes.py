"""A score test of the partial credit model's equal slopes, against one slope for each item."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.cell_counts import count_cells
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.survey import split_into_chunks
from promdif.estimators.data.weighted_rows import build_weighted_rows
from promdif.estimators.errors import EstimationError
from promdif.estimators.likelihood.partial_credit.casewise import compute_casewise_scores
from promdif.estimators.likelihood.partial_credit.marginal import MarginalLikelihood
from promdif.estimators.solvers.chi_square import ChiSquareTest
from promdif.estimators.solvers.constrained import fit_constrained
from promdif.estimators.types import Floats

_ALPHA = 0.001
# The range of the slopes over the common slope. At registry size any range is significant.
_MIN_RANGE = 0.3


class SlopeTest(NamedTuple):
    """`deviations` (items,) are the slopes over the common one, less 1, after one Newton step."""

    items: tuple[str, ...]
    test: ChiSquareTest
    deviations: Floats


def run_slope_test(responses: Responses) -> SlopeTest:
    """The information is the outer product of the scores."""
    sample = build_weighted_rows(responses)
    responses = sample.responses.select_items(sample.responses.n_categories > 1)
    likelihood = MarginalLikelihood(count_cells(responses))
    steps, item_count = likelihood.steps, len(responses.names)
    fit = fit_constrained(likelihood, np.eye(steps.size + 1), "the marginal PCM")
    products = sample.create_score_products(steps.size + item_count)
    gradient = np.zeros(steps.size + item_count)
    for rows in split_into_chunks(sample.pattern.size):
        codes = responses.codes[rows]
        common, by_slope = compute_casewise_scores(
            fit.parameters, steps, likelihood.grid, codes, np.empty((len(codes), 0))
        )
        scores = np.vstack([common[:-1], by_slope])
        gradient += scores @ responses.counts[rows]
        products.add_scores(rows, scores)
    change = np.linalg.lstsq(products.weighted, gradient)[0]
    test = ChiSquareTest(float(gradient @ change), item_count - 1)
    return SlopeTest(responses.names, test, change[steps.size :] / fit.parameters[-1])


def describe_unequal_slopes(items: pd.DataFrame, counts: ArrayLike | None) -> list[str]:
    """A note for an equal-slope method's findings, if the slopes of `items` clearly differ."""
    try:
        names, test, deviations = run_slope_test(Responses.from_frame(items, counts))
    except EstimationError as error:
        return [f"whether unequal slopes can explain these findings is unknown, because {error}"]
    if not (test.p_value < _ALPHA and np.ptp(deviations) > _MIN_RANGE):
        return []
    steepest, flattest = names[deviations.argmax()], names[deviations.argmin()]
    return [
        "unequal slopes can explain the items named here, without DIF or local dependence: this "
        f"model takes all slopes as equal, but {steepest} is steeper than {flattest} "
        "by a score test"
    ]
