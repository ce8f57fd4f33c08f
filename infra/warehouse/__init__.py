"""The SQL warehouse: SQLite or PostgreSQL."""

from promdif.infra.warehouse.ledger import Run
from promdif.infra.warehouse.store import Warehouse

__all__ = ["Run", "Warehouse"]
