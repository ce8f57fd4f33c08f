"""The keys of a row: its person, its occasion, and its questionnaire."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from promdif.estimators.data.responses import group_rows
from promdif.estimators.types import Floats, Ints
from promdif.schemas.spelling import normalise_name
from promdif.schemas.study import Study
from promdif.schemas.study.columns import list_group_columns
from promdif.schemas.study.redcap import list_event_keys
from promdif.tasks.ingest.cells import ROW
from promdif.tasks.validate.decode import CellDecoder

# PERSON numbers the ids from 0; each row without an id has a negative number of its own.
PERSON, CONFLICTS = "PERSON", "CONFLICTS"


def get_row_column(origin: int | str) -> str:
    """Name the column of row numbers for a source's index, or for a column merged from a repeat."""
    return f"{ROW} {origin!r}" if origin else ROW


def encode_occasions(study: Study, cells: CellDecoder) -> Floats:
    """Return indexes into the study's occasions; negative for another occasion, NaN for none.

    A REDCap event matches an occasion that names its arm, or else one that names no arm.
    """
    column = study.occasion_column
    if not column or normalise_name(column) not in cells.frame:
        return np.zeros(len(cells.frame))
    indexes = cells.match_values(column, study.occasions)
    declared = {list_event_keys(name)[0]: index for index, name in enumerate(study.occasions)}
    distinct, codes = cells.get_distinct_cells(column)
    events = np.full(len(distinct), -1)
    for index, cell in enumerate(distinct):
        if len(keys := list_event_keys(cell)) > 1:
            events[index] = declared.get(keys[0], declared.get(keys[1], -1))
    return np.where(indexes < 0, events[codes], indexes)


def encode_questionnaires(study: Study, cells: CellDecoder) -> Ints:
    """Number the rows by person and occasion or, without occasions, by person and stratum."""
    keys: list[Any] = [cells.frame[PERSON].to_numpy()]
    if study.occasion_column:
        keys.append(encode_occasions(study, cells))
    elif study.by:
        levels = cells.infer_levels(study.by.column)
        keys.append(np.append(pd.factorize(levels.categories.str.casefold())[0], -1)[levels.codes])
    return group_rows(keys)[0]


def count_duplicates(study: Study, cells: CellDecoder) -> Counter[str]:
    """Count the surplus rows under the key "", and under each column if it were part of the id."""
    questionnaires = encode_questionnaires(study, cells)
    counts = Counter({"": questionnaires.size - 1 - int(questionnaires.max(initial=-1))})
    for column in list_group_columns(study) if counts[""] else ():
        groups = group_rows([questionnaires, cells.get_distinct_cells(column)[1]])[1]
        counts[column] = questionnaires.size - groups.size
    return counts
