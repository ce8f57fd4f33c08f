"""The Python API, from this process, a script and a notebook kernel."""

import asyncio
import logging
import os
import subprocess
import sys

import pandas as pd
import psutil
import pytest
import yaml

from promdif.flows import PromdifError, Refused, read_results, run_study, validate_study
from promdif.infra.warehouse import Warehouse
from promdif.tasks.publish import publish_run


@pytest.fixture
def study(workspace):
    """The workspace's study as a dict, without its source."""
    document = yaml.safe_load(workspace.study_file.read_text())
    del document["source"]
    return document


def get_process_state():
    loggers = [logging.getLogger(name) for name in ("", "promdif", "prefect", "distributed")]
    return dict(os.environ), [(log.level, log.propagate, log.handlers[:]) for log in loggers]


def test_importing_the_api_loads_no_large_library():
    code = "import sys; from promdif.flows import run_study; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pydantic", "sqlalchemy", "prefect", "dask"} & set(modules)


@pytest.mark.slow
def test_a_dataframe_runs_twice_in_an_event_loop_and_leaves_no_trace(
    workspace, study, monkeypatch, capfd
):
    temporary_directory = workspace.directory / "tmp"
    temporary_directory.mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    workspace.rows.loc[0, "item1"] = "CELLVALUE"
    study["where"] = {"site": {"excluding": ["SECRETFILTER"]}}
    state = get_process_state()

    async def run_in_loop():
        return run_study(study, workspace.rows, workspace.out)

    first = asyncio.run(run_in_loop())
    assert first.tables()["dif_effects"].query("material").item.tolist() == ["item3"]
    report = first.report_path.read_text()
    first.report_path.unlink()
    second = run_study(study, workspace.rows, workspace.out)

    assert (first.version, second.version) == (1, 1)
    assert second.report_path.read_text() == report
    assert workspace.list_statuses() == ["complete", "unchanged"]
    assert read_results(workspace.out, "mood").report_path == second.report_path.resolve()
    assert get_process_state() == state
    files = [*workspace.out.rglob("*"), *temporary_directory.rglob("*")]
    contents = {path: path.read_bytes() for path in files if path.is_file()}
    contents["terminal"] = "".join(capfd.readouterr()).encode()
    assert b"mimic (q) done" in contents["terminal"]
    assert b"mimic (q)" in b"".join(v for k, v in contents.items() if "prefect.db" in str(k))
    for marker in (b"PATIENT", b"CELLVALUE", b"SECRETFILTER"):
        assert [location for location, content in contents.items() if marker in content] == []


@pytest.mark.slow
def test_validation_counts_rows_and_raises_a_refusal(workspace, study):
    result = validate_study(str(workspace.study_file), workspace.directory / "extract.csv")
    assert result.details["rows_accepted"] == 1200 and "1,200" in repr(result)
    workspace.rows.loc[:500, "item2"] = "CELLVALUE"
    with pytest.raises(Refused) as raised:
        validate_study(study, workspace.rows)
    [note] = raised.value.__notes__
    assert "501" in note and "CELLVALUE" not in f"{raised.value}{note}"


def test_errors_name_the_parameter(workspace, study):
    with pytest.raises(TypeError, match="study: expected a path or a dict, not list"):
        run_study([study])
    with pytest.raises(TypeError, match="source: expected a path or a DataFrame, not Series"):
        run_study(study, workspace.rows["id"])
    with pytest.raises(Refused, match="sede"):
        run_study(study | {"sede": 1}, workspace.rows)
    with pytest.raises(Refused, match="no_such_column"):
        validate_study(study | {"id": "no_such_column"}, workspace.rows)
    with pytest.raises(PromdifError, match="no warehouse"):
        read_results(workspace.directory, "mood")


def test_any_version_is_read_and_its_html_is_escaped(workspace):
    warehouse = Warehouse.open(f"sqlite:///{workspace.directory}/warehouse.db", create=True)
    for scale in ("<script>alert(1)</script>", "plain"):
        row = dict.fromkeys(["comparison", "reason", "seconds", "n_used", "headline", "options"])
        row |= {"n_excluded": None, "exclusion_reasons": None}
        row |= {"scale": scale, "stratum": "all", "analysis": "a", "status": "ok", "reused": False}
        with warehouse.begin_run("mood", "hash") as run:
            publish_run(run, {"analysis_status": pd.DataFrame([row])})
    assert read_results(workspace.directory, "mood").version == 2
    result = read_results(workspace.directory / "warehouse.db", "mood", version=1)
    assert result.report_path is None and "mood, version 1: complete" in repr(result)
    assert "&lt;script&gt;" in result._repr_html_() and "<script>" not in result._repr_html_()


@pytest.mark.slow
def test_the_example_script_runs_without_a_main_guard(request, tmp_path):
    script = request.config.rootpath / "examples/run_from_python.py"
    output = subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True)
    assert "item3" in output and "Version 1" in output


@pytest.mark.slow
def test_a_notebook_survives_an_interrupt_and_displays_the_result(workspace):
    from jupyter_client.manager import start_new_kernel

    manager, client = start_new_kernel(startup_timeout=600, cwd=workspace.directory)
    code = "from promdif.flows import run_study\nrun_study('study.yaml', output_directory='out')"
    outputs = []

    def interrupt_run(message):
        if "Validating" in message["content"].get("text", ""):
            manager.interrupt_kernel()

    try:
        reply = client.execute_interactive(code, output_hook=interrupt_run, timeout=600)
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        assert psutil.Process(manager.provisioner.pid).children() == []
        reply = client.execute_interactive(code, output_hook=outputs.append, timeout=600)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    [display] = [one["content"]["data"] for one in outputs if one["msg_type"] == "execute_result"]
    assert "mood, version 1: complete" in display["text/html"]
    assert workspace.list_statuses() == ["failed", "complete"]
