import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def draw_providers():
    """Returns the items and the other columns of a registry with 20 providers of 150 people."""
    study = runpy.run_path(Path(__file__).parents[4] / "benchmarks/simulations/providers.py")

    def draw_frames(provider_count=20, seed=1, **fields):
        frame = study["simulate_registry"](study["Design"](provider_count, **fields), seed)
        return frame[study["ITEMS"]].astype(float), frame.drop(columns=study["ITEMS"])

    return draw_frames
