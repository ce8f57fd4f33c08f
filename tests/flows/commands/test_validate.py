import json
import subprocess
import sys

import pandas as pd
import pytest

from promdif.flows.cli import main


@pytest.fixture
def drafted(tmp_path):
    answers = [0] * 30 + [1] * 20 + [2] * 10
    rows = pd.DataFrame({"q1": answers, "q2": answers, "q3": [2 - code for code in answers]})
    rows.to_csv(tmp_path / "extract.csv", index_label="id")
    assert main(["init", str(tmp_path / "extract.csv"), "--out", str(tmp_path / "study.yaml")]) == 0
    return tmp_path / "study.yaml"


def test_from_a_draft_to_counts_as_scored(drafted, capsys):
    capsys.readouterr()
    assert main(["validate", str(drafted), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["rows_read"], printed["rows_quarantined"]) == (60, 0)
    assert printed["counts"] == {"q": {item: [30, 20, 10] for item in ("q1", "q2", "q3")}}


def test_a_refused_extract_exits_with_2(drafted, capsys):
    other = drafted.with_name("other.csv")
    other.write_text(drafted.with_name("extract.csv").read_text() + "60,7,0,0\n")
    assert main(["validate", str(drafted), "--source", str(other)]) == 2
    assert "q1, first in row 62 of other.csv" in capsys.readouterr().err


def test_a_draft_overwrites_nothing(drafted):
    drafted.write_text("edited")
    assert main(["init", str(drafted.with_name("extract.csv")), "--out", str(drafted)]) == 2
    assert drafted.read_text() == "edited"


@pytest.mark.slow
def test_validate_loads_neither_prefect_nor_dask(drafted):
    script = (
        "import sys; from promdif.flows.cli import main; assert main(sys.argv[1:]) == 0;"
        "assert not {'prefect', 'distributed'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, "validate", drafted]).returncode == 0


def test_json_counts_are_exact_below_min_cell_size(drafted, capsys):
    drafted.write_text(drafted.read_text() + "min_cell_size: 11\n")
    capsys.readouterr()
    assert main(["validate", str(drafted), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["counts"]["q"]["q1"] == [30, 20, 10]
