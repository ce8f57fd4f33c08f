"""A reader holds every version of a synthetic registry, and knows all its patients but one.

The same recoveries must succeed on the owner's exact tables, and fail on the views.
"""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow

ITEMS = [f"item{number}" for number in range(1, 8)]
STUDY = {
    "name": "registry",
    "source": "extract.csv",
    "scales": {"q": {"items": ITEMS, "categories": [0, 1, 2, 3]}},
    "covariates": {
        "sex": {"levels": ["m", "f"]},
        "age": {"type": "numeric"},
        "bmi": {"type": "numeric"},
        # Only the unknown patient is at the outpost, and only one other has a dose.
        "clinic": {"levels": ["north", "south", "outpost"]},
        "dose": {"type": "numeric"},
    },
    "analyses": {"pctree": {}, "mimic": {"covariates": ["sex", "age", "clinic"]}},
}
GRIDS = {"age": np.arange(18.0, 101), "bmi": np.arange(150, 501) / 10}
NIGHT_COUNT, CERTAINTY = 6, 0.99
SECRETS = {*ITEMS, "sex", "age", "bmi", "total", "total of a level", "dose", "small count"}


# What the reader may assume of the errors: none, those of rounding alone, or the documented noise.
MODELS = ("exact", "rounded", "noisy")


def draw_extracts(seed):
    """Return each night's extract and the unknown patient, who is the first to be added."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(300, 900) + np.cumsum([0, 1, *rng.integers(1, 21, NIGHT_COUNT - 1)])
    count, target = sizes[-1], sizes[0]
    latent = 1.5 * rng.normal(size=(count, 1)) + rng.logistic(size=(count, len(ITEMS)))
    people = pd.DataFrame(np.digitize(latent, [-1.5, 0, 1.5]), columns=ITEMS).assign(
        sex=rng.choice(["m", "f"], count),
        age=rng.integers(18, 101, count),
        bmi=rng.normal(28, 4, count).clip(15, 50).round(1),
        clinic=rng.choice(["north", "south"], count),
        dose=np.nan,
    )
    people.loc[target, "clinic"] = "outpost"
    people.loc[[0, target], "dose"] = rng.permutation(np.arange(1001.0, 1090))[:2]
    return [people.head(size) for size in sizes], target


class Reader:
    """Sees the tables whose names begin with `prefix`, in each version that has the patient."""

    def __init__(self, path, prefix, extracts, target):
        with closing(sqlite3.connect(path)) as connection:
            runs = pd.read_sql("SELECT run_id, version FROM runs ORDER BY run_id", connection)
            names = ("category_map", "cohort", "impact", "analysis_status", "sample_flow")
            self.tables = {
                name: pd.read_sql(f"SELECT * FROM {prefix}{name}", connection) for name in names
            }
        nights = zip(runs.run_id, runs.version.notna(), extracts, strict=True)
        published = {run_id: rows for run_id, is_published, rows in nights if is_published}
        self.known = {
            run_id: rows.drop(index=target, errors="ignore") for run_id, rows in published.items()
        }
        self.is_present = np.array([target in rows.index for rows in published.values()], float)

    def read_history(self, table, column, **filters):
        """One cell in every version; NaN where it is withheld."""
        rows = self.tables[table]
        for name, value in filters.items():
            rows = rows[rows[name] == value]
        return rows.groupby("run_id")[column].first().reindex(self.known).to_numpy(float)

    def compute_history(self, function):
        return np.array([function(rows) for rows in self.known.values()], float)

    def list_count_equations(self):
        """(column, value): the published count, less the known people, in every version."""
        cells = {
            (item, code): ("category_map", "item", "original")
            for item in ITEMS
            for code in range(4)
        }
        cells |= {("sex", level): ("cohort", "covariate", "level") for level in ("m", "f")}
        return {
            (name, value): self.read_history(table, "n", **{name_column: name, value_column: value})
            - self.compute_history(lambda rows, n=name, v=value: (rows[n] == v).sum())
            for (name, value), (table, name_column, value_column) in cells.items()
        }

    def get_sum_equation(self, name):
        """The published mean times the head count, less the known people's sum."""
        counts = self.compute_history(len) + self.is_present
        sums = counts * self.read_history("cohort", "mean", covariate=name)
        return sums - self.compute_history(lambda rows: rows[name].sum())

    def solve_linear_equations(self):
        """Solve all counts and means by least squares; a solution counts if it is consistent."""
        equations = self.list_count_equations() | {
            (n, None): self.get_sum_equation(n) for n in GRIDS
        }
        design = np.kron(np.eye(len(equations)), self.is_present[:, None])
        observed = np.concatenate(list(equations.values()))
        is_shown = ~np.isnan(observed)
        solution, *_ = np.linalg.lstsq(design[is_shown], observed[is_shown])
        residuals = np.abs(observed - design @ solution).reshape(len(equations), -1)
        inconsistent = {
            name
            for (name, _), row in zip(equations, residuals, strict=True)
            if not row.max() < 1e-6
        }
        return {
            name: x if value is None else value
            for (name, value), x in zip(equations, solution.round(6), strict=True)
            if name not in inconsistent and (value is None or x == 1)
        }

    def compute_posteriors(self, model, sex):
        """The probability of each value of each secret. The total's is given the patient's sex."""
        posteriors, counts = {}, self.list_count_equations()
        for name in (*ITEMS, "sex"):
            cells = {value: cell for (other, value), cell in counts.items() if other == name}
            posteriors[name] = {
                candidate: np.prod(
                    [
                        compute_likelihood(cell - self.is_present * (value == candidate), model, 5)
                        for value, cell in cells.items()
                    ]
                )
                for candidate in cells
            }
        for name, grid in GRIDS.items():
            unit = 2 * self.compute_history(lambda rows, name=name: rows[name].std())
            sums = self.get_sum_equation(name)
            posteriors[name] = {
                x: compute_likelihood((sums - self.is_present * x) / unit, model) for x in grid
            }
        differences = self.read_history("impact", "raw_difference", covariate="sex")
        smaller = self.compute_history(lambda rows: rows.sex.value_counts().min())
        unit = 2 * self.read_history("impact", "raw_se", covariate="sex") / np.sqrt(smaller)
        posteriors["total"] = {
            total: compute_likelihood(
                (differences - self.predict_differences(sex, total)) / unit, model
            )
            for total in range(3 * len(ITEMS) + 1)
        }
        return {
            name: pd.Series(weights) / (sum(weights.values()) or np.inf)
            for name, weights in posteriors.items()
        }

    def predict_differences(self, sex, total):
        means = {}
        for level in ("m", "f"):
            groups = [rows[rows.sex == level][ITEMS].sum(axis=1) for rows in self.known.values()]
            added = self.is_present * (level == sex)
            means[level] = ([g.sum() for g in groups] + added * total) / (
                [len(g) for g in groups] + added
            )
        return means["f"] - means["m"]

    def recover_from_small_groups(self):
        """The recoveries that need only the newest version."""
        run_id, known = list(self.known.items())[-1]
        impact = self.tables["impact"].query(f"run_id == {run_id}")
        recovered = {}
        for difference in impact.query("level == 'outpost'").raw_difference.dropna():
            reference_mean = known.query("clinic == 'north'")[ITEMS].sum(axis=1).mean()
            recovered["total of a level"] = round(difference + reference_mean, 6)
        for labels in impact.query("covariate == 'dose'")[["level", "reference"]].to_numpy():
            values = set(pd.to_numeric(labels, errors="coerce")) - {known.dose.max()}
            recovered["dose"] = values.pop()
        # MIMIC leaves a small level out. The difference counts if every version agrees on it.
        answered = self.read_history("sample_flow", "n", step="all answered")
        left_out = answered - self.read_history("analysis_status", "n_used", analysis="mimic")
        if len(values := set(left_out[self.is_present > 0])) == 1:
            recovered["small count"] = values.pop()
        return recovered


def compute_likelihood(errors, model, step=0):
    """Of one cell's errors in all versions, in multiples of one person's effect."""
    versions = np.flatnonzero(~np.isnan(errors))
    if model != "noisy":
        return float((np.abs(errors[versions]) < 1e-6 + step / 2 * (model == "rounded")).all())
    blocks = (versions + 1) // np.array([1, 4, 16, 64, 10**9])[:, None]
    covariance = 0.95**2 * (blocks[:, :, None] == blocks[:, None, :]).sum(axis=0)
    covariance += np.eye(len(versions)) * max(step, 2) ** 2 / 12
    return np.exp(-errors[versions] @ np.linalg.solve(covariance, errors[versions]) / 2)


def get_truth(extracts, target):
    patient = extracts[-1].loc[target]
    total = patient[ITEMS].sum()
    return patient.to_dict() | {"total": total, "total of a level": total, "small count": 1}


def list_recovered_secrets(reader, truth):
    claims = [*reader.solve_linear_equations().items(), *reader.recover_from_small_groups().items()]
    for model in MODELS:
        for name, posterior in reader.compute_posteriors(model, truth["sex"]).items():
            claims += [(name, value) for value in posterior.index[posterior > CERTAINTY]]
    return {name for name, value in claims if value == truth[name]}


@pytest.fixture(scope="module", params=range(3))
def registry(request, publish_extracts):
    extracts, target = draw_extracts(request.param)
    return publish_extracts(STUDY, extracts, request.param), extracts, target


def test_the_exact_tables_disclose_the_patient(registry):
    warehouse, extracts, target = registry
    reader = Reader(warehouse.database.path, "", extracts, target)
    # Whether `impact` has numbers for a small group is its analysis's choice.
    expected = SECRETS - {"total of a level", "dose"}
    assert list_recovered_secrets(reader, get_truth(extracts, target)) >= expected


def test_the_views_determine_nothing(registry):
    warehouse, extracts, target = registry
    reader = Reader(warehouse.database.path, "history_", extracts, target)
    truth = get_truth(extracts, target)
    assert list_recovered_secrets(reader, truth) == set()
    # The noisy model fits the views, so the reader does not fail through a wrong assumption.
    for name, posterior in reader.compute_posteriors("noisy", truth["sex"]).items():
        assert posterior[truth[name]] > 0.01 / len(posterior)


def test_only_nights_with_enough_new_people_are_published(registry):
    warehouse, extracts, _ = registry
    published_size = 0
    for run, rows in zip(reversed(warehouse.list_runs()), extracts, strict=True):
        assert (run.status == "deferred") == (len(rows) - published_size < 5)
        published_size = len(rows) if run.version else published_size


def test_reports_exports_and_commands_hold_nothing_beyond_the_views(registry, tmp_path, capsys):
    from promdif.flows.api import read_results
    from promdif.flows.cli import main
    from promdif.infra.warehouse.tables import get_result_tables

    def read_routes(directory):
        options = ["--out", str(directory)]
        commands = [["report"], ["export"], ["show"], ["show", "--table", "impact"], ["diff"]]
        assert all(main([*command, *options]) == 0 for command in commands)
        paths = [*directory.glob("reports/*"), *directory.glob("exports/*/*")]
        frames = read_results(directory, "registry").tables()
        return (
            {path.name: path.read_text() for path in paths}
            | {name: frame.to_csv() for name, frame in frames.items()}
            | {"printed": capsys.readouterr().out.replace(str(directory), "")}
        )

    source = registry[0].database.path
    with (
        closing(sqlite3.connect(source)) as full,
        closing(sqlite3.connect(tmp_path / source.name)) as copy,
    ):
        full.backup(copy)
        copy.executescript("".join(f"DELETE FROM {name};" for name in get_result_tables()))
    routes = read_routes(source.parent)
    assert routes == read_routes(tmp_path) and "cohort.csv" in routes
    assert not [name for name, text in routes.items() if "outpost" in text]
