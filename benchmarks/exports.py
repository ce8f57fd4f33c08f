"""A property study of `init` and `validate`: no export may be misread in silence.

Each seed simulates a scale and exports it in a random mix of codings, layouts and formats. The
draft is then validated without an edit, and its counts are compared with the truth.

    python benchmarks/exports.py [FILES] [FIRST_SEED]
"""

import json
import sys
import tempfile
from collections import Counter
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd

from promdif.estimators.item_models.synthetic import draw_graded
from promdif.schemas.errors import Refused
from promdif.schemas.study import load_study
from promdif.schemas.study.source import Source
from promdif.tasks.draft.study_file import draft_study
from promdif.tasks.ingest.extract import ingest_extract
from promdif.tasks.validate.extract import validate_extract
from promdif.tasks.validate.summary import format_summary_json

KNOWN_LABELS = [
    ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"],
    ["Never", "Rarely", "Sometimes", "Often", "Always"],
    ["Poor", "Fair", "Good", "Very good", "Excellent"],
    ["Not at all", "Several days", "More than half the days", "Nearly every day"],
    ["None", "Mild", "Moderate", "Severe"],
    ["No", "Yes"],
    ["1 - Calm", "2 - Uneasy", "3 - Tense", "4 - Frantic"],
]
OTHER_LABELS = [
    ["Never", "Now and then", "Regularly", "Without a break"],
    ["Not at all", "2", "3", "4", "Extremely"],
    ["Calm", "Uneasy", "Tense", "Frantic"],
]
CODINGS = {"from 0": 3, "from 1": 4, "bipolar": 1, "choice ids": 1.5, "known": 3, "other": 0.7}
LAYOUTS = {"plain": 5, "rows": 2, "columns": 2, "sites": 1, "redcap": 1, "answers": 1}
OCCASION_LABELS = [
    *(["Pre-op", "Post-op"], ["3 months", "12 months"], ["Baseline", "6 weeks", "1 year"]),
    *(["Day 10", "Week 2"], ["T2", "T10"], ["before", "after"], ["6 months", "2 years"]),
]
OCCASION_PATTERNS = [
    *(["{}_t0", "{}_t1"], ["pre_{}", "post_{}"], ["{}_bl", "{}_6m", "{}_1y"], ["{}", "{}_fu"]),
    *(["W2.{}", "W10.{}"], ["{}_1", "{}_2"], ["{}Pre", "{}Post"], ["baseline_{}", "month_6_{}"]),
]
ITEM_NAMES = ["q{}", "item{}", "MOOD_{:02d}", "Q4_{}", "G1[SQ{:03d}]"]


def choose_one(rng, options):
    """Choose from a list, or from a dict of weights."""
    weights = np.array(list(options.values()) if isinstance(options, dict) else [1] * len(options))
    return list(options)[rng.choice(len(options), p=weights / weights.sum())]


def choose_coding(rng):
    """Return the name of a coding, its categories in order, and its codes for no answer."""
    name, size = choose_one(rng, CODINGS), choose_one(rng, [3, 4, 4, 5, 5, 7])
    if name in ("known", "other"):
        labels = choose_one(rng, KNOWN_LABELS if name == "known" else OTHER_LABELS)
        missing = [[], [], ["Don't know"], ["Does not apply", "Refused"], ["Not relevant to me"]]
        return name, labels, choose_one(rng, missing)
    start = {"from 0": 0, "bipolar": -(size // 2)}.get(name, 1)
    codes = list(range(start, start + size + (name == "bipolar" and size % 2 == 0)))
    if name == "bipolar" and size % 2 == 0:
        codes.remove(0)
    missing = [[], [], [], [99], [-9, -8], [97, 98, 99], [max(codes) + 1]]
    missing += [[8, 9]] * (max(codes) < 6) + [[min(codes) - 1], [-1, -3]] * (start > 0)
    missing += [[-1]] * (start == 0)
    if name == "choice ids":
        # A survey tool gives id 1 to the first choice; later choices may go anywhere after it.
        codes = [1, *rng.permutation(codes[1:]).tolist()]
    return name, codes, choose_one(rng, missing)


def simulate_occasions(rng, occasion_count, item_count, category_count, size):
    """Return the scored answers at each occasion, from a graded response model."""
    slopes = rng.uniform(1.1, 2.4, item_count)
    steps = np.linspace(-2.2, 2.2, category_count + 1)[1:-1] + rng.uniform(-0.6, 0.6)
    thresholds = slopes[:, None] * (steps + rng.uniform(-0.5, 0.5, (item_count, 1)))
    stable = rng.normal(size=size)
    traits = [0.3 * t + 0.7 * stable + 0.7 * rng.normal(size=size) for t in range(occasion_count)]
    return [draw_graded(t[:, None] * slopes, thresholds, rng).to_numpy(copy=True) for t in traits]


def encode_answers(rng, scores, categories, missing, is_reversed, has_fractions):
    """Return the cells as exported, and set the scores that they leave unanswered to -1."""
    indexes = np.where(is_reversed, len(categories) - 1 - scores, scores)
    cells = np.array(categories, dtype=object)[indexes]
    rate = rng.uniform(0.02, 0.1)
    if rng.random() < 0.3:
        rate = rng.beta(0.3, 0.3 / rate, (len(scores), 1))
    for values, share in (
        (missing, rate),
        ([None], 0.01),
        ([categories[0] + 0.37] if has_fractions else [], 0.004),
    ):
        if values:
            mask = rng.random(scores.shape) < share
            cells[mask] = rng.choice(np.array(values, dtype=object), mask.sum())
            scores[mask] = -1
    return cells


def arrange_rows(rng, layout, frames, names, categories):
    """Lay the occasions' answers out as one table."""
    size = len(frames[0])
    people = pd.DataFrame({"id": np.arange(1, size + 1), "sex": rng.choice(["f", "m"], size)})
    if layout == "plain":
        return people.join(frames[0])
    if layout == "columns":
        parts = [f.rename(columns=name.format) for f, name in zip(frames, names, strict=True)]
        return people.join([parts[index] for index in rng.permutation(len(parts))])
    if layout == "answers":
        rows = people.join(frames[0]).melt(["id", "sex"], var_name="linkId", value_name="value")
        return rows.dropna()
    if layout == "sites":
        people = people.assign(id=np.arange(size) // 3 + 1, centre=np.resize(list("ABC"), size))
    parts = [people.assign(visit=name).join(f) for f, name in zip(frames, names, strict=True)]
    rows = pd.concat(parts).sample(frac=1, random_state=rng)
    if layout != "redcap":
        return rows
    events = rows.pop("visit") + np.where(rows["id"] % 2, " (Arm 1: A)", " (Arm 2: B)")
    rows.insert(1, "Event Name", events)
    rows.insert(2, "Repeat Instance", 1)
    # A second instance with somebody else's answers must not be counted.
    later = rows[: size // 5].assign(
        **{c: rows[c][::-1].to_numpy()[: size // 5] for c in frames[0]}
    )
    later = later[rows[list(frames[0])][: size // 5].isin(categories).any(axis=1).to_numpy()]
    return pd.concat([later.assign(**{"Repeat Instance": 2}), rows]).rename(
        columns={"id": "Record ID"}
    )


def write_file(rng, rows, items, directory):
    """Write the table in a random format, perhaps with extra header rows or totals."""
    is_numeric = not rows.filter(items).map(lambda cell: isinstance(cell, str)).any(axis=None)
    form = choose_one(rng, {"csv": 5, "semicolons": 1, "xlsx": 1, "parquet": 2 * is_numeric})
    if form == "parquet":
        rows[items] = rows[items].map(lambda v: None if v is None else Decimal(f"{v:.10f}"))
        rows.to_parquet(directory / "extract.parquet", index=False)
        return directory / "extract.parquet", form
    extra = choose_one(rng, {"": 6, "headers": 1, "totals": 1 * (is_numeric and len(items) > 1)})
    if extra == "headers":
        texts = [f"The question of {name}?" for name in rows]
        import_ids = [json.dumps({"ImportId": f"QID{index}"}) for index in range(rows.shape[1])]
        top = pd.DataFrame([texts, import_ids][: rng.integers(1, 3)], columns=rows.columns)
        rows = pd.concat([top, rows.astype(object)])
    if extra == "totals":
        totals = {rows.columns[0]: choose_one(rng, ["Total", None]), **rows[items].sum()}
        rows = pd.concat([rows.astype(object), pd.DataFrame([totals])])
    path = directory / ("extract.xlsx" if form == "xlsx" else "extract.csv")
    if form == "xlsx":
        rows.to_excel(path, index=False)
    else:
        rows.to_csv(path, index=False, sep=";" if form == "semicolons" else ",")
    return path, f"{form} {extra}".strip()


def write_export(seed, directory):
    """Write one export; return its path, its true counts by occasion, and its description."""
    rng = np.random.default_rng([18, seed])
    coding, categories, missing = choose_coding(rng)
    layout, item_count = choose_one(rng, LAYOUTS), rng.integers(5, 13)
    names = choose_one(rng, OCCASION_PATTERNS if layout == "columns" else OCCASION_LABELS)
    names = names[:1] if layout in ("plain", "answers") else names
    item_name, size = choose_one(rng, ITEM_NAMES), choose_one(rng, [200, 400, 800, 1500])
    items = [item_name.format(number + 1) for number in range(item_count)]
    reversed_count = rng.integers(1, (item_count + 1) // 2) * (rng.random() < 0.4)
    is_reversed = rng.permutation(item_count) < reversed_count
    has_fractions = coding.startswith("from") and rng.random() < 0.15
    occasions = simulate_occasions(rng, len(names), item_count, len(categories), size)
    frames = [
        pd.DataFrame(
            encode_answers(rng, scores, categories, missing, is_reversed, has_fractions),
            columns=items,
            dtype=object,
        )
        for scores in occasions
    ]
    rows = arrange_rows(rng, layout, frames, names, categories)
    keys = ("id", "sex", "visit", "centre", "linkId", "Record ID", "Event Name", "Repeat Instance")
    path, form = write_file(rng, rows, [name for name in rows if name not in keys], directory)
    truth = [
        [np.bincount(column + 1, minlength=len(categories) + 1)[1:].tolist() for column in scores.T]
        for scores in occasions
    ]
    description = f"{coding} {categories} {missing}; {layout} {names} {items[0]}; {size}; {form}"
    return path, truth, description


def run_export(seed, directory):
    """Return "right", "refused" or "silent difference", and what was exported."""
    path, truth, description = write_export(seed, directory)
    (directory / "draft.yaml").write_text(draft_study(Source(path=str(path)), str(path)))
    try:
        study = load_study(directory / "draft.yaml")
        validated = validate_extract(study, ingest_extract(study))
        validated.raise_if_refused()
    except Refused as refusal:
        return "refused", f"{description}: {refusal}"
    summary = format_summary_json(study.model_copy(update={"min_cell_size": 1}), validated)
    by_occasion = summary.get("counts_by_occasion", {"": summary["counts"]}).values()
    counts = [[c for scale in scales.values() for c in scale.values()] for scales in by_occasion]
    is_right = counts == truth and len(study.scales) == 1
    return "right" if is_right else "silent difference", description


if __name__ == "__main__":
    file_count, first_seed = [*map(int, sys.argv[1:]), *(500, 0)[len(sys.argv) - 1 :]]
    outcomes = Counter()
    for seed in range(first_seed, first_seed + file_count):
        with tempfile.TemporaryDirectory() as directory:
            outcome, description = run_export(seed, Path(directory))
        outcomes[outcome] += 1
        if outcome != "right":
            print(seed, outcome, description, flush=True)
    print(dict(outcomes))
