"""The Gaussian approximation of the likelihood in the DIF effects alone."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from promdif.estimators.inference.linking import UNCONSTRAINED_SD, GaussianLikelihood
from promdif.estimators.methods.mnlfa.mode import Specification, build_link_directions
from promdif.estimators.methods.mnlfa.model import Model, Sums
from promdif.estimators.solvers.newton import compute_ascent_direction
from promdif.estimators.types import Floats, Ints


@dataclass(frozen=True, repr=False)
class Approximation:
    """The likelihood around `model`, with the other free parameters integrated out.

    For effects δ, those at `other_indexes` are at their best after the step
    `other_step − regression · (δ − model.effects)`. `design_effects` is (columns − 1, kinds, 1).
    """

    model: Model
    likelihood: GaussianLikelihood
    design_effects: Floats
    other_indexes: Ints
    other_step: Floats
    regression: Floats

    def complete_parameters(self, effects: Floats) -> Floats:
        """Parameters (draws, parameters) for `effects` (draws, columns, kinds, items)."""
        flat = effects.reshape(len(effects), -1)
        parameters = np.tile(self.model.parameters, (len(flat), 1))
        changes = flat - self.model.effects.ravel()
        parameters[:, self.other_indexes] += self.other_step - changes @ self.regression.T
        parameters[:, self.model.effect_indexes.ravel()] = flat
        return parameters


def approximate_likelihood(
    model: Model, sums: Sums, specification: Specification, design_effects: Floats | None = None
) -> Approximation:
    """Expand around `model`. `design_effects` are estimated from `sums` unless they are given."""
    sds, effects = specification.build_prior_sds(model), model.effect_indexes.ravel()
    others = np.setdiff1d(np.flatnonzero(sds), effects)
    prior = sds[others] ** -2
    cross = sums.information[np.ix_(others, effects)]
    other_gradient = sums.gradient[others] - prior * model.parameters[others]
    solved = compute_ascent_direction(
        np.column_stack([other_gradient, cross]),
        sums.information[np.ix_(others, others)] + np.diag(prior),
    )
    other_step, regression = solved[:, 0], solved[:, 1:]

    # In a large sample the functional form alone would identify the link, untrustworthily.
    directions = build_link_directions(model)
    is_free = sds[effects] > 0

    def remove_link(matrix: Floats) -> Floats:
        return np.asarray(matrix - (matrix @ directions.T) @ directions) * is_free

    precision = sums.information[np.ix_(effects, effects)] - cross.T @ regression
    precision = _make_semidefinite(remove_link(remove_link(precision).T))
    gradient = remove_link(sums.gradient[effects] - cross.T @ other_step)

    if design_effects is None:
        design_effects = np.ones((*model.effects.shape[:2], 1))
        if sums.score_variance.ndim:
            influence = np.zeros((sds.size, effects.size))
            influence[effects], influence[others] = np.eye(effects.size), -regression
            covariance = np.linalg.inv(precision + np.eye(effects.size))
            influence = remove_link(influence) @ covariance
            sandwich = (influence * (sums.score_variance @ influence)).sum(axis=0)
            naive = (covariance * (precision @ covariance)).sum(axis=0)
            design_effects = _average_ratios(sandwich, naive, model.effects.shape)
    if (design_effects > 1).any():
        scales = np.broadcast_to(design_effects**-0.5, model.effects.shape).ravel()
        ridge = np.eye(effects.size) / UNCONSTRAINED_SD**2
        step = linalg.solve(precision + ridge, gradient, assume_a="pos")
        remainder = (gradient - precision @ step) * scales**2
        precision = precision * np.outer(scales, scales)
        gradient = precision @ step + remainder
    likelihood = GaussianLikelihood(precision, gradient + precision @ model.effects.ravel())
    return Approximation(model, likelihood, design_effects, others, other_step, regression)


def _average_ratios(sandwich: Floats, naive: Floats, shape: tuple[int, ...]) -> Floats:
    """One design effect (Rao and Scott 1981) for each column and kind, never below 1.

    A design has too few clusters for the whole sandwich to be inverted, but enough for these means.
    """
    is_estimated = (naive > 1e-12).reshape(shape)
    ratios = (sandwich / np.maximum(naive, 1e-12)).reshape(shape) * is_estimated
    item_counts = np.maximum(is_estimated.sum(axis=2, keepdims=True), 1)
    return np.asarray(np.maximum(ratios.sum(axis=2, keepdims=True) / item_counts, 1.0))


def _make_semidefinite(matrix: Floats) -> Floats:
    """Away from the maximum, the observed information of a small group can be indefinite."""
    matrix = (matrix + matrix.T) / 2
    if linalg.lapack.dpotrf(matrix + 1e-6 * np.eye(len(matrix)))[1] == 0:
        return matrix
    eigenvalues, eigenvectors = linalg.eigh(matrix, subset_by_value=(-np.inf, -1e-7))
    return np.asarray(matrix - 2 * (eigenvectors * eigenvalues) @ eigenvectors.T)
