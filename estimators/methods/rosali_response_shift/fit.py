"""Longitudinal ROSALI: DIF between groups at baseline, then response shift, then true change."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from promdif.estimators.data.alignment import align_rows
from promdif.estimators.data.covariate_counts import (
    MAX_PARAMETERS,
    MIN_SAMPLE_SIZE,
    count_by_covariates,
)
from promdif.estimators.data.occasions import encode_occasions
from promdif.estimators.data.pair_counts import count_pairs
from promdif.estimators.data.responses import Responses
from promdif.estimators.data.support import NOT_ESTIMABLE, WHOLE_ITEM
from promdif.estimators.errors import EstimationError, NotEstimable
from promdif.estimators.inference.dif_effects import ALPHA
from promdif.estimators.inference.hypothesis_tests import compute_wald_test
from promdif.estimators.inference.partial_credit.dif_models import DifModels
from promdif.estimators.inference.partial_credit.selection import DifSearch
from promdif.estimators.inference.shift_effects import (
    Points,
    Shift,
    TrueChange,
    build_change_table,
    build_shift_table,
    compute_observed_change,
    format_shift_headline,
    get_item_points,
)
from promdif.estimators.likelihood.partial_credit.bivariate_trait import MAX_CORRELATION
from promdif.estimators.methods.rosali_response_shift.effects import ShiftFit, TraitEffectRow
from promdif.estimators.methods.rosali_response_shift.models import ShiftModels
from promdif.estimators.methods.rosali_response_shift.search import ShiftSearch, ShiftTestRow
from promdif.estimators.results import Result
from promdif.estimators.tables import build_table
from promdif.estimators.types import Ints

METHOD = "rosali"
MAX_GROUPS = 10
# An item that one group's answers say nothing about is examined in no group.
MIN_GROUP_SIZE = 10


@dataclass(frozen=True)
class RosaliShift(Result):
    """`loglik`, `sds` and `correlation` are the final model's. Non-convergence raises an error."""

    shifts: tuple[Shift, ...]
    changes: tuple[TrueChange, ...]
    effects: tuple[TraitEffectRow, ...]
    tests: tuple[ShiftTestRow, ...]
    loglik: float
    sds: tuple[float, float]
    correlation: float
    n: int
    n_examined: int
    examined_items: tuple[str, ...]
    notes: tuple[str, ...]
    exclusions: tuple[str, ...] = ()
    converged: bool = True
    admissible: bool = True

    def list_examined_pairs(self) -> set[tuple[str, str]]:
        """(item, "") for each item in which a shift could have been found."""
        return {(item, "") for item in self.examined_items}

    def tables(self) -> dict[str, pd.DataFrame]:
        """The shifts, true change, tests and effects on the trait."""
        tests = build_table(ShiftTestRow, self.tests)
        tests.insert(0, "sequence", np.arange(1, len(tests) + 1))
        return {
            "response_shift": build_shift_table(METHOD, self.shifts, self.n_examined),
            "true_change": build_change_table(METHOD, self.changes),
            "rosali_shift_tests": tests,
            "rosali_shift_effects": build_table(TraitEffectRow, self.effects),
        }

    def headline(self) -> str:
        """A summary of the result, for a report."""
        tables = self.tables()
        if not tables["true_change"]["adjusted"].any():
            return "One of the two items has shifted, but which cannot be told: name an anchor."
        return format_shift_headline(tables["response_shift"], tables["true_change"])


@dataclass(frozen=True)
class _PairedResponses:
    """The rows with a group and an answer at either occasion."""

    before: Responses
    after: Responses
    group: Ints
    levels: tuple[str | None, ...]
    exclusions: tuple[str, ...]


def rosali_response_shift(
    before: pd.DataFrame,
    after: pd.DataFrame,
    group: ArrayLike | pd.DataFrame | None = None,
    *,
    counts: ArrayLike | None = None,
    points: Points | None = None,
    anchors: Collection[str] = (),
    alpha: float = ALPHA,
    min_effect: float = 0.1,
) -> RosaliShift:
    """Test for response shift between `before` and `after`, both (people, items).

    A labelled `group` or `counts` is aligned with the index of `before`. The first level of
    `group` is the reference. `points` gives the score of each category, by item.

    At least half the items stay invariant, as do the `anchors` and any item none of whose
    thresholds moves by `min_effect` logits.
    """
    if unknown := set(anchors) - set(map(str, before.columns)):
        raise EstimationError(f"anchors must name columns of before, got {min(unknown)!r}")
    group = align_rows(before.index, group, "group")
    first, second = encode_occasions(before, after, counts)
    groups, notes = (None, []) if group is None else _encode_groups(group, first, second)
    data = _select_pairs(first, second, groups)
    pairs = count_pairs(data.before, data.after, data.group)
    if 2 * len(data.levels) * pairs.steps.size > min(MAX_PARAMETERS, 2 * data.before.n):
        raise NotEstimable("there are too many thresholds and groups for a shift of each")
    baseline = None
    if groups is not None and len(data.levels) > 1:
        baseline = _search_baseline_dif(before, groups, counts, alpha, min_effect)
    dif = {pair.item: form for pair, form in baseline.freed.items()} if baseline else {}
    search = ShiftSearch(ShiftModels(pairs, dif), data.levels, alpha, min_effect)
    for _, name, item, _, *outcome in baseline.decisions if baseline else ():
        search.tests.append(ShiftTestRow._make((1, name, item, None, *outcome)))
    unadjusted, final = _fit_final_models(search, anchors, data)
    # With two items and no anchor, a shift cannot be located, and so cannot be adjusted for.
    is_unidentified = search.anchors_exhausted and not search.found
    fits = {False: unadjusted} if is_unidentified else {False: unadjusted, True: final}
    effects = [row for adjusted, fit in fits.items() for row in fit.compute_trait_effects(adjusted)]
    estimable = [pairs.steps.items[item] for item in np.flatnonzero(final.models.support)]
    return RosaliShift(
        tuple(final.compute_shifts(search.found)),
        _compute_changes(fits, data, points),
        tuple(effects),
        tuple(search.tests),
        final.fit.loglik,
        (float(final.trait.sds[0]), float(final.trait.sds[1])),
        final.trait.correlation,
        round(data.before.n),
        int(np.count_nonzero(final.models.support)) * len(data.levels),
        () if is_unidentified else tuple(name for name in estimable if name not in anchors),
        (*notes, *_list_notes(search, dif, final)),
        data.exclusions,
    )


def _encode_groups(
    group: ArrayLike | pd.DataFrame, first: Responses, second: Responses
) -> tuple["pd.Categorical", list[str]]:
    """Each row's group, which is missing in one that is too small; and a note if any is."""
    columns = pd.DataFrame(group)  # type: ignore[arg-type]
    if columns.shape != (len(first.codes), 1):
        raise EstimationError(f"group must have shape ({len(first.codes)},), got {columns.shape}")
    groups = pd.Categorical(columns.iloc[:, 0])
    weights = first.counts * (first.usable | second.usable)
    sizes = np.bincount(groups.codes + np.int64(1), weights, len(groups.categories) + 1)[1:]
    if np.count_nonzero(sizes) > MAX_GROUPS:
        raise NotEstimable(f"the group has more than {MAX_GROUPS} levels; pool them, or cut it")
    small = (sizes > 0) & (sizes < MIN_GROUP_SIZE)
    notes = [f"groups of fewer than {MIN_GROUP_SIZE} people are left out"] if small.any() else []
    return groups.set_categories(groups.categories[~small]), notes


def _select_pairs(
    first: Responses, second: Responses, groups: "pd.Categorical | None"
) -> _PairedResponses:
    codes = np.zeros(len(first.codes), dtype=np.int8) if groups is None else groups.codes
    answered = first.usable | second.usable
    rows = answered & (codes >= 0)
    exclusions = ("no group, or one that is too small",) if (answered & ~rows).any() else ()
    if first.counts[rows & first.usable & second.usable].sum() < MIN_SAMPLE_SIZE:
        raise NotEstimable(f"fewer than {MIN_SAMPLE_SIZE} people answered at both occasions")
    present, group = np.unique(codes[rows], return_inverse=True)
    levels = (None,) if groups is None else tuple(map(str, groups.categories[present]))
    widest = np.maximum(first.n_categories, second.n_categories)
    first, second = (
        replace(occasion.select_rows(rows), n_categories=widest) for occasion in (first, second)
    )
    return _PairedResponses(first, second, group, levels, exclusions)


def _search_baseline_dif(
    before: pd.DataFrame,
    groups: "pd.Categorical",
    counts: ArrayLike | None,
    alpha: float,
    min_effect: float,
) -> DifSearch:
    """Part 1: ROSALI-DIF FORWARD, with every item a candidate."""
    covariates = pd.DataFrame({"group": groups}, index=before.index)
    models = DifModels(count_by_covariates(before, covariates, counts))
    search = DifSearch(models, alpha, min_effect)
    overall = models.compute_overall_test(models.fit_non_invariant())
    if search.record_test(3, "overall", None, overall) and len(models.pairs) > 2:
        search.select_forward(models.pairs)
    return search


def _fit_final_models(
    search: ShiftSearch, anchors: Collection[str], data: _PairedResponses
) -> tuple[ShiftFit, ShiftFit]:
    """Step 6, without and with the shifts. Both keep the interaction only if it is significant."""
    models = search.models
    fits = [models.without_shift, search.run_steps(anchors)]
    contrasts = np.eye(fits[1].parameters.size)[models.time_effect + 1 :][: models.n_groups - 1]
    interaction = models.n_groups > 1 and search.record_test(
        "interaction", compute_wald_test(fits[1], contrasts)
    )
    if models.n_groups > 1 and not interaction:
        designs = [models.build_design(shifts, interaction=False) for shifts in ([], search.found)]
        fits = list(map(models.fit_design, designs, fits))
    shares = np.bincount(data.group, data.before.counts) / data.before.n
    unadjusted, final = (ShiftFit(models, fit, interaction, data.levels, shares) for fit in fits)
    return unadjusted, final


def _compute_changes(
    fits: dict[bool, ShiftFit], data: _PairedResponses, points: Points | None
) -> tuple[TrueChange, ...]:
    """The overall change and, if they differ, each group's. Points count the items asked twice."""
    steps, changes = fits[False].models.steps, []
    for group in (None, *range(len(data.levels) if fits[False].interaction else 0)):
        rows = np.flatnonzero((data.group == group) | (group is None))
        observed = compute_observed_change(
            data.before.select_rows(rows), data.after.select_rows(rows), points
        )
        scored = np.zeros((len(steps.items), steps.per_item.max() + 1))
        for item in np.flatnonzero(~np.isnan(observed)):
            size = steps.per_item[item] + 1
            scored[item, :size] = get_item_points(steps.items[item], size, points)
        total = float(np.nansum(observed))
        changes += [
            fit.compute_true_change(group, scored, total, kind) for kind, fit in fits.items()
        ]
    return tuple(changes)


def _list_notes(search: ShiftSearch, dif: dict[int, int], final: ShiftFit) -> tuple[str, ...]:
    models = search.models
    by_reason = {
        "not estimable, and taken as invariant": np.flatnonzero(models.support == NOT_ESTIMABLE),
        "examined for a uniform shift only (empty categories)": np.flatnonzero(
            models.support == WHOLE_ITEM
        ),
        "adjusted for DIF between the groups at baseline": np.array(sorted(dif)),
    }
    notes = [
        f"{', '.join(models.steps.items[item] for item in items)}: {reason}"
        for reason, items in by_reason.items()
        if items.size
    ]
    if search.anchors_exhausted and search.found:
        notes.append("more items may have shifted, but half are kept invariant to identify change")
    if abs(final.trait.correlation) > MAX_CORRELATION - 1e-4:
        notes.append(f"the occasions' traits correlate at the bound of {MAX_CORRELATION}")
    return tuple(notes)
