import csv

import openpyxl
import pandas as pd
import pytest

from promdif.flows.cli import main
from promdif.infra.warehouse import Warehouse

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1+1", " =1+1", "a;=1+1;", "-1+1"]
PLAIN = ["#N/A", "χ² ≥ 3", "-0.5", "a - b", 'a "b", c']
LABELS = [*FORMULAS, *PLAIN]


@pytest.fixture
def export(tmp_path):
    url = f"sqlite:///{tmp_path}/warehouse.db"
    row = {"scale": "q", "stratum": "all", "size": -0.25, "n_run": 2, "material": True}
    with Warehouse.open(url, create=True).begin_run("mood 1.0", "hash", 1) as run:
        run.record_outcome("complete", {"findings": [row | {"item": label} for label in LABELS]})
    return lambda *options: main(["export", "--out", str(tmp_path), *options])


def test_csv_marks_as_text_only_what_could_run(export, tmp_path):
    assert export() == 0
    directory = tmp_path / "exports" / "mood 1.0-v1"
    assert {path.stem for path in directory.iterdir()} == {"runs", "findings", "dictionary"}
    with (directory / "findings.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    marked = ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "\t'=1+1", " '=1+1", "a;'=1+1;", "'-1+1"]
    assert [row["item"] for row in rows] == [*marked, *PLAIN]
    assert (rows[0]["study"], rows[0]["size"], rows[0]["odds_ratio"]) == ("mood 1.0", "-0.25", "")


def test_an_exact_export_is_separate_and_private(export, tmp_path):
    assert export("--exact") == 0
    [path] = tmp_path.glob("exports/*/findings.csv")
    assert path.parent.name == "mood 1.0-v1-exact" and path.stat().st_mode & 0o077 == 0


def test_excel_keeps_every_label_as_it_is_and_as_text(export, tmp_path):
    assert export("--format", "xlsx") == 0
    book = openpyxl.load_workbook(tmp_path / "exports" / "mood 1.0-v1.xlsx")
    columns = {column[0].value: column[1:] for column in book["findings"].columns}
    assert [(c.value, c.data_type) for c in columns["item"]] == [(label, "s") for label in LABELS]
    assert columns["size"][0].value == -0.25


def test_parquet_keeps_the_types_even_of_an_empty_table(export, tmp_path):
    assert export("--format", "parquet", "--table", "findings", "--table", "impact") == 0
    read = {
        path.stem: pd.read_parquet(path, dtype_backend="numpy_nullable")
        for path in tmp_path.glob("exports/*/*.parquet")
    }
    assert read["findings"]["item"].tolist() == LABELS
    types = read["findings"].dtypes[["n_run", "material", "odds_ratio"]]
    assert types.tolist() == ["Int64", "boolean", "Float64"]
    assert read["impact"].empty and read["impact"].raw_se.dtype == "Float64"
    assert abs(read["runs"].started_at[0] - pd.Timestamp.now("UTC")) < pd.Timedelta("30min")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--table", "finding"], "findings"),
        (["--table", "person_scores"], "--person-level"),
        (["--person-level"], "no person-level scores"),
        (["--format", "xlsx"], "csv or parquet"),
    ],
)
def test_what_cannot_be_exported_writes_nothing(
    export, tmp_path, capsys, monkeypatch, options, message
):
    monkeypatch.setattr("promdif.tasks.export.version.EXCEL_ROWS", len(LABELS) - 1)
    assert export(*options) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "exports").exists()
