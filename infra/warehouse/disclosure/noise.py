"""Keyed noise, and the rounding that follows it.

Rounding alone is not enough: a reader who knows every patient but one sees on which side of a
rounding boundary that patient put a figure. Normal noise has no bound, so it rules out no value.
"""

import hashlib
import math
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

# The noise is a sum of components, which are redrawn after these numbers of epochs. The first does
# not cancel between two versions, and the others do not average out over many.
COMPONENT_PERIODS = (1, 4, 16, 64, 10**9)
# All in multiples of min_cell_size.
COMPONENT_SD = 0.19
MIN_SHOWN_COUNT, MIN_SHOWN_GROUP = 1.5, 2

STANDARD_NORMAL = NormalDist()


@dataclass(frozen=True)
class Policy:
    """How one run is protected.

    Attributes:
        min_cell_size: The study's setting; 1 turns the protection off.
        secret: The study's key, derived from the warehouse's.
        data_digest: Identifies the run's data, so that rerunning them repeats the same noise.
        epoch: Counts the study's versions that have other data than the one before.
        is_legacy: Whether the run was stored before the warehouse had this layer.
    """

    min_cell_size: int
    secret: bytes = field(repr=False)
    data_digest: str = field(repr=False)
    epoch: int
    is_legacy: bool = False

    @property
    def noise_sd(self) -> float:
        """The SD of `draw_noise`."""
        return self.min_cell_size * COMPONENT_SD * math.sqrt(len(COMPONENT_PERIODS))

    def draw_noise(self, *cell: object) -> float:
        """Return the noise of a cell, in multiples of one person's effect on it."""
        message, total = repr(cell).encode(), 0.0
        for component in self._components:
            hashed = component.copy()
            hashed.update(message)
            total += STANDARD_NORMAL.inv_cdf((int.from_bytes(hashed.digest()) + 0.5) / 2**48)
        return self.min_cell_size * COMPONENT_SD * total

    def round_count(self, count: float, *cell: object) -> int | None:
        """Perturb a count and round it to a multiple of min_cell_size; None if it is then small."""
        multiple = (count + self.draw_noise(*cell)) / self.min_cell_size
        return round(multiple) * self.min_cell_size if multiple >= MIN_SHOWN_COUNT else None

    def is_small_group(self, size: float, *cell: object) -> bool:
        """Return whether a group is too small to describe. An exact limit would reveal `size`."""
        if size < self.min_cell_size:
            return True
        return size + self.draw_noise("group", *cell) < MIN_SHOWN_GROUP * self.min_cell_size

    @cached_property
    def _components(self) -> list[hashlib.blake2b]:
        """A keyed hash for each component, to be continued with a cell."""
        seeds = [
            (period, self.epoch // period, self.data_digest if period == 1 else "")
            for period in COMPONENT_PERIODS
        ]
        return [hashlib.blake2b(repr(s).encode(), key=self.secret, digest_size=6) for s in seeds]


def round_to_noise(value: float, noise_sd: float) -> float:
    """Round to the largest power of ten that is at most twice `noise_sd`."""
    if not 0 < noise_sd < math.inf:
        return value
    return round(value, -math.floor(math.log10(2 * noise_sd))) + 0.0


def round_significant(value: float, digit_count: int) -> float:
    """Round to `digit_count` significant digits."""
    return float(f"{value:.{digit_count}g}")
