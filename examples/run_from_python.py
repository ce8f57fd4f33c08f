"""Run a study on a synthetic DataFrame, in which women endorse item3 more readily than men."""

import numpy as np
import pandas as pd

from promdif.flows import run_study

rng = np.random.default_rng(0)
answers = pd.DataFrame({"sex": rng.choice(["men", "women"], 2000)})
trait = rng.normal(0, 1.5, len(answers))
items = [f"item{number}" for number in range(1, 7)]
for item in items:
    bias = 1.2 * (answers["sex"] == "women") if item == "item3" else 0
    answers[item] = np.digitize(trait + bias + rng.logistic(size=len(answers)), [-1, 1])

study = {
    "name": "synthetic-mood",
    "scales": {"mood": {"items": items, "categories": [0, 1, 2]}},
    "covariates": {"sex": {}},
    "analyses": ["dimensionality", "mimic"],
}
result = run_study(study, answers)

print(result.tables()["findings"].query("material")[["item", "covariate"]])
print(f"Version {result.version}; report: {result.report_path}")
