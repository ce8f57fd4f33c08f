"""The design-based variance of the marginal partial credit model's summed scores."""

from promdif.estimators.data.survey import split_into_chunks
from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.likelihood.partial_credit.casewise import compute_casewise_scores
from promdif.estimators.likelihood.partial_credit.marginal import MarginalLikelihood
from promdif.estimators.solvers.constrained import ScoreVariance
from promdif.estimators.types import Floats


def compute_score_variance(
    likelihood: MarginalLikelihood, parameters: Floats, sample: WeightedRows
) -> ScoreVariance:
    """At the full `parameters`; `sample` holds the rows that `likelihood` has as counts."""
    products = sample.create_score_products(parameters.size)
    for rows in split_into_chunks(sample.pattern.size):
        codes, matrix = sample.responses.codes[rows], sample.design.matrix[sample.pattern[rows]]
        scores, _ = compute_casewise_scores(
            parameters, likelihood.steps, likelihood.grid, codes, matrix
        )
        products.add_scores(rows, scores)
    return ScoreVariance(products.compute_variance(), sample.df)
