"""From what `promdif simulate` was asked to its scenarios."""

import hashlib

import pandas as pd
from pydantic import BaseModel

from promdif.estimators.post_estimation.simulation.scenarios import (
    Scenario,
    build_dubuy_scenarios,
    build_registry_scenarios,
)
from promdif.infra.warehouse import Warehouse
from promdif.schemas.errors import Refused


class SimulationPlan(BaseModel, frozen=True):
    """The command's options. `like` names a published study; without it, the design is Dubuy's."""

    like: str | None = None
    version: int | None = None
    scale: str | None = None
    stratum: str | None = None
    methods: tuple[str, ...]
    replicates: int
    sizes: tuple[float, ...]
    group_difference: float = 0.0
    seed: int = 0

    @property
    def name(self) -> str:
        """The study that it is published as, so that the registry's own versions stay current."""
        return "-".join(
            filter(None, ("simulation", self.like or "dubuy", self.scale, self.stratum))
        )

    def compute_fingerprint(self) -> str:
        """Hash the options."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()


def build_scenarios(plan: SimulationPlan, warehouse_url: str) -> list[Scenario]:
    """Build Dubuy's scenarios, or those that match the published study in `plan.like`."""
    sizes = [size for size in dict.fromkeys(plan.sizes) if size]
    if plan.like is None:
        if plan.version or plan.scale or plan.stratum:
            raise Refused("--version, --scale and --stratum go with --like.")
        return build_dubuy_scenarios(sizes, plan.group_difference)
    warehouse = Warehouse.open(warehouse_url)
    run = warehouse.find_run(plan.like, plan.version)
    tables = warehouse.read_frames(run.run_id, ["dimensionality", "pcm_thresholds", "cohort"])
    if any(table.empty for table in tables.values()):
        raise Refused(
            f"Version {run.version} of {plan.like} lacks thresholds or group sizes. They come from "
            "the analyses dimensionality, and pctree or mixture."
        )
    for column, requested in (("scale", plan.scale), ("stratum", plan.stratum)):
        chosen = _select_value(tables["pcm_thresholds"], column, requested)
        tables = {name: table[table[column] == chosen] for name, table in tables.items()}
    thresholds, sd = tables["pcm_thresholds"], float(tables["dimensionality"]["trait_sd"].iloc[0])
    scenarios = build_registry_scenarios(
        thresholds, sd, tables["cohort"], sizes, plan.group_difference
    )
    if not scenarios:
        raise Refused(f"{plan.like} has no covariate with published group sizes for this scale.")
    return scenarios


def _select_value(table: pd.DataFrame, column: str, requested: str | None) -> str:
    choices: list[str] = list(table[column].unique())
    if requested is None and len(choices) == 1:
        return choices[0]
    if requested is None or requested not in choices:
        raise Refused(f"--{column} must be one of {', '.join(choices)}.")
    return requested
