"""Writing the guesses as a commented study file."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from promdif.schemas.analysis import get_registry
from promdif.schemas.errors import Refused
from promdif.schemas.limits import MAX_LEVELS
from promdif.schemas.section import DEFAULT_ITEM_KEY
from promdif.schemas.spelling import SITE_NAME, normalise_text
from promdif.schemas.study.source import Source
from promdif.tasks.draft.covariates import find_usual_covariates, guess_covariate
from promdif.tasks.draft.layout import guess_row_keys, guess_table, list_comparisons
from promdif.tasks.draft.occasions import WideGuess, guess_wide_occasions
from promdif.tasks.draft.presets import find_preset
from promdif.tasks.draft.profile import Column, Confidence, Guess, profile_columns
from promdif.tasks.draft.scales import ScaleGuess, guess_scales
from promdif.tasks.ingest.cells import Header
from promdif.tasks.ingest.source import read_source

_SAMPLE_ROWS = 200_000
_MAX_COMMENTED_COVARIATES = 25
# A funnel plot is drafted for this many providers with this many rows each.
_MIN_PROVIDER_COUNT, _MIN_PROVIDER_ROWS = 10, 30


def draft_study(source: Source, location: str) -> str:
    """Draft a study file for a source. `location` is the path that the draft gives for it."""
    source_table = read_source(source, Header(None), _SAMPLE_ROWS)
    if not (columns := profile_columns(source_table)):
        raise Refused(f"{source_table.name} has no named columns")
    table = guess_table(columns)
    wide = guess_wide_occasions(table.columns)
    wide_scales = guess_scales(list(wide.columns)) if wide else []
    used = {c for scale in wide_scales for item in scale.items if wide for c in wide.columns[item]}
    scales = guess_scales([column for column in table.columns if column not in used])
    row_keys = guess_row_keys(table, wide_scales or scales, is_wide=bool(wide_scales))
    used |= {*row_keys.columns, *(c for scale in scales for c in (*scale.items, *scale.excluded))}

    guesses, wide = dict(row_keys.guesses), wide if wide_scales else None
    if wide:
        compare = {"compare": list_comparisons(wide.occasions.value)}
        guesses["occasion"] = Guess(compare, wide.occasions.confidence, wide.occasions.reason)
    sections = _name_scales([(scale, wide) for scale in wide_scales] + [(s, None) for s in scales])
    # A study with occasions side by side needs every scale at each of them.
    active = [name for name, keys in sections.items() if not wide or "columns" in keys]
    source_keys = source.model_dump(exclude_defaults=True) | {"path": location} | table.source_keys
    name = _make_slug(PurePath(location).name.split(".")[0], "-") or "study"
    row_count = len(source_table.cells)
    person_count = len(table.id.text_counts) if table.id else row_count
    lines = [
        f"# Drafted from {row_count:,} rows. Check each guess, then run `promdif validate`.",
        f"name: {_format_yaml(name)}",
        f"source: {_format_yaml(source_keys)}",
        *([] if table.id else ["# id: the column that identifies a person; none was recognised"]),
        *(_format_guess(key, guess) for key, guess in guesses.items()),
        *_format_scales(sections, active),
        *_format_covariates([c for c in table.columns if c not in used], person_count),
        *_format_providers(table.columns),
        _format_analyses(is_longitudinal="occasion" in guesses),
    ]
    guesses |= {f"scales.{n}.{key}": guess for n in active for key, guess in sections[n].items()}
    undecided = {k: g.reason for k, g in guesses.items() if g.confidence == Confidence.UNDECIDED}
    if undecided:
        lines.append("unconfirmed:  # check each of these keys, and then delete its line here")
        lines += [f"  {_format_yaml(key)}: {_format_yaml(why)}" for key, why in undecided.items()]
    return "\n".join(lines) + "\n"


def _format_yaml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_format_yaml(key)}: {_format_yaml(entry)}" for key, entry in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_yaml, value))}]"
    word = r"(?!(null|true|false)$)[a-z_/][\w./-]*( [\w./-]+)*|-?(0|[1-9]\d*)"
    is_plain = isinstance(value, str) and re.fullmatch(word, value, re.IGNORECASE | re.ASCII)
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _format_guess(key: str, guess: Guess) -> str:
    return f"{key}: {_format_yaml(guess.value)}  # guess ({guess.confidence}): {guess.reason}"


def _make_slug(text: str, separator: str = "_") -> str:
    return separator.join(re.findall(r"[^\W_]+", text.casefold()))[:60]


def _name_scales(scales: list[tuple[ScaleGuess, WideGuess | None]]) -> dict[str, dict[str, Guess]]:
    sections: dict[str, dict[str, Guess]] = {}
    for scale, wide in scales:
        name = _make_slug(re.sub(r"(?<=\D)0+$|(?i:\[sq0*| q )$", "", scale.prefix)) or "scale"
        name = f"{name}_{len(sections) + 1}" if name in sections else name
        sections[name] = _build_section(scale, wide)
    return sections


def _build_section(scale: ScaleGuess, wide: WideGuess | None) -> dict[str, Guess]:
    """Return the guess for each of a scale's keys."""
    coding, items = scale.coding, scale.items
    # With `columns`, items are free to drop the words that all their names start with.
    start = scale.prefix.rfind(" ") + 1 if wide else 0
    names = [item.name[start:] for item in items]
    reason = "like columns whose answers correlate"
    if scale.excluded:
        reason += f"; left out: {', '.join(column.name for column in scale.excluded)}"
    keys = {"items": Guess(names, Confidence.LIKELY, reason)}
    if wide:
        columns = {
            occasion: _compress_columns(names, [wide.columns[item][index].name for item in items])
            for index, occasion in enumerate(wide.occasions.value)
        }
        keys["columns"] = Guess(columns, Confidence.LIKELY, "the same items at each occasion")
    by_item = dict(zip(names, coding.categories.value, strict=True))
    usual = list(Counter(map(tuple, by_item.values())).most_common(1)[0][0])
    exceptions = {name: codes for name, codes in by_item.items() if codes != usual}
    labels = "; ".join(normalise_text(items[0].labels[c]) for c in usual if c in items[0].labels)
    keys["categories"] = Guess(
        {DEFAULT_ITEM_KEY: usual} | exceptions if exceptions else usual,
        coding.categories.confidence,
        coding.categories.reason + (labels and f" ({labels})"),
    )
    if coding.missing.value or coding.missing.confidence == Confidence.UNDECIDED:
        keys["missing"] = coding.missing
    if reversed_names := [names[index] for index in coding.reversed.value]:
        keys["reversed"] = Guess(reversed_names, coding.reversed.confidence, coding.reversed.reason)
    if any(item.has_fractions for item in items):
        keys["fractional"] = Guess("missing", Confidence.LIKELY, "some answers look imputed")
    if found := find_preset(scale):
        name, preset = found
        keys = {"instrument": Guess(name, Confidence.LIKELY, "by its name and its coding")} | keys
        keys.pop("reversed", None)
        preset_codes = [list(preset.get_categories(index + 1) or ()) for index in range(len(names))]
        if preset_codes == coding.categories.value:
            del keys["categories"]
    return keys


def _compress_columns(items: list[str], columns: list[str]) -> str | list[str]:
    """Return the pattern with {item} that gives these columns, or else their list."""
    pattern = "{item}".join(columns[-1].rsplit(items[-1], 1))
    return pattern if [pattern.replace("{item}", item) for item in items] == columns else columns


def _format_scales(sections: dict[str, dict[str, Guess]], active: list[str]) -> Iterator[str]:
    if not sections:
        yield "scales: {}  # no run of like columns was found; a scale looks like this:"
        yield "#   mood: {items: [q1, q2, q3], categories: [0, 1, 2, 3], missing: [9]}"
        return
    yield "scales:"
    for name, keys in sections.items():
        indent = "  " if name in active else "  # "
        yield f"{indent}{_format_yaml(name)}:"
        yield from (f"{indent}  {_format_guess(key, guess)}" for key, guess in keys.items())


def _format_covariates(columns: list[Column], person_count: int) -> Iterator[str]:
    usable = {column: keys for column in columns if (keys := guess_covariate(column))}
    chosen = find_usual_covariates(list(usable), person_count)
    yield "covariates:" if chosen else "# covariates:"
    for name, column in chosen.items():
        keys = usable[column]
        is_years = "type" in keys and column.numbers is not None and column.numbers.median() < 100
        keys = keys | {"range": [0, 120]} if name == "age" and is_years else keys
        guess = Guess(keys, Confidence.LIKELY, column.title or "by its name")
        yield f"  {_format_guess(name, guess)}"
    for column in [c for c in usable if c not in chosen.values()][:_MAX_COMMENTED_COVARIATES]:
        name, title = _make_slug(column.name), column.title and f"  # {column.title}"
        yield f"  # {_format_yaml(name)}: {_format_yaml(usable[column])}{title}"


def _format_providers(columns: list[Column]) -> Iterator[str]:
    for column in columns:
        # The whole name must match, since "days in hospital" is no provider.
        name = re.sub(r"(?i)[\W_]*(id|code|name|number)$", "", column.name)
        sizes = column.text_counts
        is_plausible = SITE_NAME.fullmatch(name) and len(sizes) <= MAX_LEVELS
        if is_plausible and (sizes >= _MIN_PROVIDER_ROWS).sum() >= _MIN_PROVIDER_COUNT:
            reason = "by its name; list the covariates to adjust for in `case_mix`"
            guess = Guess({"column": column.name, "case_mix": []}, Confidence.LIKELY, reason)
            yield _format_guess("providers", guess)
            return


def _format_analyses(is_longitudinal: bool) -> str:
    registry = get_registry()
    names = [name for name, analysis in registry.items() if analysis.default]
    if not is_longitudinal:
        return f"# With no `analyses`, these run: {', '.join(names)}."
    names += [name for name, entry in registry.items() if entry.longitudinal and not entry.default]
    return f"analyses: {_format_yaml(names)}  # the usual ones, and those of response shift"
