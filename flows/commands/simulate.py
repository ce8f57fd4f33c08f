"""Measure how often the DIF methods find planted DIF.

Simulates the 56 scenarios of Dubuy et al. (2023) or, with --like, samples with the thresholds and
group sizes of a published run. The rates are printed, and published as a study of their own.
"""

import argparse

from promdif.flows.options import (
    add_cluster_options,
    add_warehouse_options,
    parse_positive_integer,
    read_settings,
)

METHODS = ("rosali_forward", "rosali_backward", "pcm_lasso", "mimic", "proportional_odds")
MAX_EFFECT_SIZE = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments."""
    parser.add_argument("--like", metavar="STUDY", help="a published study, by name")
    parser.add_argument(
        "--version", metavar="N", type=parse_positive_integer, help="default its newest"
    )
    parser.add_argument("--scale", help="which of its scales, if it has several")
    parser.add_argument("--stratum", help="which of its strata, if it has several")
    parser.add_argument(
        "--methods",
        metavar="METHOD",
        nargs="+",
        choices=METHODS,
        default=METHODS[:1],
        help=f"any of {', '.join(METHODS)} (default the first)",
    )
    parser.add_argument(
        "--replicates",
        metavar="N",
        type=parse_positive_integer,
        default=500,
        help="per scenario (default 500)",
    )
    parser.add_argument(
        "--sizes",
        metavar="LOGITS",
        nargs="*",
        type=_parse_effect_size,
        default=[0.3, 0.5],
        help="sizes of DIF to plant, beside none (default 0.3 0.5)",
    )
    parser.add_argument(
        "--group-difference",
        metavar="SDS",
        type=_parse_effect_size,
        default=0.0,
        help="a real difference in the trait between the first covariate's groups",
    )
    parser.add_argument(
        "--seed", metavar="N", type=parse_positive_integer, default=0, help="for other samples"
    )
    add_warehouse_options(parser)
    add_cluster_options(parser)


def run_command(args: argparse.Namespace) -> int:
    """Run the command, and return its exit status."""
    from promdif.flows.services import start_services
    from promdif.tasks.simulation.plan import SimulationPlan, build_scenarios

    settings = read_settings(args)
    plan = SimulationPlan.model_validate(args, from_attributes=True)
    # A mistake is reported before anything is started.
    build_scenarios(plan, settings.warehouse_url)
    with start_services(settings, ["promdif.estimators.post_estimation.simulation.study"]):
        from promdif.flows.simulate import run_simulation

        run_simulation(plan)
    return 0


def _parse_effect_size(text: str) -> float:
    problem = f"expected a number from -{MAX_EFFECT_SIZE} to {MAX_EFFECT_SIZE}, not {text!r}"
    try:
        value = float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(problem) from None
    if not abs(value) <= MAX_EFFECT_SIZE:
        raise argparse.ArgumentTypeError(problem)
    return value
