"""One run of wrk."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Load:
    requests: int
    seconds: float
    median_ms: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def post(url: str, bodies: list[dict], *, key: str, connections: int, seconds: int) -> Load:
    """Posts the bodies in turn, starting over at the end."""
    return run("post.lua", url, bodies, key=key, connections=connections, seconds=seconds)


def run(
    script: str,
    url: str,
    bodies: list[dict],
    *arguments: object,
    key: str,
    connections: int,
    seconds: int,
) -> Load:
    """The script gets a file of the bodies, then `arguments`. Any failed request fails the run."""
    with tempfile.TemporaryDirectory() as folder:
        program, lines = Path(folder, script), Path(folder, "bodies")
        program.write_text("".join((_HERE / part).read_text() for part in (script, "figures.lua")))
        lines.write_text("".join(f"{json.dumps(body)}\n" for body in bodies))
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
        command += ["-H", f"Authorization: Bearer {key}", "-s", program, url]
        command += ["--", lines, *map(str, arguments)]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    figures = json.loads(output.splitlines()[-1])
    if failures := figures.pop("failures"):
        raise RuntimeError(f"{failures} requests to {url} failed")
    return Load(**figures)
