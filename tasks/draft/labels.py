"""What answer labels say by themselves: their usual order, and whether they mean no answer."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from promdif.schemas.yaml_file import read_yaml

_NON_ANSWER = re.compile(
    r"refus|(do not|dont|cannot|cant) (know|say|remember)|not known|unknown|missing|no answer"
    r"|not (answered|applicable|asked|stated)|(does not|doesnt) apply|(prefer|rather) not|declin"
    r"|no (opinion|response)|^(dk|iap|skip|skipped)$|keine angabe|no aplica|sans objet"
)


def _strip_punctuation(label: str) -> str:
    return " ".join(re.findall(r"\w+", label.replace("'", "")))


def is_non_answer(label: str) -> bool:
    """Whether a normalised label says that the question was not answered."""
    return bool(_NON_ANSWER.search(_strip_punctuation(label)))


@cache
def _load_label_sets() -> list[dict[str, int]]:
    sets = read_yaml(Path(__file__).with_name("label_sets.yaml")).values()
    return [{label: i for i, rank in enumerate(s) for label in rank.split("|")} for s in sets]


def rank_labels(labels: Mapping[str, str]) -> dict[str, float]:
    """Rank the keys whose normalised labels are in the known set that covers most of them."""
    texts = {key: _strip_punctuation(label) for key, label in labels.items()}
    matches = [
        {key: float(ranks[text]) for key, text in texts.items() if text in ranks}
        for ranks in _load_label_sets()
    ]
    return max(matches, key=lambda ranks: len(set(ranks.values())))
