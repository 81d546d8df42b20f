"""The stores of a server, running or not, for the commands that work on them."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pickwell.audit.database import Database
from pickwell.cli.options import load_settings
from pickwell.embedded.lifeline import Lifeline
from pickwell.embedded.stores import database_url, open_stores
from pickwell.stores import Stores, migrate
from pickwell.sync.claim import Claim


@contextmanager
def opened_database(data_dir: Path | None, *, create: bool = False) -> Iterator[Database]:
    url = database_url(load_settings(data_dir=data_dir), create=create)
    with closing(Database(url)) as database:
        database.migrate()
        yield database


@contextmanager
def opened_stores(data_dir: Path | None) -> Iterator[Stores]:
    settings = load_settings(data_dir=data_dir)
    with closing(Lifeline()) as lifeline, open_stores(settings, lifeline, "use") as embedded:
        migrate(embedded.settings)
        with Stores(embedded.settings, patient=True) as stores:
            Claim(stores).check()
            yield stores
