"""Choosing among a person's repeated questionnaires, for each scale separately."""

from collections import Counter

import numpy as np
import pandas as pd

from promdif.estimators.types import Bools, Floats, Ints
from promdif.schemas.spelling import normalise_name, parse_number
from promdif.schemas.study import Study
from promdif.schemas.study.columns import list_item_columns
from promdif.schemas.study.redcap import INSTANCE_KEYS
from promdif.schemas.study.source import Repeats
from promdif.tasks.validate.counts import RowStep
from promdif.tasks.validate.decode import CellDecoder
from promdif.tasks.validate.keys import CONFLICTS, encode_questionnaires, get_row_column


def select_repeats(
    study: Study, repeats: Repeats, cells: CellDecoder
) -> tuple[pd.DataFrame, Counter[RowStep]]:
    """Keep each scale's first or latest answered row, and merge a person's kept rows into one.

    Rows that tie for a scale all stay unmerged, and fail as duplicates. Returns the rows, and how
    many were superseded or merged.
    """
    group, rank = encode_questionnaires(study, cells), _rank_rows(repeats, cells)
    answered = {name: np.zeros(group.size, dtype=bool) for name in study.scales}
    for entry in list_item_columns(study):
        answers = cells.decode_answers(entry.column, study.scales[entry.scale], entry.item)
        answered[entry.scale] |= ~np.isnan(answers)
    has_answers = np.any([np.zeros(group.size), *answered.values()], axis=0)
    is_unanswered = np.bincount(group, has_answers)[group] == 0
    chosen = {name: _get_best_mask(group, rank, mask) for name, mask in answered.items()}
    masks = [*chosen.values(), _get_best_mask(group, rank, is_unanswered)]
    is_kept = np.any(masks, axis=0)
    is_tied = np.any([np.bincount(group, mask)[group] > 1 for mask in masks], axis=0)

    # The best-ranked row receives the others; the scales' order breaks a tie.
    rows = np.flatnonzero(is_kept & ~is_tied)
    rows = rows[np.lexsort((np.argmax(masks, axis=0)[rows], rank[rows]))]
    is_output = is_kept & is_tied
    is_output[rows[np.unique(group[rows], return_index=True)[1]]] = True
    frame = cells.frame
    if (is_kept & ~is_output).any():
        chosen = {name: mask & ~is_tied for name, mask in chosen.items()}
        frame = _merge_rows(study, cells, group, rows, chosen)
    flow = {RowStep.SUPERSEDED: ~is_kept, RowStep.COMBINED: is_kept & ~is_output}
    return frame[is_output], Counter({step: int(mask.sum()) for step, mask in flow.items()})


def _rank_rows(repeats: Repeats, cells: CellDecoder) -> Floats:
    """Rank by date and then by REDCap's repeat instance; the lowest rank is kept.

    An undated row ranks last. An unreadable date ranks first, so that it is quarantined.
    """
    days, instances = np.full((2, len(cells.frame)), np.nan)
    for column in repeats.date:
        days = np.where(np.isnan(days), cells.decode_dates(column, utc=True), days)
    for key in cells.frame.columns.intersection(list(INSTANCE_KEYS)):
        distinct, codes = cells.get_distinct_cells(key)
        instances = np.array([parse_number(cell.strip()) for cell in distinct], float)[codes]
    sign = 1 if repeats.keep == "first" else -1
    date_rank, instance_rank = (
        np.unique(values, return_inverse=True)[1]
        for values in (np.where(np.isinf(days), -np.inf, sign * days), sign * instances)
    )
    return np.asarray(date_rank * (instance_rank.max(initial=0) + 1.0) + instance_rank)


def _get_best_mask(group: Ints, rank: Floats, is_eligible: Bools) -> Bools:
    best = np.full(group.size, np.inf)
    np.minimum.at(best, group[is_eligible], rank[is_eligible])
    return np.asarray(is_eligible & (rank == best[group]))


def _find_donor_rows(group: Ints, rows: Ints) -> Ints:
    """For each row, the first of `rows` in its group; the row itself if there is none."""
    groups, first = np.unique(group[rows], return_index=True)
    donors = np.full(group.size, -1)
    donors[groups] = rows[first]
    return np.where(donors[group] < 0, np.arange(group.size), donors[group])


def _merge_rows(
    study: Study, cells: CellDecoder, group: Ints, rows: Ints, chosen: dict[str, Bools]
) -> pd.DataFrame:
    """Take each scale's answers from its chosen row, and other cells from the first filled row."""
    frame = cells.frame.copy(deep=False)
    donors = {name: _find_donor_rows(group, np.flatnonzero(mask)) for name, mask in chosen.items()}
    scale_of = {normalise_name(entry.column): entry.scale for entry in list_item_columns(study)}
    for key in frame.select_dtypes("category").columns:
        if key in scale_of:
            donor = donors[scale_of[key]]
            numbers = frame[get_row_column(cells.layout.get_source_index(key))]
            frame[get_row_column(key)] = numbers.to_numpy()[donor]
        else:
            distinct, codes = cells.get_distinct_cells(key)
            donor = _find_donor_rows(group, rows[(distinct.str.strip() != "")[codes[rows]]])
        frame[key] = frame[key].array.take(donor)
    conflicts = frame[CONFLICTS].to_numpy()
    return frame.assign(**{CONFLICTS: conflicts + np.isin(group, group[rows][conflicts[rows] > 0])})
