"""Layouts and types that survey tools, spreadsheets and databases export."""

import secrets
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import sqlalchemy as sa

from promdif.schemas.errors import Refused
from promdif.tasks.ingest.extract import fingerprint_sources

LABELS = ["Never", "Sometimes", "Often", "Always"]


def prepend_rows(rows, *extra):
    return pd.concat([pd.DataFrame(extra, columns=rows.columns), rows.astype(object)])


@pytest.mark.parametrize("header_count", [1, 2])
@pytest.mark.parametrize("is_labelled", [False, True])
def test_extra_header_rows_are_skipped(registry, header_count, is_labelled):
    rows, expected = registry.rows.copy(), registry.count_answers()
    if is_labelled:
        rows[registry.items] = rows[registry.items].astype(object).replace(dict(enumerate(LABELS)))
        registry.scale["categories"] = LABELS
    extra = [[f"How is\nyour {name}?" for name in rows], ['{"ImportId":"QID1"}'] * rows.shape[1]]
    summary = registry.summarise_rows(registry.write_csv(prepend_rows(rows, *extra[:header_count])))
    assert (summary["rows_read"], summary["rows_skipped"]) == (200, header_count)
    assert summary["counts"]["mood"] == expected


@pytest.mark.parametrize("label", ["Total", "Grand total:", "Toplam", None])
@pytest.mark.parametrize("order", [1, -1])
def test_row_of_sums_is_skipped_at_either_end(registry, plainly_prepared, label, order):
    totals = pd.DataFrame([{"id": label, **registry.rows[registry.items].sum()}])
    rows = pd.concat([registry.rows, totals][::order])[registry.rows.columns]
    registry.assert_same(registry.prepared(registry.write_csv(rows)), plainly_prepared)


def test_sums_and_means_are_skipped_and_listed(registry):
    footer = registry.rows[registry.items].agg(["sum", "mean"]).reset_index(names="id")
    validated = registry.validate_rows(registry.write_csv(pd.concat([registry.rows, footer])))
    assert validated.warnings == ()
    assert any("row 202, 203 of extract.csv" in check.detail for check in validated.checks)


@pytest.mark.parametrize("value", ["Refused", 99])
def test_unusual_first_and_last_rows_are_still_data(registry, value):
    for item in registry.items:
        registry.set_cells(item, [0, 199], value)
    registry.rows["id"] = "P" + registry.rows["id"]
    summary = registry.summarise_rows(covariates={})
    assert (summary["rows_read"], summary["rows_quarantined"]) == (200, 2)


def test_duplicate_column_names_are_selected_by_number(registry):
    second = registry.rows[registry.items].clip(upper=2)
    path = registry.write_csv(pd.concat([registry.rows, second], axis=1))
    with pytest.raises(Refused, match=r"item1#1 for the first or item1#2 for the second"):
        registry.validate_rows(path)
    renamed = {"path": path, "rename": {f"{item}#2": item for item in registry.items}}
    assert registry.summarise_rows(renamed)["counts"]["mood"] == registry.count_answers(second)
    expected = list(registry.count_answers().values())
    registry.scale["items"] = [f"{item}#1" for item in registry.items]
    assert list(registry.summarise_rows(path)["counts"]["mood"].values()) == expected


@pytest.mark.parametrize("scale", [2, 3, 10])
def test_decimal_answers_ids_and_numbers_are_read(registry, plainly_prepared, scale):
    rows = registry.rows.astype({"id": int})
    columns = {
        name: pa.array(
            [None if pd.isna(v) else Decimal(str(v)) for v in rows[name]], pa.decimal128(38, scale)
        )
        for name in ("id", "bmi", *registry.items)
    }
    pyarrow.parquet.write_table(pa.table(columns), registry.directory / "extract.parquet")
    sources = ["extract.parquet", registry.write_csv(rows[["id", "sex", "site"]])]
    registry.assert_same(registry.prepared(sources), plainly_prepared)


@pytest.mark.parametrize("zone", ["Pacific/Auckland", "America/Los_Angeles"])
@pytest.mark.parametrize("writer", ["to_parquet", "to_csv"])
def test_zoned_timestamp_has_the_date_of_its_own_zone(registry, zone, writer):
    times = ["2023-12-31 23:30", "2024-01-01 00:00", "2024-06-30 23:30", "2024-07-01 00:00"]
    rows = registry.rows.assign(seen=pd.to_datetime(np.repeat(times, 50)).tz_localize(zone))
    getattr(rows, writer)(registry.directory / (name := f"extract.{writer[3:]}"), index=False)
    where = {"seen": {"min": date(2024, 1, 1), "max": date(2024, 6, 30)}}
    counts = registry.summarise_rows(name, where=where)["counts"]["mood"]
    assert counts == registry.count_answers(rows[50:150])


def test_repeats_are_ordered_by_instant_across_zones(registry, plainly_prepared):
    later = registry.rows.assign(seen="2024-01-01T09:00:00-05:00", item1=0)
    path = registry.write_csv(pd.concat([later, registry.rows.assign(seen="2024-01-01T12:00:00Z")]))
    prepared = registry.prepared(path, repeats={"keep": "first", "date": "seen"})
    registry.assert_same(prepared, plainly_prepared)


@pytest.mark.parametrize(
    "births", [["1960"], ["1960", "1960-03", "1960-03-31"], ["1960", "13/03/1960"]]
)
def test_partial_birth_dates_give_an_age(registry, births):
    registry.rows = registry.rows.assign(born=np.resize(births, 200), seen="2020-09-01")
    summary = registry.summarise_rows(covariates={"age": {"age_from": ["born", "seen"]}})
    assert summary["rows_accepted"] == 200
    assert summary["covariates"]["age"] == {"missing": 0, "mean": 60}


def test_excel_errors_are_quarantined_and_are_no_level(registry):
    registry.set_cells("item3", 4, "#REF!")
    registry.set_cells("sex", 7, "#VALUE!")
    registry.set_cells("site", slice(20, 29), "#DIV/0!")
    registry.covariates["sex"]["blank"] = "male"
    registry.rows.to_excel(registry.directory / "extract.xlsx", index=False)
    summary = registry.summarise_rows("extract.xlsx")
    assert {q["column"]: q["rows"] for q in summary["quarantined"]} == {"item3": [6], "sex": [9]}
    assert summary["covariates"]["site"]["missing"] == 10


@pytest.mark.parametrize("path", ["lake", "lake/*/*/*.parquet"])
def test_parquet_directory_has_its_partition_keys_as_columns(registry, plainly_prepared, path):
    lake = registry.directory / "lake"
    registry.rows.to_parquet(lake, partition_cols=["site", "sex"])
    (lake / "_SUCCESS").touch()
    registry.assert_same(registry.prepared(path), plainly_prepared)
    before = fingerprint_sources(registry.load_study(path))
    next(lake.glob("site=*")).rename(lake / "site=Bern")
    assert fingerprint_sources(registry.load_study(path)) != before


def test_delta_table_is_refused(registry):
    registry.rows.to_parquet(registry.directory / "lake", partition_cols=["site"])
    (registry.directory / "lake/_delta_log").mkdir()
    (registry.directory / "lake/_delta_log/0.json").touch()
    with pytest.raises(Refused, match="export it as plain Parquet"):
        registry.validate_rows("lake")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("encoding", "written_as"), [("LATIN1", "utf8"), ("SQL_ASCII", "utf8"), ("SQL_ASCII", "latin1")]
)
def test_postgresql_encodings(
    registry, plainly_prepared, postgres_url, monkeypatch, encoding, written_as
):
    name, url = f"test_{secrets.token_hex(6)}", sa.make_url(postgres_url)
    with sa.create_engine(
        url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT"
    ).connect() as admin:
        admin.exec_driver_sql(
            f"create database {name} encoding '{encoding}' locale 'C' template template0"
        )
    url = url.set(database=name)
    engine = sa.create_engine(
        url, poolclass=sa.NullPool, connect_args={"client_encoding": written_as}
    )
    registry.rows.to_sql(
        "answers", engine, index=False, dtype=dict.fromkeys(registry.items, sa.Numeric(38, 10))
    )
    monkeypatch.setenv("REGISTRY_URL", url.render_as_string(hide_password=False))
    source = {"url": "${REGISTRY_URL}", "table": "answers"}
    if written_as == "latin1":
        with pytest.raises(Refused, match="set `encoding`"):
            registry.prepared(source)
        source["encoding"] = "latin1"
    registry.assert_same(registry.prepared(source), plainly_prepared)
