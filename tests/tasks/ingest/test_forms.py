"""One synthetic data set, written in every supported form, gives the same prepared data."""

import zipfile

import fsspec
import numpy as np
import pandas as pd
import pyreadstat
import pytest
import sqlalchemy as sa

LABELS = {0: "Not at all", 1: "Several days", 2: "Most days", 3: "Every day"}
WRITERS = []


def register_writer(write):
    WRITERS.append(write)
    return write


def convert_to_floats(registry):
    return registry.rows.astype(dict.fromkeys([*registry.items, "sex"], float))


def convert_to_labels(registry):
    return registry.rows.assign(
        **{item: registry.rows[item].map(LABELS) for item in registry.items},
        sex=registry.rows.sex.map({1: "Male", 2: "FEMALE "}),
    )


@register_writer
def write_shuffled_gzipped_tabs(registry):
    return registry.write_csv(
        registry.rows.sample(frac=1, random_state=1), "extract.tsv.gz", sep="\t"
    )


@register_writer
def write_zipped_on_a_mac(registry):
    with zipfile.ZipFile(registry.directory / "extract.zip", "w") as archive:
        archive.writestr("__MACOSX/._extract.csv", b"\0\5")
        archive.writestr("extract.csv", registry.rows.to_csv(index=False))
    return "extract.zip"


@register_writer
def write_semicolons_and_decimal_commas_from_windows(registry):
    options = {"sep": ";", "decimal": ",", "encoding": "cp1252", "lineterminator": "\r\n"}
    return registry.write_csv(convert_to_floats(registry), **options)


@register_writer
def write_utf16_with_titles_and_empty_rows_and_columns(registry):
    rows = registry.rows.rename(columns=lambda name: f" {name.upper()} ").assign(**{"": None})
    lines = rows.to_csv(index=False, sep="\t").splitlines()
    text = "\n".join(["Registry export", "", *lines[:50], "", "\t" * 8, "  ", *lines[50:], "", ""])
    (registry.directory / "extract.txt").write_text(text, encoding="utf-16")
    return "extract.txt"


@register_writer
def write_byte_order_mark_and_words_for_missing(registry):
    for item, word in zip(registry.items, ["NA", ".", "*", "UNK"], strict=True):
        registry.set_cells(item, registry.rows[item].isna(), word)
    return registry.write_csv(encoding="utf-8-sig")


@register_writer
def write_free_text_over_several_lines(registry):
    return registry.write_csv(registry.rows.assign(note='Said "better",\nmostly,\r\nat night'))


@register_writer
def write_answers_as_labels(registry):
    registry.scale["categories"] = LABELS
    return registry.write_csv(convert_to_labels(registry))


@register_writer
def write_coded_from_one_and_reversed(registry):
    registry.rows[registry.items] += 1
    registry.rows["item2"] = (5 - registry.rows.item2).fillna(9)
    registry.scale |= {"categories": [1, 2, 3, 4], "reversed": ["item2"]}
    return registry.write_csv()


@register_writer
def write_zeros_as_pandas_reads_them_from_sas(registry):
    return registry.write_csv(convert_to_floats(registry).replace(0.0, 5.397605346934028e-79))


@register_writer
def write_parquet(registry):
    rows = convert_to_floats(registry).astype({"bmi": np.float32, "site": "category"})
    rows.to_parquet(registry.directory / "extract.parquet")
    return "extract.parquet"


@register_writer
def write_excel_behind_a_sheet_of_notes(registry):
    with pd.ExcelWriter(registry.directory / "extract.xlsx") as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="notes")
        registry.rows.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    return "extract.xlsx"


@register_writer
def write_spss_with_value_labels_and_user_missing(registry):
    registry.scale["categories"] = list(LABELS.values())
    rows = convert_to_floats(registry).fillna(-99)
    # The file's labels say who is male, whatever the study's codes.
    rows["sex"] = 3 - rows.sex
    labels = dict.fromkeys(registry.items, LABELS) | {"sex": {1: "female", 2: "male"}}
    missing = {item: [-99] for item in registry.items}
    path = registry.directory / "extract.sav"
    pyreadstat.write_sav(rows, path, variable_value_labels=labels, missing_ranges=missing)
    return path.name


@register_writer
def write_stata_with_extended_missing(registry):
    rows = convert_to_floats(registry)
    rows["item1"] = rows.item1.astype(object).fillna("a")
    pyreadstat.write_dta(rows, registry.directory / "x.dta", missing_user_values={"item1": ["a"]})
    return "x.dta"


@register_writer
def write_sas_transport(registry):
    pyreadstat.write_xport(convert_to_floats(registry), registry.directory / "extract.xpt")
    return "extract.xpt"


@register_writer
def write_json_lines(registry):
    registry.set_cells("item1", registry.rows.item1.isna(), "NA")
    registry.rows.to_json(registry.directory / "extract.jsonl", orient="records", lines=True)
    return "extract.jsonl"


@register_writer
def write_sql_table(registry):
    engine = sa.create_engine(f"sqlite:///{registry.directory}/registry.db", poolclass=sa.NullPool)
    registry.rows.to_sql("answers", engine, index=False)
    return {"url": "sqlite:///registry.db", "table": "answers"}


@register_writer
def write_sql_query(registry):
    return {
        "url": write_sql_table(registry)["url"],
        "query": "select * from answers where id != ':x%'",
    }


@register_writer
def write_glob_of_files_with_columns_in_other_orders(registry):
    registry.write_csv(registry.rows[:70], "part1.csv")
    registry.write_csv(registry.rows.iloc[70:, ::-1], "part2.csv")
    return "part*.csv"


@register_writer
def write_fsspec_url(registry):
    with fsspec.open("memory://registry/extract.csv", "w", encoding="utf-8") as file:
        registry.rows.to_csv(file, index=False)
    return "memory://registry/extract.csv"


@register_writer
def write_two_files_joined(registry):
    people = registry.rows[["id", "sex", "bmi", "site"]][::-1].rename(columns={"id": "patient"})
    return [
        registry.write_csv(registry.rows[["id", *registry.items]]),
        {"path": registry.write_csv(people, "people.csv"), "rename": {"patient": "id"}},
    ]


@register_writer
def write_one_row_per_answer(registry):
    rows = registry.rows.astype(object).melt(["id", "site"], var_name="linkId").dropna()
    is_decimal = rows.linkId == "bmi"
    rows = rows.assign(decimal=rows.value.where(is_decimal), value=rows.value.mask(is_decimal))
    answers = {"item": "linkId", "value": ["value", "decimal"]}
    return {"path": registry.write_csv(rows), "answers": answers}


@register_writer
def write_redcap_with_labels(registry):
    registry.scale["categories"] = LABELS
    rows = convert_to_labels(registry)
    forms = [["sex", "bmi", "site"], registry.items[:2], registry.items[2:]]
    rows = pd.concat([rows[["id", *columns]] for columns in forms]).sort_values("id")
    return {"path": registry.write_csv(rows), "redcap": True}


@pytest.mark.parametrize("write", WRITERS, ids=lambda write: write.__name__)
def test_every_form_gives_the_same_prepared_data(write, registry, plainly_prepared):
    prepared = registry.prepared(write(registry))
    registry.assert_same(prepared, plainly_prepared)
    assert registry.get_flow(prepared)["accepted"] == 200


def test_the_plain_form_gives_back_the_rows_written(registry, plainly_prepared):
    (data,) = plainly_prepared.scales
    actual = pd.concat([data.items, data.covariates], axis=1).loc[
        data.items.index.repeat(data.counts)
    ]
    written = registry.rows.assign(sex=registry.rows.sex.map({1: "male", 2: "female"}))
    types = dict.fromkeys(registry.items, float) | {"sex": str, "site": str}
    actual, written = (
        rows[actual.columns].astype(types).sort_values(list(actual), ignore_index=True)
        for rows in (actual, written)
    )
    pd.testing.assert_frame_equal(actual, written)


@pytest.mark.parametrize(
    "write", [write_two_files_joined, write_one_row_per_answer, write_redcap_with_labels]
)
def test_partitions_change_nothing(write, registry, plainly_prepared):
    source = write(registry)
    n_rows = len(pd.read_csv(registry.directory / "extract.csv"))
    registry.assert_same(registry.prepared(source, partition_rows=n_rows // 2), plainly_prepared)


@pytest.mark.slow
@pytest.mark.parametrize(
    "where",
    [
        {"table": "public.Answers"},
        {"query": """select * from "Answers" where id::text not like '%:x'"""},
    ],
)
def test_postgresql_gives_the_same(registry, plainly_prepared, postgres_url, monkeypatch, where):
    engine = sa.create_engine(postgres_url, poolclass=sa.NullPool)
    registry.rows.to_sql("Answers", engine, index=False, dtype={"bmi": sa.Numeric(4, 1)})
    monkeypatch.setenv("REGISTRY_URL", engine.url.render_as_string(hide_password=False))
    source = {"url": "${REGISTRY_URL}", **where}
    registry.assert_same(registry.prepared(source), plainly_prepared)
