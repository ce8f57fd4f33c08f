import numpy as np
import pandas as pd
import pytest
import yaml

from promdif.estimators.item_models.synthetic import draw_graded, draw_pcm
from promdif.schemas.study import load_study
from promdif.tasks.ingest.extract import ingest_extract
from promdif.tasks.prepare.scales import prepare_scales
from promdif.tasks.validate.extract import validate_extract
from promdif.tasks.validate.summary import format_summary_json


class Registry:
    """A small synthetic extract and its study, both for a test to change before it reads them."""

    def __init__(self, directory, n=200):
        rng = np.random.default_rng(7)
        answers = draw_pcm(rng.normal(size=n), np.tile([-1.0, 0.0, 1.0], (4, 1)), rng)
        answers = answers.astype("Int64").mask(rng.random(answers.shape) < 0.04)
        self.directory = directory
        self.items = list(answers)
        self.rows = pd.DataFrame(
            {
                "id": [f"{number:05d}" for number in range(1, n + 1)],
                "sex": rng.integers(1, 3, n),
                "bmi": rng.normal(26, 4, n).round(1),
                "site": rng.choice(["Genève", "Zürich"], n),
                **answers,
            }
        )
        self.scale = {"items": self.items, "categories": [0, 1, 2, 3], "missing": [9]}
        self.covariates = {
            "sex": {"levels": {1: "male", 2: "female"}},
            "bmi": {"range": [5, 90]},
            "site": {},
        }

    def write_csv(self, rows=None, name="extract.csv", **options):
        (self.rows if rows is None else rows).to_csv(self.directory / name, index=False, **options)
        return name

    def load_study(self, source=None, **keys):
        document = {
            "name": "test",
            "source": source or self.write_csv(),
            "id": "id",
            "scales": {"mood": self.scale},
            "covariates": self.covariates,
        }
        path = self.directory / "study.yaml"
        path.write_text(yaml.safe_dump(document | keys, sort_keys=False))
        return load_study(path)

    def validate_rows(self, source=None, previous=None, partition_rows=10**6, **keys):
        study = self.load_study(source, **keys)
        return validate_extract(study, ingest_extract(study, partition_rows), previous=previous)

    def prepared(self, source=None, previous=None, partition_rows=10**6, **keys):
        validated = self.validate_rows(source, previous, partition_rows, **keys)
        return prepare_scales(self.load_study(source, **keys), validated, previous)

    def draw_scale(self, size=1200, item_count=6, category_count=4):
        """Replace the rows by a larger sample of a more reliable scale, without missing answers."""
        rng = np.random.default_rng(11)
        thresholds = np.tile(np.linspace(-3.5, 3.5, category_count + 1)[1:-1], (item_count, 1))
        predictor = np.tile(1.8 * rng.normal(size=(size, 1)), item_count)
        answers = draw_graded(predictor, thresholds, rng)
        self.items = list(answers)
        people = {"id": np.arange(size), "sex": rng.integers(1, 3, size), "bmi": 25.0}
        self.rows = pd.DataFrame({**people, "site": np.resize(list("ABCD"), size), **answers})
        self.scale = {"items": self.items, "categories": list(range(category_count))}

    def summarise_rows(self, source=None, **keys):
        validated = self.validate_rows(source, **keys)
        return format_summary_json(self.load_study(source, min_cell_size=1, **keys), validated)

    def count_answers(self, rows=None):
        rows = self.rows if rows is None else rows
        codes = self.scale["categories"]
        return {item: [int((rows[item] == code).sum()) for code in codes] for item in self.items}

    def set_cells(self, column, rows, value):
        self.rows[column] = self.rows[column].astype(object)
        self.rows.loc[rows, column] = value

    @staticmethod
    def get_flow(prepared, stage="extract"):
        steps = prepared.tables["sample_flow"].query(f"stage == '{stage}'")
        return steps.groupby("step").n.sum().to_dict()

    @staticmethod
    def assert_same(actual, expected):
        for one, other in zip(actual.scales, expected.scales, strict=True):
            assert (one.scale, one.stratum, one.points) == (
                other.scale,
                other.stratum,
                other.points,
            )
            pd.testing.assert_frame_equal(one.items, other.items)
            assert one.pairs.keys() == other.pairs.keys()
            pairs = list(zip(one.pairs.values(), other.pairs.values(), strict=True))
            for left, right in [(one, other), *pairs]:
                pd.testing.assert_frame_equal(left.covariates, right.covariates)
                np.testing.assert_array_equal(left.counts, right.counts)
            for left, right in pairs:
                pd.testing.assert_frame_equal(left.before, right.before)
                pd.testing.assert_frame_equal(left.after, right.after)


@pytest.fixture
def registry(tmp_path):
    return Registry(tmp_path)


@pytest.fixture(scope="session")
def plainly_prepared(tmp_path_factory):
    """What the untouched registry gives from a plain CSV file."""
    return Registry(tmp_path_factory.mktemp("plain")).prepared()
