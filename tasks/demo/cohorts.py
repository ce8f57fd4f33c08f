"""Synthetic people, with the sizes and make-up that the papers report for APPROACH and EPESE."""

import numpy as np
import pandas as pd

from promdif.estimators.item_models.synthetic import draw_graded, draw_pcm

HADS_ITEMS = ["enjoyment", "humour", "cheerful", "slowed", "appearance", "outlook", "pastimes"]
CESD_ITEMS = [
    *("bothered", "appetite", "blues", "as_good", "focus", "depressed", "effort", "hopeful"),
    *("failure", "fearful", "sleep", "happy", "talked", "lonely", "unfriendly", "enjoyed"),
    *("crying", "sad", "disliked", "get_going"),
]
CESD_REVERSED = ["as_good", "hopeful", "happy", "enjoyed"]
NO_ANSWER = 9


def simulate_cardiac_registry(rng: np.random.Generator, n: int = 4478) -> pd.DataFrame:
    """HADS depression at baseline and follow-up, from a partial credit model."""
    people = pd.DataFrame(
        {
            "patient": np.arange(1, n + 1),
            "sex": np.where(rng.random(n) < 0.787, "male", "female"),
            "age": rng.normal(65, 10.5, n).clip(25, 98).round().astype(int),
            "smoker": (rng.random(n) < 0.237).astype(int),
            "bmi": rng.lognormal(np.log(28.5), 0.17, n).round(1),
            "diabetes": (rng.random(n) < 0.22).astype(int),
        }
    )
    locations = np.array([1.0, 2.0, 1.8, -0.2, 1.6, 1.3, 1.5])
    thresholds = np.tile(locations[:, None] + [-1.3, 0.3, 1.0], (n, 1, 1))
    planted = {
        "cheerful": people["smoker"] == 1,
        "slowed": people["age"] >= 75,
        "appearance": people["bmi"] > 30,
    }
    for item, group in planted.items():
        thresholds[group.to_numpy(), HADS_ITEMS.index(item)] -= 1.0

    # Women and patients with diabetes really are more depressed, which is not DIF.
    sd, stability = 1.3, 0.65
    mean = sd * (0.25 * (people["sex"] == "female") + 0.2 * people["diabetes"]).to_numpy()
    first, fresh = rng.normal(0, sd, (2, n))
    baseline = draw_pcm(mean + first, thresholds, rng)
    thresholds[:, HADS_ITEMS.index("pastimes")] += 0.9
    second = stability * first + np.sqrt(1 - stability**2) * fresh - 0.3 * sd
    follow_up = draw_pcm(mean + second, thresholds, rng)

    visits = []
    for visit, answers, returned in (("baseline", baseline, 1.0), ("follow-up", follow_up, 0.85)):
        answers = answers.mask(rng.random(answers.shape) < 0.005, NO_ANSWER)
        rows = people.assign(visit=visit).join(answers.set_axis(HADS_ITEMS, axis=1))
        visits.append(rows[rng.random(n) < returned])
    return pd.concat(visits)


def simulate_elderly_cohort(rng: np.random.Generator, n: int = 2340) -> pd.DataFrame:
    """The CES-D from a graded response model, with the odds ratios of Yang and Jones (2007)."""
    female, black, older = rng.random((3, n)) < [[0.58], [0.20], [0.46]]
    trait = 0.3 * female + 0.1 * older + rng.normal(size=n)
    predictor = trait[:, None] * rng.uniform(1.2, 2.0, len(CESD_ITEMS))
    planted = (("unfriendly", black, 2.35), ("disliked", black, 3.11), ("crying", female, 2.03))
    for item, group, odds_ratio in planted:
        predictor[:, CESD_ITEMS.index(item)] += np.log(odds_ratio) * group
    thresholds = rng.uniform(0.8, 2.0, (len(CESD_ITEMS), 1)) + np.array([0.0, 1.6, 2.5])
    answers = draw_graded(predictor, thresholds, rng).set_axis(CESD_ITEMS, axis=1)
    answers[CESD_REVERSED] = 3 - answers[CESD_REVERSED]
    people = {
        "respondent": np.arange(1, n + 1),
        "sex": np.where(female, "female", "male"),
        "race": np.where(black, "Black", "White"),
        "age": np.where(older, rng.integers(75, 96, n), rng.integers(65, 75, n)),
    }
    return pd.DataFrame(people).join(answers)
