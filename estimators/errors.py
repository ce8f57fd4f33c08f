"""Why an estimator gave no result. Messages name items and covariates, never a person's data."""


class EstimationError(ValueError):
    """Base of every error that an estimator raises on purpose."""


class NotEstimable(EstimationError):
    """The method does not apply to these data: too few people, items or categories."""


class TooFewClusters(NotEstimable):
    """The survey design has too few degrees of freedom for design-based standard errors."""


class NotConverged(EstimationError):
    """The method applies, but no converged and admissible solution was found."""
