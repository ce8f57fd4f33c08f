"""Write first_format.sql.gz: the demo's synthetic results in a warehouse of the first format.

Every later migration must open that dump whole, so it is written once and never again.
"""

import gzip
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from promdif.flows.cli import main
from promdif.infra.warehouse.migrate import list_known_formats

if __name__ == "__main__":
    if len(list_known_formats()) > 1:
        sys.exit("There are later formats, so the first can no longer be written.")
    with tempfile.TemporaryDirectory() as out:
        if main(["demo", "--out", out, "--warehouse", f"sqlite:///{out}/first.db"]):
            sys.exit("The demo failed.")
        with closing(sqlite3.connect(f"{out}/first.db")) as warehouse:
            dump = "\n".join(warehouse.iterdump()).replace(out, "promdif-out")
    Path(__file__).with_name("first_format.sql.gz").write_bytes(
        gzip.compress(dump.encode(), mtime=0)
    )
