"""DIF by the MIMIC model (Yang and Jones 2007): a search under WLSMV, then a logistic refit."""

from collections.abc import Iterable, Sequence
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.alignment import align_rows
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.screening import (
    MIN_ITEMS,
    describe_inestimable_effects,
    select_estimable_rows,
)
from promdif.estimators.data.weighted_rows import WeightedRows
from promdif.estimators.errors import EstimationError, NotEstimable
from promdif.estimators.inference.dif_effects import ALPHA, DifEffect, build_dif_table
from promdif.estimators.inference.probit_stage import InestimableItem, ProbitStage, fit_probit_stage
from promdif.estimators.methods.mimic.non_uniform import fit_interactions
from promdif.estimators.methods.mimic.refit import LogisticFit, convert_probit_start, fit_logistic
from promdif.estimators.methods.mimic.result import (
    MimicFit,
    build_parameter_table,
    build_step_table,
    build_trait_table,
)
from promdif.estimators.methods.mimic.search import (
    SearchOptions,
    SearchResult,
    Strategy,
    add_named_pairs,
    list_candidates,
    search_direct_effects,
)
from promdif.estimators.methods.mimic.structure import Pair, ProbitFit, ProbitStructure
from promdif.estimators.parallel import SharedValue
from promdif.estimators.types import Mapper


def fit_mimic(
    items: pd.DataFrame,
    covariates: pd.DataFrame,
    direct: Iterable[tuple[str, str]] | None = None,
    *,
    counts: ArrayLike | None = None,
    survey: pd.DataFrame | None = None,
    strategy: Strategy = "forward",
    anchors: Sequence[str] = (),
    non_uniform: bool = False,
    alpha: float = ALPHA,
    min_effect: float = 0.1,
    mapper: Mapper = map,
) -> MimicFit:
    """Find the items on which a covariate has a direct effect, and give it as an odds ratio.

    `items` (people, items) holds codes from 0, or NaN. `covariates`, `survey` (any of the columns
    weight, strata and cluster) and a Series of `counts` (people per row) pair with it by index.

    `direct` lists (item, covariate) to fit without searching. Otherwise `strategy` searches at the
    level `alpha`, and skips `anchors` and any absolute log odds ratio below `min_effect`.
    `non_uniform` also tests the loadings. `mapper` runs the jobs of a large fit.
    """
    covariates = align_rows(items.index, covariates, "covariates")
    survey = align_rows(items.index, survey, "survey")
    responses = Responses.from_frame(items, counts)
    named = None if direct is None else list(dict.fromkeys((str(i), str(c)) for i, c in direct))
    _check_request(responses.names, covariates, named or [], strategy, anchors)
    required = {covariate for _, covariate in named or ()}
    sample, notes, exclusions = select_estimable_rows(responses, covariates, survey, required)
    shared, stage = _fit_first_stage(sample, notes, mapper)
    sample = shared.value
    structure = ProbitStructure(stage, sample.design)
    null = structure.fit_model([])
    if not null.sem.identified:
        raise NotEstimable("the items do not identify one trait")
    null.sem.optimum.require_convergence("the MIMIC model without direct effects")
    anchored = frozenset(item for item, name in enumerate(stage.names) if name in anchors)
    options = SearchOptions(alpha, min_effect, anchored, sample.df)
    if named is None:
        found = search_direct_effects(structure, null, strategy, options)
    else:
        found = add_named_pairs(
            structure, null, [_find_pair(structure, *pair) for pair in named], options
        )
    adjusted = unadjusted = fit_logistic(shared, *convert_probit_start(sample, found.final))
    if found.final.pairs:
        unadjusted = fit_logistic(shared, *adjusted.compute_start_without_dif())
    verdicts = {step.pair: step.p_value < alpha for step in found.steps}
    effects = _list_effects(sample, adjusted, 0, alpha, verdicts)
    if non_uniform:
        interactions = fit_interactions(shared, structure, found.final.pairs, adjusted, options)
        effects += _list_effects(sample, interactions, 1, alpha, {})
    n_examined = int(structure.build_mask(list_candidates(structure, anchored)).sum())
    return MimicFit(
        n=round(sample.responses.n),
        loglik=adjusted.loglik,
        steps=build_step_table(stage.names, null, found),
        parameters=build_parameter_table(sample, structure, found.final, adjusted),
        dif_effects=build_dif_table("mimic", effects, n_examined, sample.df),
        group_effects=build_trait_table(sample, unadjusted, adjusted),
        examined_pairs=frozenset(
            (stage.names[pair.item], pair.covariate)
            for pair in _list_tested_pairs(structure, found, options, strategy, named is None)
        ),
        notes=(*notes, *_list_notes(structure, found)),
        exclusions=exclusions,
        admissible=not _find_heywood_items(stage, found.final),
        searched=named is None,
    )


def _check_request(
    items: tuple[str, ...],
    covariates: pd.DataFrame,
    direct: list[tuple[str, str]],
    strategy: str,
    anchors: Sequence[str],
) -> None:
    if strategy not in get_args(Strategy):
        raise EstimationError(
            f"strategy must be one of {', '.join(get_args(Strategy))}; got {strategy!r}"
        )
    for item in [*anchors, *(item for item, _ in direct)]:
        if item not in items:
            raise EstimationError(
                f"anchors and direct must name items; {item} is not one of the items"
            )
    for item, covariate in direct:
        if covariate not in map(str, covariates.columns):
            raise EstimationError(f"in direct, {covariate} is not one of the covariates")
        if item in anchors:
            raise EstimationError(f"{item} cannot both be an anchor and have a direct effect")
    if strategy == "free_baseline" and not anchors:
        raise NotEstimable("the free-baseline strategy needs an anchor among this scale's items")


def _fit_first_stage(
    sample: WeightedRows, notes: list[str], mapper: Mapper
) -> tuple[SharedValue[WeightedRows], ProbitStage]:
    """The probit stage of the items that have one; `notes` gains a line for each other item."""
    while len(sample.responses.names) >= MIN_ITEMS:
        n_parameters = sample.responses.n_categories.sum() + len(sample.design.terms)
        if sample.responses.n < n_parameters:
            raise NotEstimable(f"there are fewer people than the {n_parameters} parameters")
        shared = sample.share_rows(mapper)
        try:
            return shared, fit_probit_stage(shared)
        except InestimableItem as error:
            notes.append(f"{error}, so it is left out")
            sample = sample.drop_item(error.item)
    raise NotEstimable(
        f"a MIMIC model needs {MIN_ITEMS} items whose answers vary, given the covariates; if the "
        "scale has them, look for an impossible value in a numeric covariate"
    )


def _find_pair(structure: ProbitStructure, item: str, covariate: str) -> Pair:
    names = structure.stage.names
    if item not in names or not structure.get_columns(pair := Pair(names.index(item), covariate)):
        raise NotEstimable(f"the direct effect of {covariate} on {item} is not estimable")
    return pair


def _list_tested_pairs(
    structure: ProbitStructure,
    found: SearchResult,
    options: SearchOptions,
    strategy: Strategy,
    searched: bool,
) -> list[Pair]:
    """The forward search records only the pairs that it frees, but screens every candidate."""
    if not searched or strategy != "forward":
        tested = [step.pair for step in found.steps]
    else:
        tested = list_candidates(structure, options.anchors)
    # Where the anchor rule stopped the search, a pair that stayed fixed may have DIF.
    return [
        pair
        for pair in tested
        if pair in found.final.pairs or pair.covariate not in found.anchor_limited
    ]


def _list_effects(
    sample: WeightedRows, refit: LogisticFit, power: int, alpha: float, verdicts: dict[Pair, bool]
) -> list[DifEffect]:
    """The direct effects (power 0), with DIFFTEST's `verdicts`, or the interactions (power 1).

    A verdict on a covariate stands for its only contrast. Among several, and for an interaction,
    each needs its own Wald test.
    """
    # The sandwich is too small in a small level, so materiality rests on the larger of the two.
    minimum_errors = refit.compute_model_errors() if sample.survey is None else refit.errors
    effects = []
    for key in (key for key in refit.estimates if key.is_dif and key.power == power):
        term, estimate, se = (
            sample.design.terms[key.column],
            refit.estimates[key],
            refit.errors[key],
        )
        detected = sample.compute_p_value(estimate / se) < alpha
        if not power:
            is_single_contrast = len(sample.design.get_column_indexes(term.covariate)) == 1
            detected = verdicts[Pair(key.item, term.covariate)] and (is_single_contrast or detected)
        labels = (sample.responses.names[key.item], term, "non-uniform" if power else "uniform")
        effects.append(
            DifEffect(*labels, estimate, se, estimate, max(se, minimum_errors[key]), detected)
        )
    return effects


def _find_heywood_items(stage: ProbitStage, model: ProbitFit) -> list[str]:
    return [stage.names[item] for item in np.flatnonzero(np.abs(model.loadings) >= 1)]


def _list_notes(structure: ProbitStructure, found: SearchResult) -> list[str]:
    names = structure.stage.names
    notes = describe_inestimable_effects(names, structure.design, structure.estimable)
    if found.chosen_anchor is not None:
        notes.append(f"{names[found.chosen_anchor]} was chosen as the anchor")
    if found.anchor_limited:
        covariates = ", ".join(found.anchor_limited)
        notes.append(f"more items show DIF by {covariates}, but half are kept as anchors")
    if heywood := _find_heywood_items(structure.stage, found.final):
        notes.append(f"the WLSMV loading of {', '.join(heywood)} passes 1; does it repeat an item?")
    return notes
