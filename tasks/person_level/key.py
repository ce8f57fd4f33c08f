"""The key of the pseudonyms. It is read from the driver's environment and stored nowhere."""

import os

from promdif.schemas.errors import Refused
from promdif.schemas.study import Study

# Ids are easy to list, so whoever guesses the key can undo every pseudonym.
MIN_KEY_LENGTH = 32
MIN_DISTINCT_CHARACTERS = 8


def read_pseudonym_key(study: Study) -> bytes | None:
    """None if the study has no person-level output. A missing or weak key refuses the study."""
    if study.person_level is None:
        return None
    variable = study.person_level.key_env
    key = os.environ.get(variable, "").strip()
    if not key:
        problem = "is not set"
    elif len(key) < MIN_KEY_LENGTH:
        problem = f"is shorter than {MIN_KEY_LENGTH} characters"
    elif len(set(key)) < MIN_DISTINCT_CHARACTERS or key[:MIN_DISTINCT_CHARACTERS] in key[1:]:
        problem = "is too repetitive"
    else:
        return os.fsencode(key)
    raise Refused(
        f"person_level: the key in the environment variable {variable} {problem}. "
        "Make one with `openssl rand -hex 32`, and keep it: another key gives other pseudonyms."
    )
