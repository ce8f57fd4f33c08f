"""How often is the verdict right on synthetic registries whose true bias is known?

    python benchmarks/simulations/verdicts.py uniform no_dif --replicates 100 --output table.md

Each scenario gives one Markdown row. Shares are of all replicates, so a failure counts as a miss.
RMSE is over the replicates with an estimate, and the attrition error is their mean.
"""

import argparse
import runpy
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import registries
import yaml

from promdif.estimators import fit_longitudinal_mnlfa, fit_mnlfa
from promdif.estimators.errors import NotConverged, NotEstimable
from promdif.estimators.post_estimation.impact.rows import (
    ADJUST,
    COMPARABLE,
    NOT_COMPARABLE,
    TOO_FEW,
    ImpactRow,
    VerdictRow,
)
from promdif.estimators.tables import build_table

COVARIATES = ["group", "sex", "age"]
VERDICTS = (COMPARABLE, ADJUST, NOT_COMPARABLE, TOO_FEW)
COLUMNS = (
    *("scenario", "replicates", "true bias", *VERDICTS, "unaffected comparable"),
    *("bias RMSE", "bias coverage", "adjusted coverage", "attrition error", "failures"),
)


class Generator(NamedTuple):
    """`simulate(name, seed)` and `compute_truth(name)`, as in `registries`."""

    simulate: Callable
    compute_truth: Callable


class Results(NamedTuple):
    """The tables of all replicates; `stratum` is the replicate."""

    verdicts: pd.DataFrame
    impact: pd.DataFrame


def fit_replicate(design, frame):
    """One registry through the Python API."""
    items, covariates = frame.filter(regex=r"^q\d+$"), frame[COVARIATES]
    survey = {
        "weights": frame.weight if design.sampling else None,
        "clusters": frame.site if design.people_per_site else None,
    }
    if design.occasion_count == 1:
        return fit_mnlfa(items, covariates, **survey)
    return fit_longitudinal_mnlfa(items, covariates, frame.id, frame.occasion, **survey)


def run_through_api(design, frames):
    """Fit each of `frames`. A failed replicate has no rows."""
    verdicts, impact = [build_table(VerdictRow, ())], [build_table(ImpactRow, ())]
    for replicate, frame in enumerate(frames):
        try:
            tables = fit_replicate(design, frame).tables()
        except (NotConverged, NotEstimable) as error:
            print(f"replicate {replicate}: {error}", file=sys.stderr)
            continue
        verdicts.append(tables["verdicts"].assign(stratum=replicate))
        impact.append(tables["impact"].assign(stratum=replicate))
    return Results(pd.concat(verdicts, ignore_index=True), pd.concat(impact, ignore_index=True))


def build_study(design):
    """A study file's keys. The joint model and `findings` run whatever `analyses` lists."""
    items = [f"q{index + 1}" for index in range(design.item_count)]
    study = {
        "name": "scenario",
        "by": "replicate",
        "scales": {"scale": {"items": items, "categories": list(range(len(design.steps) + 1))}},
        "covariates": {
            "group": {"levels": [0, 1]},
            "sex": {"levels": [0, 1]},
            "age": {"type": "numeric"},
        },
        "analyses": ["findings"],
        "min_cell_size": 1,
    }
    if design.sampling:
        study["weight"] = "weight"
    if design.people_per_site:
        study["cluster"] = "site"
    if design.occasion_count > 1:
        pairs = [[1, later] for later in range(2, design.occasion_count + 1)]
        study |= {"id": "id", "occasion": {"column": "occasion", "compare": pairs}}
    return study


def run_through_cli(design, frames):
    """Run `promdif run` once, with each of `frames` as a stratum, and read the warehouse."""
    extract = pd.concat(dict(enumerate(frames)), names=["replicate"]).reset_index("replicate")
    if design.occasion_count > 1:
        extract["id"] = extract.groupby(["replicate", "id"]).ngroup()
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        study, source = directory / "study.yaml", directory / "extract.parquet"
        extract.to_parquet(source, index=False)
        study.write_text(yaml.safe_dump(build_study(design)))
        database = directory / "warehouse.db"
        command = [Path(sys.executable).with_name("promdif"), "run", study, "--source", source]
        command += ["--out", directory, "--warehouse", f"sqlite:///{database}"]
        # A run in which some strata fail still publishes the others.
        process = subprocess.run(command, capture_output=True, text=True, check=False)
        if process.returncode:
            print(process.stdout[-2000:], process.stderr[-2000:], file=sys.stderr)
        with closing(sqlite3.connect(database)) as connection:
            return Results(
                pd.read_sql("SELECT * FROM verdicts", connection),
                pd.read_sql("SELECT * FROM impact", connection),
            )


def select_target(design, results):
    """The target comparison's row of `impact` in each replicate."""
    impact = results.impact
    if design.occasion_count > 1:
        impact = impact[impact.occasion == f"1 to {design.occasion_count}"]
    queries = {
        "group": "covariate == 'group'",
        "age": "level == 'middle third' and reference == 'lowest third'",
        "change": "kind == 'response shift'",
        "difference in change": "covariate == 'group' and kind == 'difference in change'",
    }
    return impact.query(queries[design.target])


def summarise_results(design, results, truth, replicate_count):
    """The measures in COLUMNS, from "true bias" on."""
    target = select_target(design, results)
    numbers = target.filter(regex="bias|adjusted").astype(float)
    kinds = ["DIF", "difference in change"][: design.occasion_count]
    unaffected = results.verdicts[results.verdicts.covariate.isin(design.unaffected)]
    unaffected_count = replicate_count * len(design.unaffected) * len(kinds)
    bias, adjusted = truth["bias"], truth["adjusted_difference"]
    # The adjusted difference is that of the people who stayed, so it is not the target here.
    prefix = "attrition_adjusted" if design.dropout else "adjusted"
    errors = numbers[f"{prefix}_difference"] - adjusted
    is_bias_covered = (numbers.bias_low <= bias) & (bias <= numbers.bias_high)
    return {
        "true bias": bias,
        **{name: (target.verdict == name).sum() / replicate_count for name in VERDICTS},
        "unaffected comparable": (unaffected.verdict == COMPARABLE).sum() / unaffected_count,
        "bias RMSE": np.sqrt(((numbers.bias - bias) ** 2).mean()),
        "bias coverage": is_bias_covered.sum() / replicate_count,
        "adjusted coverage": (errors.abs() < 1.96 * numbers[f"{prefix}_se"]).sum()
        / replicate_count,
        "attrition error": errors.mean() if design.dropout else np.nan,
        "failures": replicate_count - int(numbers.bias.count()),
    }


def run_scenario(name, replicate_count, generator, run_replicates=run_through_api):
    """The measures of the scenario `name`, whose comparison is defined in `registries.DESIGNS`."""
    design = registries.DESIGNS[name]
    # The seed 0 is that of the true values.
    frames = (generator.simulate(name, seed) for seed in range(1, replicate_count + 1))
    results = run_replicates(design, frames)
    summary = summarise_results(design, results, generator.compute_truth(name), replicate_count)
    return {"scenario": name, "replicates": replicate_count, **summary}


def format_cell(column, value):
    if not isinstance(value, float):
        return str(value)
    if np.isnan(value):
        return ""
    return f"{value:z.2f}" if column.endswith(("bias", "RMSE", "error")) else f"{value:.0%}"


def write_row(cells, output_path):
    """Print one Markdown row, and append it to `output_path` unless that is None."""
    line = f"| {' | '.join(cells)} |"
    print(line, flush=True)
    if output_path:
        with output_path.open("a") as file:
            print(line, file=file)


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenarios", nargs="*", default=list(registries.DESIGNS))
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--through", choices=("api", "cli"), default="cli")
    parser.add_argument("--output", type=Path, help="a file that each row is appended to")
    parser.add_argument(
        "--generator", default=registries.__file__, help="a file with simulate(name, seed)"
    )
    parser.add_argument(
        "--truth", help="a file with compute_truth(name); by default that of --generator"
    )
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.scenarios if name not in registries.DESIGNS]:
        parser.error(f"scenarios must be among {', '.join(registries.DESIGNS)}; got {unknown}")
    return arguments


def main():
    arguments = parse_arguments()
    generator = Generator(
        runpy.run_path(arguments.generator)["simulate"],
        runpy.run_path(arguments.truth or arguments.generator)["compute_truth"],
    )
    run_replicates = {"api": run_through_api, "cli": run_through_cli}[arguments.through]
    header_path = arguments.output if arguments.output and not arguments.output.exists() else None
    write_row(COLUMNS, header_path)
    write_row(["---"] * len(COLUMNS), header_path)
    for name in arguments.scenarios:
        row = run_scenario(name, arguments.replicates, generator, run_replicates)
        write_row([format_cell(column, row[column]) for column in COLUMNS], arguments.output)


if __name__ == "__main__":
    main()
