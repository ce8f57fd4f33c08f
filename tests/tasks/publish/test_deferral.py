import pandas as pd
import pytest

from promdif.infra.warehouse import Warehouse
from promdif.tasks.publish import publish_run
from promdif.tasks.publish.deferral import check_deferral
from promdif.tasks.publish.sketch import build_sketch, count_changed_people


def sketch_rows(registry, rows, partition_rows=10**6, **keys):
    source = registry.write_csv(rows)
    totals = registry.validate_rows(source, partition_rows=partition_rows, **keys).totals
    return build_sketch(registry.load_study(source, **keys), totals, b"key")


def test_added_removed_and_changed_people_are_counted(registry):
    rows = registry.rows
    before = sketch_rows(registry, rows)
    twins = pd.concat([rows, rows.iloc[[0] * 6].assign(id=list("abcdef"))])
    changed = rows.assign(bmi=rows.bmi + 0.1 * (rows.index < 2))
    changed.loc[1:3, "item1"] = (changed.item1.fillna(0) + 1) % 4
    for expected, extract in [(0, rows[::-1]), (3, rows[3:]), (6, twins), (4, changed)]:
        assert count_changed_people(before, sketch_rows(registry, extract, 70)) == expected
    assert count_changed_people(before, sketch_rows(registry, rows.assign(bmi=30))) > 100


def test_an_edit_of_the_study_neither_counts_as_people_nor_hides_one(registry):
    before = sketch_rows(registry, registry.rows)
    fewer_items = {"mood": registry.scale | {"items": registry.items[:3]}}
    for keys in ({"covariates": {"site": {}}}, {"scales": {"renamed": fewer_items["mood"]}}):
        assert count_changed_people(before, sketch_rows(registry, registry.rows, **keys)) == 0
        assert count_changed_people(before, sketch_rows(registry, registry.rows[1:], **keys)) == 1


def test_a_person_with_two_occasions_counts_once(registry):
    def sketch_occasions(rows):
        both = pd.concat([rows.assign(time=1), rows.assign(time=2)])
        return sketch_rows(registry, both, occasion={"column": "time", "compare": [1, 2]})

    assert count_changed_people(*map(sketch_occasions, (registry.rows, registry.rows[3:]))) == 3


@pytest.mark.parametrize("has_sketch", [True, False])
def test_a_run_is_deferred_below_min_cell_size(registry, tmp_path, has_sketch):
    warehouse = Warehouse.open(f"sqlite:///{tmp_path}/w.db", create=True)
    first_tables = registry.prepared().tables

    def check_extract(run, removed_count, previous_tables):
        source = registry.write_csv(registry.rows[removed_count:])
        study = registry.load_study(source, min_cell_size=run.min_cell_size)
        totals, tables = registry.validate_rows(source).totals, registry.prepared(source).tables
        return check_deferral(study, run, totals, tables, previous_tables)

    with warehouse.begin_run("test", "hash") as run:
        assert check_extract(run, 0, {}) is None
        run.sketch = run.sketch if has_sketch else None
        publish_run(run, first_tables)
    for removed_count, size, expected in [
        (0, 5, False),
        (2, 5, True),
        (40, 5, False),
        (1, 1, False),
    ]:
        with warehouse.begin_run("test", "hash", size) as run:
            assert bool(check_extract(run, removed_count, first_tables)) == expected
