"""What each published method says of the item–covariate pairs that it examined."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from promdif.estimators.inference.dif_effects import ALPHA, LARGE_LOG_ODDS
from promdif.estimators.inference.shift_effects import UNIFORM

TREE = "pctree"
UNIFORM_FORMS = ("homogeneous", "uniform", UNIFORM)


class Evidence(NamedTuple):
    """`size` is NaN unless it is a shift of the whole item, for `level` against the reference."""

    method: str
    item: str
    covariate: str
    detected: bool = False
    material: bool = False
    level: str | None = None
    size: float = np.nan


def list_evidence(
    tables: Mapping[str, pd.DataFrame], examined: set[tuple[str, str]], comparison: str = ""
) -> Iterator[Evidence]:
    """One analysis's evidence, from its `tables` and the (item, covariate) pairs it `examined`.

    `comparison` names the pair of occasions of a response-shift analysis.
    """
    if "tree_effects" in tables:
        methods, rows = [TREE], _list_tree_evidence(tables)
    elif comparison:
        methods = list(tables["true_change"]["method"].unique())
        effects = tables["response_shift"].assign(covariate=f"occasion {comparison}", level="after")
        examined = {(item, f"occasion {comparison}") for item, _ in examined}
        rows = _list_effect_evidence(effects.rename(columns={"kind": "form"}))
    else:
        methods = list(tables["group_effects"]["method"].unique())
        rows = _list_effect_evidence(tables["dif_effects"])
    yield from (Evidence(method, *pair) for method in methods for pair in sorted(examined))
    yield from rows


def _list_effect_evidence(effects: pd.DataFrame) -> Iterator[Evidence]:
    for row in _list_records(effects):
        is_uniform = row["step"] is None and row["form"] in UNIFORM_FORMS
        size = row["size"] if is_uniform and row["size"] is not None else np.nan
        pair = row["item"], row["covariate"]
        yield Evidence(row["method"], *pair, row["detected"], row["material"], row["level"], size)


def _list_tree_evidence(tables: Mapping[str, pd.DataFrame]) -> Iterator[Evidence]:
    """From the largest node that each covariate splits: deep splits describe small subgroups."""
    splits = (
        tables["tree_nodes"].query("not is_leaf").sort_values("n", ascending=False, kind="stable")
    )
    nodes, effects = splits.drop_duplicates("split_covariate")["node"], tables["tree_effects"]
    for row in _list_records(effects[effects["node"].isin(nodes) & effects["size"].notna()]):
        material = row["material"] and abs(row["size"]) > LARGE_LOG_ODDS
        yield Evidence(TREE, row["item"], row["covariate"], row["p_value"] < ALPHA, material)


def _list_records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("records")
