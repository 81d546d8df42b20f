"""Pin a release: `python -m tests.compat.record COMMIT`. All that is kept, that commit made."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

import typer

from tests.compat import interface
from tests.compat import release as files
from tests.compat.clock import Clock
from tests.compat.exchanges import ask
from tests.compat.history import History
from tests.compat.questions import questions
from tests.support.commits import git, source_at
from tests.support.metrics import read_metrics
from tests.support.postgres_server import PostgresServer
from tests.support.service import Service
from tests.support.waiting import wait_until

# Long ago, so that a test which leaned on the real date would fail today, and not years from now.
FIRST_DAY = datetime(2016, 6, 1, 9, 20, tzinfo=UTC)
SECOND_DAY = FIRST_DAY + timedelta(days=1, hours=3)
LAST_DAY = FIRST_DAY + timedelta(days=3)
OPENED_AT = LAST_DAY + timedelta(minutes=10)
SECOND_MIDNIGHT = SECOND_DAY.date().isoformat()

_ROLES = ("admin", "app", "browser", "reader")


def main(commit: str) -> None:
    """Writes tests/compat/releases/VERSION, for the version in that commit's pyproject.toml."""
    with source_at(commit) as source, PostgresServer(fsync="off") as postgres:
        project = tomllib.loads((source.parent / "pyproject.toml").read_text())["project"]
        version = project["version"]
        release = files.Release(files.RELEASES / version)
        shutil.rmtree(release.folder, ignore_errors=True)
        described = _interface(source) | {"commit": git("rev-parse", commit).decode().strip()}
        release.dump("interface", described)
        policies = _policies(described["openapi"])
        for database in ("sqlite", "postgres"):
            print(f"Recording {version} on {database}", file=sys.stderr)
            history = _live(release, database, postgres, source, policies)
            _answer(release, database, postgres, source, history)
    print(f"Pinned {version} in {release.folder}")


def _interface(source):
    env = {"PYTHONPATH": str(source)}
    command = [sys.executable, "-P", interface.__file__]
    described = json.loads(subprocess.check_output(command, env=os.environ | env))
    with Service(env=env) as service, service.client() as client:
        described["openapi"] = client.get("/openapi.json").raise_for_status().json()
    pages = "".join(page.read_text() for page in sorted((source.parent / "docs").rglob("*.md")))
    examples = re.findall(r"^```python\n(.*?)^```", pages, re.MULTILINE | re.DOTALL)
    described["python"] = [code for code in examples if re.search(r"from pickwell\.", code)]
    if (client_manual := source.parent / "docs" / "python.md").exists():
        described["client_manual"] = client_manual.read_text()
    return described


def _policies(openapi):
    forms = openapi["components"]["schemas"]["NewExperiment"]["properties"]["policy"]["anyOf"]
    return next(form["enum"] for form in forms if "enum" in form)


def _live(release, database, postgres, source, policies):
    """Live the history, and keep the stores as a crash left them, with events still unlogged."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        postgres.database() if database == "postgres" else nullcontext() as url,
    ):
        data_dir = Path(scratch) / "data"
        settings = {"data_dir": data_dir, "database_url": url, "public_url": files.PUBLIC_URL}

        def clock_at(day):
            return Clock(day, Path(scratch) / day.date().isoformat(), source)

        clock = clock_at(FIRST_DAY)
        roles = {role: role for role in _ROLES} | {"revoked": "admin"}
        keys = {
            name: clock.run(settings, "keys", "create", name, "--role", role).strip()
            for name, role in roles.items()
        }
        clock.run(settings, "keys", "revoke", "revoked")
        history = History(keys, policies)
        with clock.service(settings) as service, service.client() as history.client:
            history.first_day()
        with clock_at(SECOND_DAY).service(settings) as service, service.client() as history.client:
            history.second_day()
        clock = clock_at(LAST_DAY)
        clock.run(settings, "prune", "--older-than-days", "1", "--experiment", "busy")
        with clock.service(settings) as service, service.client(keys["admin"]) as reader:
            with service.client() as history.client:
                history.last_day("logged")
                wait_until(lambda: not read_metrics(reader)["pickwell_backlog_events"])
                os.kill(*service.pids("writer"), signal.SIGSTOP)
                history.last_day("unlogged")
            metrics = read_metrics(reader)
            assert metrics["pickwell_backlog_events"]
            replication_id = files.save_redis(release, database, data_dir)
            writers = service.pids("writer")
            service.kill()
            wait_until(lambda: not set(writers) & set(service.pids("writer")))
        if url:
            files.save_postgres(release, postgres, url)
        else:
            files.save_sqlite(release, data_dir)
    facts = {"opened_at": OPENED_AT.isoformat(), "replication_id": replication_id, "keys": keys}
    names = sorted({series.partition(" ")[0] for series in metrics})
    release.dump(f"{database}/facts", facts | {"metrics": names})
    return history


def _answer(release, database, postgres, source, history):
    """Keep what the release itself answers on those stores, with their Redis and without."""
    exchanges = questions(history, SECOND_MIDNIGHT)
    for redis_state, answer in (("restarted", "answer"), ("lost", "answer_if_lost")):
        with (
            tempfile.TemporaryDirectory() as scratch,
            files.restored(
                release, database, redis_state, Path(scratch), postgres, source
            ) as opened,
        ):
            clock, settings = opened
            with clock.service(settings) as service, service.client() as client:
                for exchange in exchanges:
                    exchange[answer] = ask(client, history.keys, exchange)
                clock.run(settings, "verify")
    release.dump(f"{database}/exchanges", exchanges)


if __name__ == "__main__":
    typer.run(main)
