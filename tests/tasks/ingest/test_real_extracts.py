from pathlib import Path

import pytest
import yaml

from promdif.schemas.study import load_study
from promdif.tasks.ingest.extract import ingest_extract
from promdif.tasks.prepare.scales import prepare_scales
from promdif.tasks.validate.extract import validate_extract

EXAMPLES = Path(__file__).parents[3] / "examples"


def prepare_study(path, *sources):
    study = load_study(path, [str(source) for source in sources])
    return prepare_scales(study, validate_extract(study, ingest_extract(study)))


def test_the_nhanes_files_joined_are_the_rows_of_their_cycle(real_data, registry):
    document = yaml.safe_load((EXAMPLES / "nhanes.yaml").read_text())
    path = registry.directory / "nhanes.yaml"
    path.write_text(yaml.safe_dump(document | {"where": {"cycle": "2017-2018"}}))
    pooled = prepare_study(path, real_data / "nhanes_phq9.csv")
    path.write_text(yaml.safe_dump(document | {"source": ["answers", "demographics"]}))
    joined = prepare_study(path, real_data / "files/DPQ_J.xpt", real_data / "files/DEMO_J.xpt")
    registry.assert_same(joined, pooled)
    assert registry.get_flow(joined)["accepted"] == registry.get_flow(pooled)["accepted"] == 5533


def test_the_nhs_archive_is_the_long_file(real_data, registry):
    archive = prepare_study(
        EXAMPLES / "nhs-hip-original.yaml", next(real_data.glob("files/Hip*.zip"))
    )
    long = prepare_study(EXAMPLES / "nhs-hip-change.yaml", real_data / "nhs_hip_long.csv.gz")
    (actual,), (expected,) = (result.scales[0].pairs.values() for result in (archive, long))
    assert actual.counts.tolist() == expected.counts.tolist()
    for occasion in ("before", "after"):
        left, right = getattr(actual, occasion), getattr(expected, occasion)
        assert left.set_axis(right.columns, axis=1).equals(right)
    assert list(archive.tables["category_map"].n) == list(long.tables["category_map"].n)


def test_only_the_last_phq9_item_is_merged(real_data):
    result = prepare_study(EXAMPLES / "nhanes.yaml", real_data / "nhanes_phq9.csv")
    (data,) = result.scales
    assert data.items.max().tolist() == [3] * 8 + [1]
    assert data.counts[data.items.notna().all(axis=1)].sum() == 41_714


@pytest.mark.parametrize("name", ["help-sf36", "nhs-hip", "promis-anxiety"])
def test_the_other_examples_fit_their_data(real_data, name):
    path = EXAMPLES / f"{name}.yaml"
    result = prepare_study(path, real_data / Path(load_study(path).source[0].path).name)
    assert result.scales and not result.skipped and result.tables["quarantined_rows"].empty
