"""Today's code opens each release's stores, and answers as that release itself did."""

from subprocess import CompletedProcess
from typing import NamedTuple

import pytest

from tests.compat.clock import CAN_BE_SET
from tests.compat.exchanges import ask, differences
from tests.compat.release import pinned_releases, restored
from tests.support.metrics import read_metrics

pytestmark = pytest.mark.skipif(not CAN_BE_SET, reason="libfaketime is built for x86-64 Linux")

# Wording, and figures that a better method may change. They must still be there.
FREE = (
    "body.detail",
    "body.title",
    "error.detail",
    "arms.score",
    "body.score",
    "as_of",
    "start",
    "end",
    "verdict",
    "warnings",
    "body.regret",
    "average_regret",
    "gain_over_even_split",
    "regret_bound",
    "hindsight_regret.reason",
    "pseudo_regret.reason",
    "realised_regret.reason",
    "curve",
    "traffic.points",
)
FREE_IN_REPORTS = ("estimate", "low", "high", "gap", "probability_best")

TOPICS = (
    "keys",
    "experiments",
    "changes",
    "reports",
    "log",
    "retries",
    "duplicates",
    "old ids",
    "sticky subjects",
    "new traffic",
    "limits",
    "pages",
)
STORES = (
    ("sqlite", "restarted"),
    ("sqlite", "lost"),
    ("postgres", "running"),
    ("postgres", "lost"),
)


class Upgrade(NamedTuple):
    faults: dict[str, list[str]]  # by topic
    missing_metrics: set[str]
    verified: CompletedProcess


def faults_of(service, release, database, redis_state):
    keys, faults = release.load(f"{database}/facts")["keys"], {}
    with service.client() as client:
        for exchange in release.load(f"{database}/exchanges"):
            expected, free = exchange["answer"], [*FREE, *exchange["free"]]
            if redis_state == "lost":
                expected = exchange["answer_if_lost"]
                free += exchange.get("free_if_lost", ())
            if "/regret" in exchange["path"]:
                free += FREE_IN_REPORTS
            request = f"{exchange['method']} {exchange['path']:.100} {exchange['body']!s:.150}"
            found = differences(expected, ask(client, keys, exchange), free)
            faults.setdefault(exchange["topic"], []).extend(f"{request}: {f}" for f in found)
    return faults


def opened(request, release, database, redis_state):
    postgres = request.getfixturevalue("shared_postgres") if database == "postgres" else None
    folder = request.getfixturevalue("tmp_path_factory").mktemp("release")
    return restored(release, database, redis_state, folder, postgres)


@pytest.fixture(
    scope="module",
    params=[(release, *stores) for release in pinned_releases() for stores in STORES],
    ids=lambda case: "{}-{}-redis-{}".format(*case),
)
def upgrade(request):
    """The requests change the stores, so all are sent here, once and in order."""
    release, database, _ = request.param
    facts = release.load(f"{database}/facts")
    with opened(request, *request.param) as (clock, settings), clock.service(settings) as service:
        faults = faults_of(service, *request.param)
        with service.client(facts["keys"]["reader"]) as client:
            metrics = {series.partition(" ")[0] for series in read_metrics(client)}
        return Upgrade(faults, set(facts["metrics"]) - metrics, clock.attempt(settings, "verify"))


@pytest.mark.parametrize("topic", TOPICS)
def test_it_answers_as_the_release_did(upgrade, topic):
    assert not upgrade.faults[topic], "\n".join(upgrade.faults[topic][:20])


def test_redis_and_the_log_agree_afterwards(upgrade):
    verified = upgrade.verified
    assert verified.returncode == 0, verified.stdout + verified.stderr
    assert "agree" in verified.stdout


def test_no_metric_is_gone(upgrade):
    assert not upgrade.missing_metrics


@pytest.mark.slow
@pytest.mark.parametrize("release", pinned_releases(), ids=str)
@pytest.mark.parametrize("stores", [("sqlite", "running"), ("postgres", "restarted")], ids="-".join)
def test_a_command_may_be_the_first_to_open_the_stores(request, release, stores):
    with opened(request, release, *stores) as (clock, settings):
        assert "revoked" in clock.run(settings, "keys", "list")
        clock.run(settings, "verify")
        clock.run(settings, "rebuild")
        with clock.service(settings) as service:
            assert faults_of(service, release, *stores) == {topic: [] for topic in TOPICS}
        clock.run(settings, "purge", "deleted")
        assert "Pruned 0 " not in clock.run(settings, "prune", "--older-than-days", "0")
        clock.run(settings, "verify")
