"""The 56 scenarios of Dubuy et al. (2023), as Markdown tables beside the paper's Tables 3 and 4."""

import argparse

import numpy as np
import pandas as pd

from promdif.estimators.post_estimation.simulation.scenarios import (
    DUBUY_SIZES,
    build_dubuy_scenarios,
)
from promdif.estimators.post_estimation.simulation.study import simulate

# Percentages, in the order of the scenarios.
# fmt: off
# FORWARD's significant overall tests and false detections; the lasso's false detections.
TABLE_3 = np.array([
    (5, 4, 50), (6, 3, 50), (7, 6, 44), (6, 3, 54),
    (6, 4, 46), (5, 3, 47), (6, 5, 48), (4, 3, 46),
])
# FORWARD's significant overall tests; its most flexible, flexible and perfect; the lasso's.
TABLE_4 = np.array([
    (31, 4, 3, 2, 5, 3, 0), (27, 5, 4, 3, 6, 3, 0),
    (64, 20, 17, 14, 16, 9, 1), (63, 26, 18, 14, 18, 9, 0),
    (85, 39, 34, 29, 35, 17, 0), (79, 44, 30, 25, 39, 16, 0),
    (99, 90, 73, 67, 80, 42, 1), (99, 91, 66, 59, 83, 46, 2),
    (33, 5, 4, 1, 8, 6, 5), (31, 4, 2, 0, 6, 3, 3),
    (68, 29, 25, 3, 27, 18, 17), (62, 27, 18, 2, 23, 14, 12),
    (91, 56, 49, 6, 49, 26, 25), (79, 51, 35, 5, 49, 24, 23),
    (100, 96, 77, 31, 88, 49, 49), (100, 96, 65, 24, 90, 52, 51),
    (29, 3, 1, 1, 5, 3, 0), (26, 2, 2, 1, 6, 2, 0),
    (68, 23, 20, 18, 17, 9, 0), (58, 21, 13, 10, 17, 8, 0),
    (83, 41, 35, 30, 35, 15, 0), (82, 41, 30, 25, 43, 15, 1),
    (99, 91, 77, 68, 76, 37, 1), (99, 92, 65, 61, 85, 46, 2),
    (34, 6, 6, 1, 10, 6, 6), (32, 7, 5, 1, 9, 5, 4),
    (74, 34, 32, 2, 26, 16, 15), (67, 32, 22, 2, 27, 15, 13),
    (86, 50, 42, 5, 47, 27, 26), (79, 51, 39, 6, 46, 22, 22),
    (100, 95, 81, 26, 86, 54, 53), (99, 96, 65, 22, 89, 51, 50),
    (21, 2, 2, 1, 2, 0, 0), (23, 2, 2, 2, 1, 1, 0),
    (44, 7, 7, 6, 2, 0, 0), (44, 13, 10, 8, 9, 3, 0),
    (58, 19, 18, 13, 7, 2, 0), (67, 26, 22, 18, 20, 6, 0),
    (91, 69, 61, 54, 19, 3, 0), (96, 78, 62, 56, 60, 21, 1),
    (24, 3, 2, 0, 3, 1, 1), (28, 2, 1, 0, 4, 1, 1),
    (48, 13, 11, 1, 8, 4, 4), (52, 17, 13, 2, 15, 6, 6),
    (73, 31, 28, 5, 22, 8, 8), (75, 38, 31, 6, 34, 16, 16),
    (98, 86, 73, 25, 58, 19, 19), (98, 85, 66, 26, 78, 34, 33),
])
# fmt: on
WITHOUT_DIF = ["overall_test", "false_detection", "false_material"]
WITH_DIF = ["most_flexible", "flexible", "perfect"]
PAPER = {
    "rosali_forward": (TABLE_3[:, :2], TABLE_4[:, 1:4]),
    "pcm_lasso": (TABLE_3[:, 2:], TABLE_4[:, 4:]),
}


def print_table(rates: pd.DataFrame, labels: list[str], shown: list[str], table_index: int) -> None:
    """Print the `shown` rates beside the paper's Table 3 (`table_index` 0) or Table 4 (1)."""
    columns = {}
    for method, rows in rates.groupby("method", sort=False):
        columns = {label: rows[label].astype(str).tolist() for label in labels} | columns
        percent = 100 * rows[shown].dropna(axis=1).to_numpy()
        digits = 0 if table_index else 1
        columns[method] = [" / ".join(f"{value:.{digits}f}" for value in row) for row in percent]
        if method in PAPER:
            columns[f"{method}, paper"] = [
                " / ".join(map(str, r)) for r in PAPER[method][table_index]
            ]
    print("\n" + " / ".join(shown) + "\n")
    for row in (columns, ["---"] * len(columns), *zip(*columns.values(), strict=True)):
        print("| " + " | ".join(row) + " |")


def print_summary(rates: pd.DataFrame, bias: pd.DataFrame) -> None:
    """Print each method's failures, largest bias and distance from the paper."""
    for method, rows in rates.groupby("method", sort=False):
        max_bias = bias.loc[bias["method"] == method, "bias"].abs().max()
        print(f"\n{method}: {rows['failed'].sum()} failed; bias up to {max_bias:.3f}")
        planted = rows[rows["dif_size"] > 0]
        if len(planted):
            print("mean rates:", (100 * planted[WITH_DIF].mean()).round(1).to_dict())
        if len(planted) and method in PAPER:
            distance = np.abs(100 * planted[WITH_DIF].to_numpy() - PAPER[method][1])
            print(f"distance from Table 4: mean {distance.mean():.2f}, most {distance.max():.1f}")
        if len(planted) and method == "rosali_forward":
            overall = np.abs(100 * planted["overall_test"] - TABLE_4[:, 0]).mean()
            print(f"mean distance of the overall test: {overall:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="+")
    parser.add_argument("--replicates", type=int, default=500)
    parser.add_argument("--group-difference", type=float, default=0.0, help="runs without DIF only")
    args = parser.parse_args()
    scenarios = build_dubuy_scenarios(
        () if args.group_difference else DUBUY_SIZES, args.group_difference
    )
    result = simulate(scenarios, args.methods, args.replicates)
    rates, planted = result.rates, result.rates["dif_size"] > 0
    print_table(rates[~planted], ["setting", "sample_size", "n_items"], WITHOUT_DIF, 0)
    if planted.any():
        labels = ["setting", "form", "dif_size", "sample_size", "n_items"]
        print_table(rates[planted], labels, WITH_DIF, 1)
    print_summary(rates, result.bias)


if __name__ == "__main__":
    main()
