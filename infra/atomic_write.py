"""Writing a file so that no reader sees part of it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from promdif.infra.files import make_directory
from promdif.schemas.errors import PromdifError


@contextmanager
def write_atomically(path: Path, mode: int = 0o666) -> Iterator[Path]:
    """Yield a temporary file with permissions `mode`, which replaces `path` on success."""
    try:
        with tempfile.TemporaryDirectory(dir=make_directory(path.parent)) as directory:
            temporary_path = Path(directory) / path.name
            temporary_path.touch(mode)
            yield temporary_path
            temporary_path.replace(path)
    except OSError as error:
        raise PromdifError(f"Cannot write {path}: {os.strerror(error.errno or 0)}.") from None
