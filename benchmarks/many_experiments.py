"""How long a scrape of /metrics/experiments and a page of the list take on many experiments.

    python -m benchmarks.many_experiments [--experiments 5000]

Each experiment has three arms, some decisions and a click, on SQLite. All their reports are worked
out once, for comparison. Then one worker is timed over HTTP, in its worst case: every summary is
due again, so reports are being worked out in the background throughout.
"""

import argparse
import tempfile
import time
from statistics import median

from pickwell.domain.fields import now_ms
from pickwell.reports import summaries
from tests.support.deployment import deployed
from tests.support.redis_server import RedisServer
from tests.support.service import Service

SERIES_PER_EXPERIMENT = 6
ROUNDS = 7
PATHS = ["/metrics/experiments", "/experiments?sort=attention&q=slot&limit=24"]


def serve_each(pickwell, names, decisions):
    for start in range(0, len(names), 200):
        bodies = [{"experiment": name} for name in names[start : start + 200]]
        pickwell.reward(pickwell.choose_each(bodies * decisions)[: len(bodies)])
    pickwell.tend()


def seconds_for_all_reports(stores):
    started, waiting = time.perf_counter(), summaries.due(stores, now_ms())
    while waiting:
        del waiting[: summaries.make_some(stores, waiting)[0]]
    return time.perf_counter() - started


def timed(client, path):
    started = time.perf_counter()
    answer = client.get(path).raise_for_status()
    return time.perf_counter() - started, answer


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--experiments", type=int, default=5_000)
    names = [f'slot "{number}"' for number in range(parser.parse_args().experiments)]
    with tempfile.TemporaryDirectory() as folder, RedisServer() as redis:
        stores = {"redis_url": redis.url, "database_url": f"sqlite:///{folder}/pickwell.db"}
        with deployed(**stores) as pickwell:
            for name in names:
                pickwell.create(name, ["red", "green", "blue"])
            serve_each(pickwell, names, 5)
            reports = seconds_for_all_reports(pickwell.stores)
            serve_each(pickwell, names, 1)
        print(f"{len(names):,} reports: {reports:.1f} s")

        with Service(**stores) as service, service.client() as client:
            first, scrape = timed(client, PATHS[0])
            samples = scrape.text.count("{experiment=")
            assert samples >= SERIES_PER_EXPERIMENT * len(names), samples
            print(f"the first scrape after a start: {first:.2f} s, {samples:,} series")
            for path in PATHS:
                times = []
                for _ in range(ROUNDS):
                    time.sleep(0.25)
                    times.append(timed(client, path)[0])
                print(
                    f"{path}: median {median(times):.2f} s, slowest {max(times):.2f} s,"
                    f" {reports / median(times):.0f} times faster than the reports"
                )
            print(f"summaries still due at the end: {client.get(PATHS[1]).json()['unchecked']:,}")


if __name__ == "__main__":
    main()
