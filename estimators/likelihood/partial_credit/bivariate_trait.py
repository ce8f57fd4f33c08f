"""The bivariate normal trait on a grid. Its parameters are log σ₁, log σ₂ and an angle for ρ."""

from dataclasses import dataclass

import numpy as np

from promdif.estimators.types import Floats

# ρ = this · sin(angle), so that a trait that hardly changes still has a regular maximum.
MAX_CORRELATION = 0.99
# The powers of θ₁ and of θ₂ in the density's three statistics.
_POWERS = np.array([[2, 0], [1, 1], [0, 2]])


@dataclass(frozen=True)
class BivariateTrait:
    """The trait's `sds` (2,) at the two occasions, and the `angle` of their correlation."""

    sds: Floats
    angle: float

    @classmethod
    def unpack_parameters(cls, parameters: Floats) -> "BivariateTrait":
        """The trait from the last three of the full `parameters`."""
        return cls(np.exp(parameters[-3:-1]), float(parameters[-1]))

    @property
    def correlation(self) -> float:
        return float(MAX_CORRELATION * np.sin(self.angle))

    @property
    def sd_of_change(self) -> float:
        return float(np.sqrt(self.sds @ self.sds - 2 * self.correlation * self.sds.prod()))

    def compute_natural_parameters(self) -> tuple[Floats, Floats, Floats]:
        """η in the density exp(η · (θ₁², θ₁θ₂, θ₂²)), with its first and second derivatives."""
        rho, d_rho = self.correlation, MAX_CORRELATION * np.cos(self.angle)
        g = 1 / (1 - rho**2)
        # 1/(1 − ρ²) and ρ/(1 − ρ²), each with its two derivatives in ρ.
        square = np.array([g, 2 * rho * g**2, (2 + 6 * rho**2) * g**3])
        cross = np.array([rho * g, (1 + rho**2) * g**2, 2 * rho * (3 + rho**2) * g**3])
        scales = (self.sds**-_POWERS).prod(axis=1)
        eta, slope, curvature = np.column_stack([-square / 2, cross, -square / 2]) * scales
        first = np.column_stack([-_POWERS * eta[:, None], slope * d_rho])
        second = np.empty((3, 3, 3))
        second[:, :2] = -_POWERS[:, :, None] * first[:, None, :]
        second[:, 2, :2] = second[:, :2, 2]
        second[:, 2, 2] = curvature * d_rho**2 - slope * rho
        return eta, first, second


def compute_sufficient_statistics(before: Floats, after: Floats) -> Floats:
    """θ₁², θ₁θ₂ and θ₂² at each pair of nodes."""
    return np.array([np.outer(before**one, after**other) for one, other in _POWERS])
