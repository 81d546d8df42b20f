"""How long /choose takes while Redis is down, hung, full or read-only, and how soon it recovers.

    python -m benchmarks.faults.degraded

The callers run from before each fault until after it, so the calls that it catches are counted.
"""

import http.client
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from typing import NamedTuple

import numpy as np

from tests.support.outages import down, full, hung, read_only
from tests.support.redis_server import RedisServer
from tests.support.service import Service

CALLERS = 32
EXPERIMENTS = 4
PAUSE_SECONDS = 0.02
FAULT_SECONDS = 3
SETTLING_SECONDS = 1.5
SLOWEST_MS = 250
MEDIAN_MS = 10


class Call(NamedTuple):
    started: float
    ended: float
    counted: bool


def keep_calling(port: int, name: str, stop: threading.Event) -> list[Call]:
    calls, body = [], json.dumps({"experiment": name}).encode()
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        while not stop.wait(PAUSE_SECONDS):
            started = time.monotonic()
            connection.request("POST", "/choose", body)
            answer = json.load(connection.getresponse())
            if answer.get("reason", "an error") not in (None, "degraded"):
                raise RuntimeError(f"/choose answered {answer}")
            calls.append(Call(started, time.monotonic(), answer["counted"]))
    return calls


def measure(service: Service, label: str, fault) -> tuple[float, float]:
    """Prints a row, and gives the median's and the slowest call's time in milliseconds."""
    stop = threading.Event()
    with ThreadPoolExecutor(CALLERS) as pool:
        names = (f"slot-{caller % EXPERIMENTS}" for caller in range(CALLERS))
        callers = [pool.submit(keep_calling, service.port, name, stop) for name in names]
        try:
            time.sleep(SETTLING_SECONDS / 3)
            with fault:
                began = time.monotonic()
                time.sleep(FAULT_SECONDS)
                ending = time.monotonic()
            ended = time.monotonic()
            time.sleep(SETTLING_SECONDS)
        finally:
            stop.set()
    calls = [call for caller in callers for call in caller.result()]
    if not all(caller.result()[-1].counted for caller in callers):
        raise RuntimeError(f"Answers were still degraded {SETTLING_SECONDS} s after: {label}")
    during = [call for call in calls if began < call.started and call.ended < ending]
    share = np.mean([not call.counted for call in during])
    median = np.median([call.ended - call.started for call in during]) * 1000
    slowest = max(call.ended - call.started for call in calls) * 1000
    recovery = max([ended, *(call.ended for call in calls if not call.counted)]) - ended
    figures = f"{share:.0%} | {median:.1f} ms | {slowest:.0f} ms | {recovery * 1000:.0f} ms"
    print(f"| {label} | {len(calls):,} | {figures} |", flush=True)
    return median, slowest


def main() -> None:
    with (
        RedisServer(tcp=True) as redis,
        Service(redis_url=redis.url, redis_timeout_ms=None) as service,
        service.client() as client,
    ):
        for number in range(EXPERIMENTS):
            definition = {"name": f"slot-{number}", "arms": [f"arm-{arm}" for arm in range(10)]}
            client.post("/experiments", json=definition).raise_for_status()
        print("| Redis | calls | degraded | median | slowest | counted again after |")
        print("| --- | ---: | ---: | ---: | ---: | ---: |")
        faults = {"down": down, "hung": hung, "full": full, "read-only": read_only}
        faults = {"healthy": nullcontext} | faults
        times = {label: measure(service, label, fault(redis)) for label, fault in faults.items()}
    if max(slowest for _, slowest in times.values()) > SLOWEST_MS:
        raise SystemExit(f"The slowest answer took more than {SLOWEST_MS} ms.")
    if times["hung"][0] > MEDIAN_MS:
        raise SystemExit(f"With Redis hung, the median answer took more than {MEDIAN_MS} ms.")


if __name__ == "__main__":
    main()
