"""What it costs a worker to refuse the costliest bodies of a megabyte.

    python -m benchmarks.faults.bodies

Linux only. It fails if a refusal takes over 50 ms or 30 MB. The worker's memory and processor time
are capped, so that a body that gets past its guards cannot take the machine with it.
"""

import re
import resource
import sys
import time
from pathlib import Path

import httpx
import psutil

from tests.support.large_bodies import fillers, is_refusal, large_bodies
from tests.support.service import Service

MAX_MS, MAX_MB = 50, 30
CAP_BYTES, CAP_SECONDS = 1_000_000_000, 120
SUSPECTS, REPEATS = 3, 5


def cap(pid: int) -> None:
    room = psutil.Process(pid).memory_info().vms + CAP_BYTES
    resource.prlimit(pid, resource.RLIMIT_AS, (room, room))
    resource.prlimit(pid, resource.RLIMIT_CPU, (CAP_SECONDS, CAP_SECONDS))


def peak_mb(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1_000


def sent(client: httpx.Client, route: tuple[str, str], body: str) -> tuple[float, httpx.Response]:
    """The milliseconds from the first byte sent to the last byte read, and the answer."""
    request = client.build_request(*route, content=body)
    started = time.perf_counter()
    answer = client.send(request)
    return (time.perf_counter() - started) * 1_000, answer


def median_ms(client: httpx.Client, route: tuple[str, str], body: str) -> float:
    return sorted(sent(client, route, body)[0] for _ in range(REPEATS))[REPEATS // 2]


def well_formed() -> dict[str, str]:
    """Bodies within every limit, which show to be wrong only once they have been read whole."""
    arm, item = '{"name":"%d","payload":%s}', '{"experiment":"none","context":{"a":%s}}'
    arms = ",".join(arm % (n, fillers(16_300)["nested lists"]) for n in range(63))
    items = ",".join([item % fillers(4_080)["nested lists"]] * 100)
    return {
        "/choose/batch": f'{{"items":[{items}]}}',
        "/experiments": f'{{"name":"e","arms":[{arms}]}}',
        "/outcomes": "subject,metric\n" + "1,a\n" * 250_000 + '"',
    }


def main() -> None:
    with Service() as service, service.client() as client:
        client.post("/experiments", json={"name": "e", "arms": ["a"]}).raise_for_status()
        [worker] = service.pids("worker")
        cap(worker)
        # Growth counts from here, so memory that one refusal leaves behind is no gift to the next.
        Path(f"/proc/{worker}/clear_refs").write_text("5")
        start_mb, worst_ms = peak_mb(worker), 0.0

        print("| Route | Bodies | Slowest | Which |\n| --- | ---: | ---: | --- |")
        for route, bodies in large_bodies("e").items():
            timed = []
            for description, body in bodies:
                ms, answer = sent(client, route, body)
                assert is_refusal(answer), (route, description, answer.text)
                timed.append((ms, description, body))
            suspects = sorted(timed)[-SUSPECTS:]
            ms, which = max((median_ms(client, route, body), which) for _, which, body in suspects)
            worst_ms = max(worst_ms, ms)
            print(f"| `{' '.join(route)}` | {len(timed)} | {ms:.0f} ms | `{which}` |")
        grown_mb = peak_mb(worker) - start_mb
        print(f"\nThe worker's peak memory grew by {grown_mb:.0f} MB over all of them.\n")

        for path, body in well_formed().items():
            ms, answer = sent(client, ("POST", path), body)
            cost = f"{ms:.0f} ms, {peak_mb(worker) - start_mb:.0f} MB"
            print(f"Well-formed, to {path}: {answer.json()['code']} after {cost}")
    if worst_ms > MAX_MS or grown_mb > MAX_MB:
        sys.exit(f"A refusal took over {MAX_MS} ms or {MAX_MB} MB.")


if __name__ == "__main__":
    main()
