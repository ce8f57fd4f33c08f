"""Two synthetic registries with known DIF, and their study files."""

from importlib.resources import files
from pathlib import Path

import numpy as np

from promdif.tasks.demo.cohorts import simulate_cardiac_registry, simulate_elderly_cohort

PLANTED = (
    "synthetic-cardiac: smokers answer higher on cheerful, patients of 75 and over on slowed, and "
    "those with a BMI over 30 on appearance. At follow-up depression has fallen by 0.3 SD, and "
    "pastimes is answered lower than that explains.",
    "synthetic-elderly: Black respondents answer higher on unfriendly (odds ratio 2.35) and "
    "disliked (3.11), and women on crying (2.03, at the edge of what counts as material).",
)


def write_demo(directory: Path) -> list[Path]:
    """Write each extract with its study file beside it, and return the study files."""
    directory.mkdir(parents=True, exist_ok=True)
    studies = []
    for name, make in {
        "cardiac": simulate_cardiac_registry,
        "elderly": simulate_elderly_cohort,
    }.items():
        make(np.random.default_rng(0)).to_csv(directory / f"synthetic-{name}.csv", index=False)
        study = directory / f"synthetic-{name}.yaml"
        study.write_bytes(files(__name__).joinpath(f"{name}.yaml").read_bytes())
        studies.append(study)
    return studies
