"""The `providers` analysis: over the study's first pair of occasions, if it has occasions."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from promdif.estimators.post_estimation.providers.compare import compare_providers
from promdif.schemas.study.providers import Providers
from promdif.tasks.analyses.interface import AnalysisOutcome, AnalysisRequest
from promdif.tasks.prepare.scale_data import PanelData, ScaleData


def run_analysis(data: ScaleData, request: AnalysisRequest[Providers]) -> AnalysisOutcome:
    """Compare the providers on the unmerged answers."""
    settings, options = data.settings, request.options
    arguments: dict[str, Any] = {
        "items": data.scored_items,
        "providers": data.providers,
        "covariates": data.covariates,
        "weights": None if data.survey is None else data.survey.get("weight"),
        "counts": data.counts,
    }
    result = compare_providers(
        **(_pair_occasions(data.panel) if data.panel else arguments),
        case_mix=options.case_mix,
        min_rows=max(options.min_rows, request.min_cell_size),
        anchors=settings.anchors,
        margin=settings.margin,
        points=settings.points,
        seed=request.seed,
        mapper=request.mapper,
    )
    # A value that few rows have may be a person's name or id, so no table gets it.
    scores = result.scores[result.scores["n"] >= request.min_cell_size]
    items = result.items[result.items["provider"].isin(scores["provider"])]
    notes = []
    if data.survey is not None and set(data.survey) - {"weight"}:
        notes.append("of the survey design, only the weights are used")
    return AnalysisOutcome.from_result(replace(result, scores=scores, items=items), result.n, notes)


def _pair_occasions(panel: PanelData) -> dict[str, Any]:
    """One row for each person with both questionnaires. The later one fills the earlier's gaps."""
    earlier, later = (np.flatnonzero(panel.occasions == name) for name in panel.comparisons[0])
    _, first, second = np.intersect1d(panel.people[earlier], panel.people[later], True, True)

    def select_pair(values: Any) -> tuple[Any, Any]:
        before, after = values.iloc[earlier[first]], values.iloc[later[second]]
        return before.reset_index(drop=True), after.reset_index(drop=True)

    def combine_pair(values: Any) -> Any:
        before, after = select_pair(values)
        return before.fillna(after)

    baseline, items = select_pair(panel.items)
    weights = None if panel.survey is None else panel.survey.get("weight")
    return {
        "items": items,
        "baseline": baseline,
        "providers": combine_pair(panel.providers),
        "covariates": pd.DataFrame(combine_pair(panel.covariates)),
        "weights": None if weights is None else combine_pair(weights),
    }
