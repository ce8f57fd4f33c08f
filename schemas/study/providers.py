"""The study's `providers` key."""

from pydantic import Field

from promdif.schemas.analysis import Options
from promdif.schemas.section import Section, Text, Texts

# The name of the key, and of the analysis that it turns on.
PROVIDERS = "providers"


class Providers(Section, Options):
    """Compares the mean totals of hospitals, surgeons or sites in a funnel plot."""

    column: Text = Field(description="Holds the provider's code or name.")
    missing: Texts = Field((), description="Codes that mean that the provider is not known.")
    case_mix: Texts = Field((), description="The covariates that the totals are adjusted for.")
    min_rows: int = Field(30, ge=1, description="A provider with fewer people gets no band.")
