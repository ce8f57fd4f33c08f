"""The interface between a likelihood and the solvers."""

from dataclasses import dataclass
from typing import Protocol

from promdif.estimators.types import Floats


@dataclass(frozen=True)
class Evaluation:
    """The log-likelihood at `parameters` (p,), its gradient (p,) and minus its Hessian (p, p)."""

    parameters: Floats
    loglik: float
    gradient: Floats
    information: Floats


class Likelihood(Protocol):
    """A log-likelihood of fixed data."""

    def evaluate_at(self, parameters: Floats) -> Evaluation:
        """The value and exact derivatives at `parameters` (p,)."""


class QuadratureLikelihood(Likelihood, Protocol):
    """A likelihood that owns its trait grid. `start` (p,) is its default starting point."""

    start: Floats

    def refine_grid(self, parameters: Floats) -> bool:
        """Replace the grid if it is too coarse for `parameters`, and return whether it was."""
