import pytest

from promdif.schemas.catalogue import get_catalogue
from promdif.schemas.table import (
    Column,
    Estimate,
    Label,
    Sentence,
    StandardError,
    Subgroup,
    Table,
)


def test_a_column_that_declares_nothing_is_refused():
    with pytest.raises(TypeError, match=r"means\.mean declares nothing"):
        Table("means", "", (Label("item", ""), Column("mean", "")))


@pytest.mark.parametrize("column", [StandardError("se", ""), Estimate("mean", "", unit="sd")])
def test_a_declaration_names_only_columns_of_its_table(column):
    with pytest.raises(ValueError, match="expected a reference to another column"):
        Table("means", "", (column,))


def test_every_table_names_only_tables_that_exist_and_declares_its_head_counts():
    catalogue = get_catalogue()
    for table in catalogue.values():
        for column in table.columns:
            if isinstance(column, Sentence):
                assert set(column.quotes) <= catalogue.keys()
            if isinstance(column, Subgroup):
                assert {column.column, "n"} <= set(catalogue[column.table].stored_column_names)
            if isinstance(column, Label):
                assert column.name != "n" and not column.meaning.startswith("People"), column
