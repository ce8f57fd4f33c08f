"""A private Superset on the loopback interface, in a Python environment of its own."""

import json
import logging
import os
import secrets
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import yaml

from promdif.infra.files import make_directory, write_secret
from promdif.infra.processes import Service, find_free_ports, is_listening, require_free_ports
from promdif.infra.superset.bundle import build_superset_url, write_bundle
from promdif.infra.warehouse.database import Database
from promdif.infra.warehouse.migrate import get_readable_names
from promdif.infra.warehouse.readers import add_reader
from promdif.schemas.errors import PromdifError

log = logging.getLogger(__name__)

PACKAGE_DIRECTORY = Path(__file__).parent
ADMIN = "admin"
# The user in the address that Superset stores, which its settings swap for the real one.
PLACEHOLDER_USER = "promdif_stand_in"
INHERITED_VARIABLES = ("PATH", "HOME", "LANG", "PGHOST", "PGPORT", "PGDATABASE", "PGSSL")


@dataclass(frozen=True)
class Credentials:
    """Drawn at the first start, then kept. `reader` is Superset's login to the warehouse."""

    port: int
    admin_password: str = field(repr=False)
    secret_key: str = field(repr=False)
    reader: str
    reader_password: str = field(repr=False)

    @classmethod
    def load_or_create(cls, path: Path) -> Self:
        """Read the credentials at `path`, generating them if it is absent."""
        if not path.exists():
            token = secrets.token_hex
            new = cls(
                find_free_ports(1)[0],
                token(12),
                token(32),
                f"promdif_superset_{token(4)}",
                token(20),
            )
            write_secret(path, json.dumps(asdict(new), indent=2))
        return cls(**json.loads(path.read_text()))


@dataclass(frozen=True)
class Superset:
    service: Service
    url: str
    access_file: Path


@contextmanager
def start_local_superset(directory: Path, database: Database, python: Path) -> Iterator[Superset]:
    """Installs Superset and imports the dashboard the first time, and yields once it answers."""
    database.require_postgres()
    private_directory = make_directory(
        make_directory(directory).absolute() / "private", private=True
    )
    access_file = private_directory / "access.json"
    credentials = Credentials.load_or_create(access_file)
    require_free_ports(credentials.port, access_file)
    add_reader(database, credentials.reader, credentials.reader_password, get_readable_names())
    bin_directory = _install_superset(
        python, private_directory.with_name("venv"), private_directory / "install.log"
    )
    environment = _build_environment(private_directory, credentials, database)
    _initialise_superset(bin_directory, private_directory, credentials, environment)
    options = [f"--bind=127.0.0.1:{credentials.port}", "--threads=8", "--timeout=300", "--preload"]
    command = [
        bin_directory / "gunicorn",
        *options,
        "--no-control-socket",
        "superset.app:create_app()",
    ]
    service = Service(
        "Superset",
        command,
        private_directory / "superset.log",
        env=environment,
        cwd=private_directory,
    )
    try:
        service.wait_until(partial(is_listening, credentials.port))
        url = f"http://127.0.0.1:{credentials.port}/superset/dashboard/promdif/"
        yield Superset(service, url, access_file)
    finally:
        service.stop(signal.SIGTERM)


def _install_superset(python: Path, venv: Path, log_file: Path) -> Path:
    """Superset's pins conflict with promdif's, so the two cannot share an environment."""
    marker_file, bin_directory = venv / "installed", venv / "bin"
    if not marker_file.exists():
        log.info("Installing Superset in %s, which takes a few minutes once", venv)
        packages = yaml.safe_load((PACKAGE_DIRECTORY / "packages.yaml").read_text())
        _run_command(
            "Making Superset's environment", [python, "-m", "venv", "--clear", venv], log_file
        )
        _run_command("Installing Superset", [bin_directory / "pip", "install", *packages], log_file)
        marker_file.touch()
    return bin_directory


def _build_environment(
    private_directory: Path, credentials: Credentials, database: Database
) -> dict[str, str]:
    """Little is inherited: the shell may hold the owner's password and the pseudonyms' key."""
    inherited = {
        name: value for name, value in os.environ.items() if name.startswith(INHERITED_VARIABLES)
    }
    return inherited | {
        "SUPERSET_HOME": str(private_directory),
        "SUPERSET_CONFIG_PATH": str(PACKAGE_DIRECTORY / "superset_config.py"),
        "SUPERSET_SECRET_KEY": credentials.secret_key,
        "DASHBOARD_PLACEHOLDER_USER": PLACEHOLDER_USER,
        "DASHBOARD_WAREHOUSE": build_superset_url(
            database.url, credentials.reader, credentials.reader_password
        ),
    }


def _initialise_superset(
    bin_directory: Path,
    private_directory: Path,
    credentials: Credentials,
    environment: dict[str, str],
) -> None:
    if (marker_file := private_directory / "imported").exists():
        return
    log.info("Setting Superset up")
    bundle = private_directory / "dashboard.zip"
    write_bundle(bundle, f"postgresql+psycopg2://{PLACEHOLDER_USER}@127.0.0.1/promdif")
    user_options = [
        f"--username={ADMIN}",
        "--firstname=promdif",
        "--lastname=admin",
        "--email=admin@localhost",
    ]
    # The password is typed at the prompt, as other users can see a command's arguments.
    steps = [
        (["db", "upgrade"], ""),
        (["init"], ""),
        (["fab", "create-admin", *user_options], f"{credentials.admin_password}\n" * 2),
        (["import-dashboards", f"--path={bundle}", f"--username={ADMIN}"], ""),
    ]
    for arguments, stdin in steps:
        command = [str(bin_directory / "superset"), *arguments]
        _run_command(
            "Setting Superset up", command, private_directory / "superset.log", stdin, environment
        )
    marker_file.touch()


def _run_command(
    description: str,
    command: Sequence[str | Path],
    log_file: Path,
    stdin: str = "",
    environment: dict[str, str] | None = None,
) -> None:
    with log_file.open("a") as output:
        # In a session of its own it has no terminal, and so reads its prompts' answers from here.
        process = subprocess.run(
            command,
            input=stdin,
            text=True,
            stdout=output,
            stderr=output,
            env=environment,
            cwd=log_file.parent,
            start_new_session=True,
        )
    if process.returncode:
        raise PromdifError(f"{description} failed; see {log_file}.")
