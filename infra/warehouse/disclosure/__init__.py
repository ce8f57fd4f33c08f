"""The disclosure layer: from a run's exact rows to those that readers see (docs/disclosure.md)."""

from promdif.infra.warehouse.disclosure.noise import Policy
from promdif.infra.warehouse.disclosure.protect import protect_records
from promdif.infra.warehouse.disclosure.sentences import redact_row_numbers

__all__ = ["Policy", "protect_records", "redact_row_numbers"]
