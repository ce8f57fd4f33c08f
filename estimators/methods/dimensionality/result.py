"""The verdict on a scale, in words and in tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations, compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from promdif.estimators.inference.fit_indices import UNTESTED
from promdif.estimators.methods.dimensionality.factors import FactorModel
from promdif.estimators.methods.dimensionality.rasch import FIT_RANGE, RaschChecks
from promdif.estimators.methods.dimensionality.rules import Structure
from promdif.estimators.results import Result
from promdif.estimators.tables import build_table
from promdif.estimators.types import Floats
from promdif.estimators.wording import format_names

_LOW_CFI = 0.9
_MAX_EXTREME_SHARE = 0.15
_LOW_RELIABILITY = 0.7
_MAX_NAMED = 3


class _LoadingRow(NamedTuple):
    n_factors: int
    factor: int
    item: str
    loading: float
    se: float


class _CorrelationRow(NamedTuple):
    n_factors: int
    factor: int
    other_factor: int
    correlation: float


@dataclass(frozen=True)
class Dimensionality(Structure, Result):
    """`unidimensional` says whether the items, as they are scored, can be analysed as one trait.

    `rasch` is None where the partial credit model could not be fitted.
    """

    unidimensional: bool
    reason: str
    n: float
    correlations: Floats
    factor_models: tuple[FactorModel, ...]
    rasch: RaschChecks | None
    alpha: float
    floor_and_ceiling: tuple[float, float]
    data_notes: tuple[str, ...]
    exclusions: tuple[str, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        """What had to be done to the data or the matrix."""
        if not self.components.repair:
            return self.data_notes
        repair = (
            f"the polychoric matrix had an eigenvalue of {self.components.smallest_unrepaired:.2g}"
            f", and its repair moved correlations by up to {self.components.repair:.2g}"
        )
        return (*self.data_notes, repair)

    def headline(self) -> str:
        """The verdict with its reason and cautions."""
        if self.unreversed.any():
            return f"Not one trait as scored, so check which items are reversed: {self.reason}."
        if not self.unidimensional:
            return f"Not one trait: {self.reason}."
        cautions = "; ".join(self._list_cautions())
        return f"One trait: {self.reason}." + (f" Note {cautions}." if cautions else "")

    def _list_cautions(self) -> Iterable[str]:
        if self.components.n_retained > 1:
            yield f"{self.components.n_retained} factors by parallel analysis"
        if self.one_factor is not None and self.one_factor.cfi < _LOW_CFI:
            yield f"a poor fit of one factor (CFI {self.one_factor.cfi:.2f})"
        if self.rasch is not None:
            if misfit := format_names(compress(self.items, self.rasch.misfit), _MAX_NAMED):
                yield f"infit or outfit outside {FIT_RANGE[0]:g}–{FIT_RANGE[1]:g} in {misfit}"
            pairs = np.argwhere(self.rasch.dependent)
            named = (f"{self.items[j]} with {self.items[k]}" for j, k in pairs)
            if dependent := format_names(named, _MAX_NAMED):
                yield f"local dependence of {dependent}"
            if disordered := int(self.rasch.disordered.sum()):
                yield f"disordered thresholds in {disordered} of {len(self.items)} items"
            if round(self.rasch.residuals.reliability, 2) < _LOW_RELIABILITY:
                yield f"a reliability of {self.rasch.residuals.reliability:.2f}"
        for end, people in zip(("floor", "ceiling"), self.floor_and_ceiling, strict=True):
            if people > _MAX_EXTREME_SHARE * self.n:
                yield f"{people / self.n:.0%} at the {end}"

    def tables(self) -> dict[str, pd.DataFrame]:
        """The summary, item, pair, factor and trait tables, by warehouse name."""
        ends = np.array(self.floor_and_ceiling)
        components = self.components
        tables = {
            "dimensionality": self._build_summary(),
            "item_fit": self._build_item_fit(),
            "item_pairs": self._build_item_pairs(),
            "eigenvalues": pd.DataFrame(
                {
                    "component": np.arange(len(self.items)) + 1,
                    "eigenvalue": components.eigenvalues,
                    "chance_mean": components.chance_mean,
                    "chance_limit": components.chance_limit,
                }
            ),
            **_build_factor_tables(self.items, self.factor_models),
            "floor_ceiling": pd.DataFrame(
                {"extreme": ["floor", "ceiling"], "n": _round_counts(ends), "share": ends / self.n}
            ),
        }
        return tables | _build_trait_tables(self.rasch)

    def _build_summary(self) -> pd.DataFrame:
        rasch, bifactor = self.rasch, self.bifactor
        row = {
            "eigenvalue_ratio": self.components.ratio,
            "n_factors": self.components.n_retained,
            **_get_fit_indices(self.one_factor),
            "unidimensional": self.unidimensional,
            "reason": self.reason,
            "n": round(self.n),
            "repaired": self.components.repair > 0,
            "largest_repair": self.components.repair,
            "alpha": self.alpha,
            "reliability": rasch.residuals.reliability if rasch else np.nan,
            "trait_sd": rasch.pcm.sd if rasch else np.nan,
            "targeting": -rasch.locations.mean() if rasch else np.nan,
            "ecv": bifactor.ecv if bifactor else np.nan,
            "omega_hierarchical": bifactor.omega_hierarchical if bifactor else np.nan,
            "omega_total": bifactor.omega_total if bifactor else np.nan,
        }
        return pd.DataFrame([row]).astype({"df": "Int64"})

    def _build_item_fit(self) -> pd.DataFrame:
        rasch, bifactor = self.rasch, self.bifactor
        return pd.DataFrame(
            {
                "item": self.items,
                "infit": rasch.residuals.infit if rasch else np.nan,
                "outfit": rasch.residuals.outfit if rasch else np.nan,
                "misfit": rasch.misfit if rasch else False,
                "location": rasch.locations if rasch else np.nan,
                "disordered": rasch.disordered if rasch else False,
                "rest_correlation": self.rest_correlations,
                "probably_unreversed": self.unreversed,
                "item_cluster": bifactor.clusters + 1 if bifactor else None,
                "general_loading": bifactor.general if bifactor else np.nan,
                "specific_loading": bifactor.specific if bifactor else np.nan,
            }
        ).astype({"item_cluster": "Int64"})

    def _build_item_pairs(self) -> pd.DataFrame:
        rasch, upper = self.rasch, np.triu_indices(len(self.items), 1)
        return pd.DataFrame(combinations(self.items, 2), columns=["item", "other_item"]).assign(
            polychoric=self.correlations[upper],
            q3=rasch.residuals.q3[upper] if rasch else np.nan,
            q3_adjusted=rasch.adjusted_q3[upper] if rasch else np.nan,
            dependent=rasch.dependent[upper] if rasch else False,
        )


def _get_fit_indices(model: FactorModel | None) -> dict[str, float]:
    fit = model.fit if model else UNTESTED
    cfi, tli, srmr = (model.cfi, model.tli, model.srmr) if model else (np.nan,) * 3
    columns = fit.get_columns() | {"cfi": cfi, "tli": tli, "srmr": srmr}
    return columns if model else dict.fromkeys(columns, np.nan)


def _build_factor_tables(
    items: tuple[str, ...], models: tuple[FactorModel, ...]
) -> dict[str, pd.DataFrame]:
    fits = [
        {"n_factors": m.n_factors, **_get_fit_indices(m), "admissible": m.admissible}
        for m in models
    ]
    admissible = [model for model in models if model.admissible]
    loadings = [
        _LoadingRow(
            m.n_factors, factor + 1, items[item], loading, float(m.standard_errors[item, factor])
        )
        for m in admissible
        for (factor, item), loading in np.ndenumerate(m.loadings.T)
    ]
    correlations = [
        _CorrelationRow(m.n_factors, one + 1, other + 1, m.factor_correlations[one, other])
        for m in admissible
        for one, other in combinations(range(m.n_factors), 2)
    ]
    fit_columns = ["n_factors", *_get_fit_indices(None), "admissible"]
    return {
        "factor_models": pd.DataFrame(fits, columns=fit_columns),
        "factor_loadings": build_table(_LoadingRow, loadings),
        "factor_correlations": build_table(_CorrelationRow, correlations),
    }


def _build_trait_tables(rasch: RaschChecks | None) -> dict[str, pd.DataFrame]:
    if rasch is None:
        return {
            "pcm_thresholds": pd.DataFrame(columns=["item", "step", "estimate", "se"]),
            "trait_distribution": pd.DataFrame(columns=["trait", "n"]),
            "category_curves": pd.DataFrame(columns=["item", "category", "trait", "probability"]),
        }
    people = {"trait": rasch.residuals.bin_centres, "n": _round_counts(rasch.residuals.bin_counts)}
    return {
        "pcm_thresholds": rasch.build_threshold_table(),
        "trait_distribution": pd.DataFrame(people).query("n > 0").reset_index(drop=True),
        "category_curves": rasch.build_category_curves(),
    }


def _round_counts(people: Floats) -> list[int]:
    return [round(count) for count in people]
