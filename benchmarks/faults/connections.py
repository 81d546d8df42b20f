"""How long /choose takes while 2,000 other connections are open and never finish a request.

    python -m benchmarks.faults.connections

Each call is made on a new connection, which is what a worker with no free file cannot take.
"""

import http.client
import json
import resource
import socket
import time
from contextlib import ExitStack, closing

import numpy as np
import psutil

from tests.support import loop
from tests.support.service import Service

CONNECTIONS = 2_000
CALLS = 300
FILE_LIMITS = (4_096, 1_024)
HEADER_BYTES = 64 * 1_048_576
HALF_A_HEAD = b"POST /choose HTTP/1.1\r\nHost: localhost\r\n"
CASES = {
    "None": None,
    "Silent": b"",
    "Half a head": HALF_A_HEAD,
    "Half a body": HALF_A_HEAD + b"Content-Length: 100\r\n\r\n{",
}


def choose_ms(port: int) -> float:
    began = time.perf_counter()
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        connection.request("POST", "/choose", json.dumps({"experiment": loop.EXPERIMENT}).encode())
        answer = json.load(connection.getresponse())
    if not answer.get("counted"):
        raise SystemExit(f"/choose answered {answer}")
    return (time.perf_counter() - began) * 1000


def measure(
    service: Service, worker: psutil.Process, sent: bytes | None
) -> tuple[int, list[float]]:
    """How many connections the worker holds, and each call's time."""
    with ExitStack() as others:
        for _ in range(0 if sent is None else CONNECTIONS):
            others.enter_context(socket.create_connection(("127.0.0.1", service.port))).sendall(
                sent
            )
        times = [choose_ms(service.port) for _ in range(CALLS)]
        time.sleep(0.1)
        held = sum(each.status == "ESTABLISHED" for each in worker.net_connections("tcp"))
    time.sleep(0.5)
    return held, times


def send_huge_header(service: Service, worker: psutil.Process) -> None:
    request = HALF_A_HEAD + b"Cookie: " + b"a" * HEADER_BYTES + b"\r\n\r\n"
    memory, began = worker.memory_info().rss, time.perf_counter()
    with socket.create_connection(("127.0.0.1", service.port), timeout=10) as caller:
        caller.sendall(request)
        status = caller.recv(1000).split()[1].decode()
        ms, grown = (time.perf_counter() - began) * 1000, worker.memory_info().rss - memory
    print(f"A 64 MB header: {status}, sent and refused in {ms:.0f} ms; {grown / 1e6:+.1f} MB")


def main() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(FILE_LIMITS), most))
    print("| File limit | Other connections | Still open | Median | Against none | Slowest |")
    print("| ---: | --- | ---: | ---: | ---: | ---: |")
    for limit in FILE_LIMITS:
        with Service(max_open_files=limit) as service:
            with service.client() as client:
                loop.create(client)
                loop.choose(client)
            worker = psutil.Process(*service.pids("worker"))
            medians = {}
            for case, sent in CASES.items():
                held, times = measure(service, worker, sent)
                median = medians[case] = np.median(times)
                figures = f"{median:.2f} ms | {median / medians['None']:.2f} | {max(times):.0f} ms"
                print(f"| {limit:,} | {case} | {held:,} | {figures} |", flush=True)
            if limit == FILE_LIMITS[-1]:
                send_huge_header(service, worker)


if __name__ == "__main__":
    main()
