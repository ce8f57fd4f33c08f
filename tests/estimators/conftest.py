import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest


@pytest.fixture(scope="session")
def mimic_reference():
    """The synthetic data of reference/mimic.R, and what lavaan, mirt and MASS made of them."""
    directory = Path(__file__).parents[1] / "reference"
    data = pd.read_csv(directory / "mimic.csv.gz")
    items = data.filter(like="item")
    return SimpleNamespace(
        complete=items,
        gaps=data.filter(like="gaps").set_axis(items.columns, axis=1),
        covariates=data[["female", "age", "site"]].astype({"site": "category"}),
        results=json.loads((directory / "mimic.json").read_text()),
    )


@pytest.fixture(scope="session")
def pcm_reference():
    """The synthetic data of reference/marginal_pcm.R, and what mirt and TAM made of them."""
    directory = Path(__file__).parents[1] / "reference"
    data = pd.read_csv(directory / "marginal_pcm.csv.gz")
    before = data.filter(like="before")
    return SimpleNamespace(
        before=before,
        after=data.filter(like="after").set_axis(before.columns, axis=1),
        covariates=data[["group", "age"]],
        results=json.loads((directory / "marginal_pcm.json").read_text()),
    )
