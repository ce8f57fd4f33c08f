"""The JSON Schema of the study file as it is written, short forms and presets included."""

from typing import Any

from promdif.schemas.analysis import get_registry
from promdif.schemas.instruments import PresetScale, load_presets
from promdif.schemas.study.model import Study, build_analyses_model

_NULL = {"type": "null"}
_STRING = {"type": "string"}
# Sections that may be given as their main value alone.
_SHORT_FORMS = {
    "By": _STRING,
    "Schedule": _STRING,
    "Source": _STRING,
    "Condition": {"type": ["array", "string", "number", "boolean"]},
    "Covariate": _NULL,
}


def build_study_schema() -> dict[str, Any]:
    """Build the JSON Schema that `promdif schema` prints."""
    schema = Study.model_json_schema()
    analyses = build_analyses_model().model_json_schema()
    sections = schema["$defs"] | analyses.pop("$defs")
    for name, short in _SHORT_FORMS.items():
        sections[name] = {"anyOf": [sections[name], short]}
    _add_preset_keys(sections["Scale"])
    for name, options in analyses["properties"].items():
        analyses["properties"][name] = {"anyOf": [{"$ref": options["$ref"]}, _NULL]}
    for key, section, names in (
        ("analyses", analyses, {"enum": list(get_registry())}),
        ("covariates", schema["properties"]["covariates"], _STRING),
    ):
        schema["properties"][key] = {"anyOf": [section, {"type": "array", "items": names}]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "$defs": sections}


def _add_preset_keys(scale: dict[str, Any]) -> None:
    keys = PresetScale.model_json_schema()["properties"]
    keys["instrument"]["examples"] = list(load_presets())
    scale["properties"] = keys | scale["properties"]
    scale["required"] = ["items"]
    scale["anyOf"] = [{"required": ["categories"]}, {"required": ["instrument"]}]
