import json

from promdif.tasks.validate.summary import format_summary_json, format_summary_text


def test_output_describes_no_fewer_people_than_min_cell_size(registry):
    registry.set_cells("site", [0, 1], "MARKER")
    registry.rows["bmi"] = [41.7] + [None] * 199
    registry.rows["item1"] = [3] * 2 + [0, 1] * 99
    study, validated = registry.load_study(), registry.validate_rows()
    summary = format_summary_json(study, validated)
    assert summary["counts"]["mood"]["item1"] == [99, 99, 0, 2]
    assert summary["covariates"]["site"]["levels"]["other"] == 2
    text = format_summary_text(study, validated)
    assert "other <5" in text
    for output in (text, json.dumps(summary)):
        assert "MARKER" not in output and "41.7" not in output
