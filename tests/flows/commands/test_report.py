import pytest


@pytest.mark.slow
def test_a_run_writes_the_report_that_the_command_rebuilds(workspace):
    output = workspace.run_command("run", workspace.study_file)
    report = workspace.out / "reports" / "mood-v1.html"
    assert f"Report: {report}" in output
    page = report.read_text()
    assert "↑ women" in page and "random seed 0" in page and "PATIENT" not in page
    assert "Person–item map" in page and "could not be drawn" not in page

    report.unlink()
    workspace.study_file.unlink()
    assert workspace.run_command("report").strip().endswith("mood-v1.html")
    assert report.read_text() == page


@pytest.mark.slow
def test_a_report_that_cannot_be_written_leaves_the_run_published(workspace):
    workspace.out.mkdir()
    (workspace.out / "reports").touch()
    output = workspace.run_command("run", workspace.study_file, status=1)
    assert "mood, version 1: complete" in output and "it has no report" in output
    assert workspace.list_statuses() == ["complete"]
