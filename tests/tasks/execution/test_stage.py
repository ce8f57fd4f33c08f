import pytest

from promdif.schemas.errors import PromdifError, Refused
from promdif.tasks.execution.stage import sanitise_errors
from promdif.tasks.validate.extract import ExtractRefused


def test_a_foreign_error_leaves_neither_its_text_nor_itself_behind():
    with pytest.raises(PromdifError, match="unexpected KeyError") as raised, sanitise_errors():
        raise KeyError("patient-17")
    assert "patient-17" not in str(raised.value)
    assert raised.value.__context__ is None and raised.value.__cause__ is None


def test_a_refusal_keeps_only_its_text():
    refusal = ExtractRefused("Too few rows.")
    refusal.tables = {"validation_results": "small counts"}
    with pytest.raises(Refused, match="Too few rows") as raised, sanitise_errors():
        raise refusal
    assert not vars(raised.value)
