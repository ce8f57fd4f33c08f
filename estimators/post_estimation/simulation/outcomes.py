"""What each DIF method concludes from one sample, in a form that they all share."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from promdif import estimators
from promdif.estimators.errors import EstimationError
from promdif.estimators.inference.dif_effects import DifEffect, GroupEffect, is_material
from promdif.estimators.inference.partial_credit.effects import HOMOGENEOUS, NON_HOMOGENEOUS
from promdif.estimators.methods.pcm_lasso.fit import pcm_lasso
from promdif.estimators.methods.rosali_dif.fit import rosali_dif
from promdif.estimators.results import Result

_BY_TABLES = {"mimic": "fit_mimic", "proportional_odds": "fit_proportional_odds"}
_DIRECTIONS: dict[str, Literal["forward", "backward"]] = {
    "rosali_forward": "forward",
    "rosali_backward": "backward",
}
METHODS = (*_DIRECTIONS, "pcm_lasso", *_BY_TABLES)


@dataclass(frozen=True)
class MethodOutcome:
    """`forms` has each detected (item, covariate). `overall` is the likelihood-ratio test of DIF.

    `groups` has each (covariate, level)'s adjusted effect and standard error, in trait SDs.
    """

    forms: dict[tuple[str, str], str]
    material: set[tuple[str, str]]
    groups: dict[tuple[str, str | None], tuple[float, float]]
    overall: bool | None = None


def run_methods(
    items: pd.DataFrame, covariates: pd.DataFrame, methods: Sequence[str]
) -> dict[str, MethodOutcome]:
    """Each method with its defaults. One that gives no result is absent."""
    found = {}
    if directions := [_DIRECTIONS[method] for method in methods if method in _DIRECTIONS]:
        with suppress(EstimationError):
            rosali = rosali_dif(items, covariates, "both" if directions[1:] else directions[0])
            for entry in rosali.selections:
                overall = entry.decisions[0].significant
                found[entry.method] = _summarise_effects(
                    entry.dif, entry.groups, rosali.n_examined, overall
                )
    if "pcm_lasso" in methods:
        with suppress(EstimationError):
            lasso = pcm_lasso(items, covariates)
            found["pcm_lasso"] = _summarise_effects(
                lasso.dif, lasso.groups, lasso.n_examined, lasso.overall
            )
    for method in _BY_TABLES.keys() & methods:
        with suppress(EstimationError):
            found[method] = _summarise_tables(
                getattr(estimators, _BY_TABLES[method])(items, covariates)
            )
    return found


def _summarise_effects(
    dif: Iterable[DifEffect],
    groups: Iterable[GroupEffect],
    n_examined: int,
    overall: bool,
) -> MethodOutcome:
    """Building tables would take as long as ROSALI's fits do."""
    detected = [((entry.item, entry.term.covariate), entry) for entry in dif if entry.detected]
    material = {
        pair for pair, entry in detected if is_material(entry.size, entry.size_se, n_examined)
    }
    in_sds = {
        (entry.term.covariate, entry.term.level): (
            entry.estimate / entry.term.unit / entry.trait_sd,
            entry.se / entry.term.unit / entry.trait_sd,
        )
        for entry in groups
        if entry.adjusted
    }
    return MethodOutcome(
        {pair: entry.form for pair, entry in detected},
        material if overall else set(),
        in_sds,
        overall,
    )


def _summarise_tables(result: Result) -> MethodOutcome:
    tables = result.tables()
    dif = [row for row in tables["dif_effects"].to_dict("records") if row["detected"]]
    same_form = {"uniform": HOMOGENEOUS, "non-uniform": NON_HOMOGENEOUS}
    in_sds = {
        (row["covariate"], None if pd.isna(row["level"]) else row["level"]): (
            row["estimate_in_sds"],
            row["se"] * row["estimate_in_sds"] / row["estimate"],
        )
        for row in tables["group_effects"].to_dict("records")
        if row["adjusted"] and row["estimate"]
    }
    forms = {(row["item"], row["covariate"]): same_form[row["form"]] for row in dif}
    material = {(row["item"], row["covariate"]) for row in dif if row["material"]}
    return MethodOutcome(forms, material, in_sds)
