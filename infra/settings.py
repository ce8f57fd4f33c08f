"""The locations of the warehouse and the cluster, from options or PROMDIF_* variables."""

from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pydantic import Field, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from promdif.schemas.errors import Refused


class Settings(BaseSettings):
    """With no `warehouse` it is SQLite in `out`; with no `scheduler`, a local cluster."""

    model_config = SettingsConfigDict(env_prefix="PROMDIF_", env_ignore_empty=True, frozen=True)

    out: Path = Path("promdif-out")
    warehouse: str | None = Field(default=None, repr=False)
    scheduler: str | None = None
    workers: PositiveInt | None = None

    @property
    def warehouse_url(self) -> str:
        """The URL of the warehouse; it may hold a password."""
        return self.warehouse or f"sqlite:///{quote(str(self.out.absolute()))}/warehouse.db"

    @property
    def reports(self) -> Path:
        """The directory of the HTML reports."""
        return self.out / "reports"

    @property
    def state(self) -> Path:
        """The directory of the checkpoints and of the embedded server's database."""
        return self.out / ".state"

    def build_environment(self) -> dict[str, str]:
        """Return the variables that pass these settings to a flow; Prefect stores parameters."""
        values = self.model_dump() | {"out": self.out.absolute()}
        return {f"PROMDIF_{name.upper()}": str(value or "") for name, value in values.items()}


def load_settings(**options: Any) -> Settings:
    """Read the settings from the environment. Each option that is not None takes precedence."""
    overrides = {name: options.get(name) for name in Settings.model_fields}
    try:
        return Settings(**{name: value for name, value in overrides.items() if value is not None})
    except ValidationError as error:
        problem = error.errors()[0]
        variable = f"PROMDIF_{problem['loc'][0]}".upper()
        raise Refused(f"{variable}: {problem['msg']}, not {problem['input']!r}") from None


@cache
def get_package_version() -> str:
    """Return the installed version of promdif."""
    return version("promdif")
