"""Pin a release: `python -m tests.compat.record COMMIT`. All that is kept, that commit made."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import tomllib
from contextlib import nullcontext
from pathlib import Path

import typer

from tests.compat import interface
from tests.compat import release as files
from tests.compat.caller import Caller
from tests.compat.clock import Clock
from tests.compat.days import FIRST_DAY, LAST_DAY, OPENED_AT, SECOND_DAY
from tests.compat.exchanges import PUBLIC_URL, ask
from tests.compat.stories.basics import Basics
from tests.compat.stories.campaigns import Campaigns
from tests.compat.stories.catalogue import Catalogue
from tests.compat.stories.features import PRUNED, Features
from tests.compat.stories.outcomes import Outcomes
from tests.compat.stories.rules import Rules
from tests.compat.stories.views import Views
from tests.support.commits import git, source_at
from tests.support.metrics import read_metrics
from tests.support.postgres_server import PostgresServer
from tests.support.service import PICKWELL, Service
from tests.support.waiting import wait_until

# By each key's name, the options with which it is made.
_KEYS = {role: ["--role", role] for role in ("admin", "app", "browser", "reader")} | {
    "revoked": ["--role", "admin"],
    "team": ["--role", "admin", "--experiments", "shop *", "--experiments", "ads"],
}
_FOR_DEVELOPERS = ("docs/architecture.md", "docs/benchmarks")


def main(commit: str) -> None:
    """Writes tests/compat/releases/VERSION, for the version in that commit's pyproject.toml."""
    with source_at(commit) as source, PostgresServer(fsync="off") as postgres:
        project = tomllib.loads((source.parent / "pyproject.toml").read_text())["project"]
        version = project["version"]
        release = files.Release(files.RELEASES / version)
        shutil.rmtree(release.folder, ignore_errors=True)
        described = _interface(source) | {"manual": _manual(commit)}
        described["commit"] = git("rev-parse", commit).decode().strip()
        release.dump("interface", described)
        policies = _policies(described["openapi"])
        for database in ("sqlite", "postgres"):
            print(f"Recording {version} on {database}", file=sys.stderr)
            stories = _live(release, database, postgres, source, policies)
            _answer(release, database, postgres, source, stories)
    print(f"Pinned {version} in {release.folder}")


def _interface(source):
    env = {"PYTHONPATH": str(source)}
    command = [sys.executable, "-P", interface.__file__]
    described = json.loads(subprocess.check_output(command, env=os.environ | env))
    with Service(program=PICKWELL, env=env) as service, service.client() as client:
        described["openapi"] = client.get("/openapi.json").raise_for_status().json()
    return described


def _manual(commit):
    """The pages for users, by their paths."""
    paths = git("ls-tree", "-r", "--name-only", commit, "README.md", "docs").decode().splitlines()
    pages = (p for p in paths if p.endswith(".md") and not p.startswith(_FOR_DEVELOPERS))
    return {page: git("show", f"{commit}:{page}").decode() for page in pages}


def _policies(openapi):
    forms = openapi["components"]["schemas"]["NewExperiment"]["properties"]["policy"]["anyOf"]
    return next(form["enum"] for form in forms if "enum" in form)


def _live(release, database, postgres, source, policies):
    """Live the stories, and keep the stores as a crash left them, with events still unlogged."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        postgres.database() if database == "postgres" else nullcontext() as url,
    ):
        data_dir = Path(scratch) / "data"
        settings = {"data_dir": data_dir, "database_url": url, "public_url": PUBLIC_URL}

        def clock_at(day):
            return Clock(day, Path(scratch) / day.date().isoformat(), source)

        clock = clock_at(FIRST_DAY)
        keys = {
            name: clock.run(settings, "keys", "create", name, *options).strip()
            for name, options in _KEYS.items()
        }
        clock.run(settings, "keys", "revoke", "revoked")
        caller = Caller(keys)
        outcomes = Outcomes(caller)
        stories = [Basics(caller, policies), outcomes, Features(caller), Campaigns(caller)]
        stories += [Views(caller), Catalogue(caller), Rules(caller)]
        with clock.service(settings) as service, service.client() as caller.client:
            for story in stories:
                story.first_day()
        with clock_at(SECOND_DAY).service(settings) as service, service.client() as caller.client:
            for story in stories:
                story.second_day()
        clock = clock_at(LAST_DAY)
        for name in ("busy", *PRUNED):
            clock.run(settings, "prune", "--older-than-days", "2", "--experiment", name)
        with clock.service(settings) as service, service.client(keys["admin"]) as reader:
            with service.client() as caller.client:
                outcomes.prepare("logged")
                for story in stories:
                    story.last_day("logged")
                wait_until(lambda: not read_metrics(reader)["pickwell_backlog_events"])
                os.kill(*service.pids("writer"), signal.SIGSTOP)
                outcomes.prepare("unlogged")
                for story in stories:
                    story.last_day("unlogged")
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
    return stories


def _answer(release, database, postgres, source, stories):
    """Keep what the release itself answers on those stores, with their Redis and without."""
    keys = release.load(f"{database}/facts")["keys"]
    exchanges = [
        {"topic": topic} | request
        for story in stories
        for topic, requests in story.questions().items()
        for request in requests
    ]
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
                    exchange[answer] = ask(client, keys, exchange)
                clock.run(settings, "verify")
    release.dump(f"{database}/exchanges", exchanges)


if __name__ == "__main__":
    typer.run(main)
