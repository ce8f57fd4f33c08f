from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from promdif.schemas.errors import Refused
from promdif.schemas.study import load_study
from promdif.tasks.ingest.extract import fingerprint_sources, ingest_extract
from promdif.tasks.prepare.scales import prepare_scales
from promdif.tasks.validate.extract import validate_extract


def build_study(registry, **keys):
    document = {"name": "test", "id": "id", "scales": {"mood": registry.scale}}
    return load_study(document | {"covariates": registry.covariates} | keys)


def prepare_frame(study, frame):
    return prepare_scales(study, validate_extract(study, ingest_extract(study, frame=frame)))


CONVERSIONS = {
    "nullable": lambda rows: rows.convert_dtypes(),
    "arrow": lambda rows: rows.convert_dtypes(dtype_backend="pyarrow"),
    "float": lambda rows: rows.astype(dict.fromkeys(rows.columns[4:], float)),
    "categorical": lambda rows: rows.astype("category"),
    "object": lambda rows: rows.astype(object),
    "index": lambda rows: rows.set_index("id"),
    "index and column": lambda rows: rows.set_index("id", drop=False),
    "multiindex": lambda rows: rows.set_index(["site", "id"]),
    "shuffled": lambda rows: rows.sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("conversion", CONVERSIONS)
def test_frame_equals_csv_and_is_not_modified(registry, plainly_prepared, conversion):
    frame = CONVERSIONS[conversion](registry.rows)
    original = frame.copy(deep=True)
    registry.assert_same(prepare_frame(build_study(registry), frame), plainly_prepared)
    pd.testing.assert_frame_equal(frame, original)


def test_booleans_dates_intervals_and_integer_labels_equal_csv(registry):
    rows = registry.rows.rename(columns=dict(zip(registry.items, range(4), strict=True)))
    rows["smoker"] = pd.array(np.resize([True, False, None], len(rows)), "boolean")
    rows["seen"] = pd.date_range("2023-12-01", periods=len(rows))
    rows["born"] = date(1960, 3, 1)
    rows["band"] = pd.cut(rows["bmi"], [0, 25, 99])
    registry.scale["items"] = rows.columns[4:8]
    registry.covariates |= {"smoker": {"levels": ("no", "yes")}, "band": {}}
    registry.covariates |= {"age": {"age_from": ["born", "seen"]}}
    path = registry.directory / registry.write_csv(rows)
    study = build_study(registry, source=path, where={"seen": {"min": date(2024, 1, 1)}})
    prepared = prepare_frame(study, rows)
    assert registry.get_flow(prepared)["accepted"] == 169
    registry.assert_same(prepared, prepare_frame(study, None))


def test_frame_replaces_only_the_first_source(registry, plainly_prepared, monkeypatch):
    monkeypatch.chdir(registry.directory)
    people = registry.write_csv(registry.rows[["id", "sex", "bmi", "site"]])
    study = build_study(registry, source=[{"rename": {"patient": "id"}}, people])
    assert Path(study.source[1].path).is_absolute()
    answers = registry.rows[["id", *registry.items]].rename(columns={"id": "patient"})
    registry.assert_same(prepare_frame(study, answers), plainly_prepared)


def test_fingerprint_depends_on_cells_and_not_on_row_order(registry):
    study, rows = build_study(registry), registry.rows
    assert fingerprint_sources(study, rows) == fingerprint_sources(study, rows[::-1])
    assert fingerprint_sources(study, rows) != fingerprint_sources(study, rows.assign(sex=1))


@pytest.mark.parametrize("function", [fingerprint_sources, ingest_extract])
def test_study_without_source_or_frame_is_refused(registry, function):
    with pytest.raises(Refused, match=r"source: expected `path` or `url`.*or a DataFrame"):
        function(build_study(registry))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"margin": 0}, "margin: expected greater than 0"),
        ({"mid": -1}, "mid: expected greater than 0"),
        ({"anchors": ["absent"]}, "anchors: absent is not among the items"),
    ],
)
def test_invalid_measurement_key_is_refused(registry, keys, message):
    with pytest.raises(Refused, match=message):
        build_study(registry, scales={"mood": registry.scale | keys})
