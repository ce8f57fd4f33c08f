import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from promdif.schemas.study import load_study
from promdif.schemas.study.source import Source
from promdif.tasks.draft.occasions import order_occasions
from promdif.tasks.draft.study_file import draft_study
from promdif.tasks.ingest.extract import ingest_extract
from promdif.tasks.validate.extract import validate_extract


def load_draft(extract, directory):
    text = draft_study(Source(path=str(extract)), str(extract))
    (directory / "draft.yaml").write_text(text, encoding="utf-8")
    study = load_study(directory / "draft.yaml")
    assert validate_extract(study, ingest_extract(study)).refusal is None
    return study, text


def test_a_draft_finds_the_scale_its_codes_and_its_reversed_item(registry):
    rows = registry.rows.assign(item2=(3 - registry.rows.item2).fillna(9))
    rows["race"] = ["a"] * 5 + ["b"] * 45 + ["c"] * 150
    rows["name"] = "MARKER " + rows.id
    rows["smoking"] = ["Ann MARKER"] + ["no"] * 99 + ["yes"] * 100
    study, text = load_draft(registry.directory / registry.write_csv(rows), registry.directory)
    (scale,) = study.scales.values()
    assert (study.id, list(scale.items)) == (("id",), registry.items)
    assert (scale.missing, scale.reversed) == (("9",), ("item2",))
    assert list(scale.get_categories("item1")) == ["0", "1", "2", "3"]
    assert study.covariates["bmi"].is_numeric and study.covariates["sex"].level_names == ("1", "2")
    assert study.covariates["ethnicity"].reference == "c"
    assert study.covariates["smoking"].levels is None
    assert "# guess" in text and "MARKER" not in text


def test_labels_in_one_row_per_answer_are_put_in_order(registry):
    labels = ["Never", "Sometimes", "Often", "Always, or: nearly"]
    rows = registry.rows.melt(["id", *registry.covariates], var_name="linkId").dropna()
    rows["value"] = rows.value.map(dict(enumerate(labels)))
    study, _ = load_draft(registry.directory / registry.write_csv(rows), registry.directory)
    assert list(study.scales["item"].get_categories("item1")) == labels


def test_redcap_events_become_occasions(registry):
    answers = registry.rows[["id", *registry.items]]
    rows = pd.concat(
        [registry.rows.iloc[:, :4].assign(redcap_event_name="pre_op")]
        + [answers.assign(redcap_event_name=event) for event in ("pre_op", "month_6")]
    )
    study, _ = load_draft(registry.directory / registry.write_csv(rows), registry.directory)
    assert study.source[0].redcap and study.occasions == ("pre_op", "month_6")


@pytest.mark.parametrize(
    ("pattern", "n_items"),
    [("DPQ_J.xpt", 9), ("DEMO*", 0), ("*.zip", 12), ("*.sav", 7), ("*.sas7bdat", 20), ("*.dta", 0)],
)
def test_real_extracts_are_drafted_and_pass(real_data, tmp_path, pattern, n_items):
    study, _ = load_draft(next((real_data / "files").glob(pattern)), tmp_path)
    assert max((len(scale.items) for scale in study.scales.values()), default=0) == n_items


def draft_rows(registry, rows):
    return load_draft(registry.directory / registry.write_csv(rows), registry.directory)[0]


@pytest.mark.parametrize(
    ("categories", "missing"),
    [
        ([1, 2, 3, 4, 5], [6]),
        ([1, 2, 3, 4, 5], [6, 7]),
        ([1, 2, 3, 4], [0]),
        ([0, 1, 2, 3], [-1]),
        ([0, 1], [2]),
        ([1, 2], [9]),
        ([1, 2, 3], [-1, -2, -3]),
        ([1, 2, 3, 4], [95, 96, 97, 98, 99]),
        ([-3, -2, -1, 0, 1, 2, 3], []),
        ([-3, -2, -1, 0, 1, 2, 3], [-9]),
        ([-2, -1, 1, 2], [0]),
        ([0, 25, 50, 75, 100], [999]),
        (list(range(11)), [88]),
        ([1, 4, 5, 2, 3], []),
        ([1, 2, 5, 3, 4], [6]),
        ([11, 16, 12, 14], []),
        (["A1", "A2", "A3", "A4"], []),
        (["Poor", "Fair", "Good", "Very good", "Excellent"], ["Can't say"]),
        (["Definitely false", "Mostly false", "Don't know", "Mostly true", "Definitely true"], []),
        (["Nie", "Selten", "Manchmal", "Oft", "Immer"], ["Betrifft mich nicht"]),
        (["Never", "Now and then", "Regularly", "Without a break"], ["Irrelevant"]),
    ],
    ids=str,
)
def test_categories_missing_codes_and_reversed_items_are_found(registry, categories, missing):
    registry.draw_scale(category_count=len(categories))
    rows, rng = registry.rows, np.random.default_rng(2)
    rows["item3"] = len(categories) - 1 - rows["item3"]
    cells = np.array(categories, dtype=object)[rows[registry.items]]
    mask = rng.random(cells.shape) < 0.06 * bool(missing)
    cells[mask] = rng.choice(missing, mask.sum())
    rows[registry.items] = cells
    (scale,) = draft_rows(registry, rows).scales.values()
    assert list(scale.get_categories("item1")) == list(map(str, categories))
    assert (set(scale.missing), scale.reversed) == (set(map(str, missing)), ("item3",))


def test_undecidable_direction_is_refused_until_confirmed(registry):
    registry.draw_scale()
    labels = np.array(["Calm", "Uneasy", "Tense", "Frantic"])
    registry.rows[registry.items] = labels[registry.rows[registry.items]]
    path = str(registry.directory / registry.write_csv())
    document = yaml.safe_load(draft_study(Source(path=path), path))
    assert document["scales"]["item"]["categories"] in (list(labels), list(labels[::-1]))
    study = load_study(document)
    refusal = validate_extract(study, ingest_extract(study)).refusal
    assert "scales.item.categories is a guess" in refusal and "`unconfirmed`" in refusal
    study = load_study(document | {"unconfirmed": None})
    assert validate_extract(study, ingest_extract(study)).refusal is None


def test_weak_last_item_stays_and_a_total_does_not(registry):
    registry.draw_scale()
    rows = registry.rows.assign(item7=np.random.default_rng(0).integers(0, 4, 1200))
    rows["item_total"] = rows[registry.items].sum(axis=1)
    (scale,) = draft_rows(registry, rows).scales.values()
    assert (list(scale.items), scale.reversed) == ([*registry.items, "item7"], ())


@pytest.mark.parametrize(
    "labels",
    [
        ["Screening", "Baseline", "10 days", "6 weeks", "3 months", "1 year", "18 months"],
        ["2 weeks before surgery", "pre-op", "post-op", "six months", "Year 2"],
        ["enrolment", "week_2", "month_1", "month_12"],
        ["T0", "T2", "T10"],
        ["first visit", "second visit", "third visit"],
        ["2023-11", "2024-02", "2024-10"],
        ["0", "6", "12"],
        ["pre", "post", "follow-up 1", "follow-up 2"],
    ],
)
def test_occasions_are_put_in_chronological_order(labels):
    guess = order_occasions(labels[::-1])
    assert (guess.value, guess.confidence) == (labels, "sure")


def test_occasions_without_times_are_ordered_by_their_dates(registry):
    visits = {"spring": "2024-04-01", "autumn": "2023-10-01"}
    rows = pd.concat([registry.rows.assign(wave=name, date=day) for name, day in visits.items()])
    study = draft_rows(registry, rows)
    assert study.occasions == ("autumn", "spring")
    assert {"sem_response_shift", "rosali_response_shift"} <= set(study.analyses)


@pytest.mark.parametrize(
    ("patterns", "occasions"),
    [
        (["{}_t0", "{}_t1"], ("t0", "t1")),
        (["pre{}", "post{}"], ("pre", "post")),
        (["{} (3 months)", "{} (1 year)"], ("3 months", "1 year")),
        (["fu_6m_{}", "fu_12m_{}"], ("fu_6m", "fu_12m")),
        (["{}", "{}_followup"], ("baseline", "followup")),
        (["{}.1", "{}.2"], ("1", "2")),
        (["G[{}]_1", "G[{}]_2"], ("1", "2")),
    ],
)
def test_occasions_in_column_names_are_found(registry, patterns, occasions):
    registry.draw_scale()
    first, second = (registry.rows[registry.items].rename(columns=p.format) for p in patterns)
    study = draft_rows(registry, registry.rows[["id"]].join([second, first]))
    (scale,) = study.scales.values()
    assert study.occasions == occasions
    assert scale.get_columns(occasions[0]) == tuple(first)


@pytest.mark.parametrize("patterns", [["mood_q{}", "pain_q{}"], ["Q1_{}", "Q2_{}"], ["q{}"] * 2])
def test_two_scales_are_not_taken_for_occasions(registry, patterns):
    registry.draw_scale()
    parts = [
        registry.rows[registry.items].set_axis(map(p.format, range(1, 7)), axis=1) for p in patterns
    ]
    rows = pd.concat([parts[0], parts[1][::-1].reset_index(drop=True)], axis=1)
    study = draft_rows(registry, rows)
    assert study.occasion is None and [len(s.items) for s in study.scales.values()] == [6, 6]


@pytest.mark.parametrize(("prefix", "has_preset"), [("gad", True), ("phq", False), ("q", False)])
def test_preset_needs_its_name_and_its_shape(registry, prefix, has_preset):
    registry.draw_scale(item_count=7)
    rows = registry.rows.rename(columns=lambda name: name.replace("item", prefix))
    _, text = load_draft(registry.directory / registry.write_csv(rows), registry.directory)
    assert ("instrument:" in text) == has_preset


@pytest.mark.parametrize("seed", range(12))
def test_random_export_is_read_without_an_edit(seed, tmp_path):
    study = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/exports.py"))
    outcome, description = study["run_export"](seed, tmp_path)
    assert outcome == "right", description


@pytest.mark.parametrize(("site_count", "expected"), [(4, None), (20, "site")])
def test_many_large_sites_are_drafted_as_providers(registry, site_count, expected):
    registry.draw_scale()
    rows = registry.rows.assign(site="H" + (registry.rows.id % site_count).astype(str))
    study, _ = load_draft(registry.directory / registry.write_csv(rows), registry.directory)
    assert (study.providers and study.providers.column) == expected
