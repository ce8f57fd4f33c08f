"""The command as a user runs it."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from promdif.infra.warehouse import Warehouse


def test_help_imports_no_large_library():
    code = "import sys, promdif.flows.cli as cli; cli.build_parser(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "promdif.flows.commands.run" in modules
    assert not {"numpy", "pydantic", "sqlalchemy", "prefect", "dask"} & set(modules)


def test_mistakes_get_one_line_before_anything_starts(workspace):
    output = workspace.run_command("run", "study.yaml", "--only", "mimik", status=2)
    assert output.count("\n") == 1 and "mimic" in output
    assert not workspace.out.exists()


def test_an_unwritable_output_directory_is_named(workspace):
    workspace.out.write_text("A file where the directory should be stops even root.")
    output = workspace.run_command("run", "study.yaml", status=1)
    assert (
        output.startswith("promdif: Cannot write to the directory out") and output.count("\n") == 1
    )


def test_nothing_private_is_left_anywhere(workspace, postgres, postgres_url):
    """A good run and a refused one, from a database with a password to another."""
    workspace.rows.loc[0, "item1"] = "CELLVALUE"
    workspace.rows.loc[1, "sex"] = "CELLVALUE"
    workspace.rows.loc[2, "id"] = workspace.rows.loc[3, "id"]
    source = Warehouse.open(postgres_url, create=True).database
    workspace.write_study(source={"url": "${SOURCE}", "table": "extract"})
    arguments = ["run", "study.yaml", "--warehouse", postgres_url]
    output = ""
    for status in (0, 2):
        with source.begin_write() as connection:
            workspace.rows.astype(str).to_sql(
                "extract", connection, if_exists="replace", index=False
            )
        output += workspace.run_command(*arguments, status=status, env={"SOURCE": postgres_url})
        workspace.rows.loc[:500, "item2"] = "CELLVALUE"
    assert "Traceback" not in output and "mood, version 1: complete" in output

    warehouse = Warehouse.open(postgres_url)
    published = [(run, warehouse.read_frames(run.run_id)) for run in warehouse.list_runs()]
    contents = {path: path.read_bytes() for path in workspace.out.rglob("*") if path.is_file()}
    contents["terminal"] = output.encode()
    contents["warehouse"] = str(
        [(run, [t.to_csv() for t in tables.values()]) for run, tables in published]
    ).encode()
    assert b"item3" in contents["warehouse"]
    for marker in ("PATIENT", "CELLVALUE", postgres.password):
        assert [
            location for location, content in contents.items() if marker.encode() in content
        ] == []

    with closing(sqlite3.connect(workspace.out / ".state/prefect/prefect.db")) as prefect:
        tasks = set(prefect.execute("SELECT name, state_type FROM task_run"))
        [(summary,)] = prefect.execute("SELECT data FROM artifact WHERE type = 'markdown'")
        flows = prefect.execute("SELECT state_type FROM flow_run ORDER BY start_time").fetchall()
    assert {(name, "COMPLETED") for name in ("ingest", "mimic (q)", "record refusal")} <= tasks
    assert "version 1" in summary
    assert flows == [("COMPLETED",), ("FAILED",)]


@pytest.mark.slow
@pytest.mark.parametrize("second_out", ["out", "elsewhere"])
def test_two_commands_at_once(workspace, second_out):
    arguments = ["run", "study.yaml", "--force", "--warehouse", workspace.url]
    for process in [
        workspace.start_command(*arguments),
        workspace.start_command(*arguments, "--out", second_out),
    ]:
        workspace.wait_for_exit(process)
    workspace.assert_same_results(workspace.read_tables(1), workspace.read_tables(2))


@pytest.mark.slow
def test_nhanes_runs_twice(workspace, real_data, request):
    arguments = ["run", request.config.rootpath / "examples/nhanes.yaml"]
    arguments += ["--source", real_data / "nhanes_phq9.csv"]
    assert "version 1: complete" in workspace.run_command(*arguments)
    assert "version 2: complete" in workspace.run_command(*arguments, "--only", "mimic")
