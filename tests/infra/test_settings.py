from pathlib import Path

import pytest

from promdif.infra.settings import load_settings
from promdif.schemas.errors import Refused


def test_options_override_variables_and_an_empty_variable_is_unset(monkeypatch):
    for name, value in {"OUT": "variable", "WORKERS": "3", "SCHEDULER": ""}.items():
        monkeypatch.setenv(f"PROMDIF_{name}", value)
    settings = load_settings(out="option", workers=None, warehouse="postgresql://u:SECRET@h/d")
    assert (settings.out, settings.workers, settings.scheduler) == (Path("option"), 3, None)
    assert "SECRET" not in repr(settings)


def test_an_invalid_variable_is_named(monkeypatch):
    monkeypatch.setenv("PROMDIF_WORKERS", "many")
    with pytest.raises(Refused, match=r"PROMDIF_WORKERS: .*integer.*'many'"):
        load_settings()
