"""The real `pickwell` command, in a process of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import psutil

from tests.support.waiting import wait_until

PICKWELL = Path(sys.executable).with_name("pickwell")


def environment(settings):
    """This process's environment with these settings, and no others, as PICKWELL_* variables."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PICKWELL_")}
    given = {f"PICKWELL_{k.upper()}": str(v) for k, v in settings.items() if v is not None}
    return inherited | given


def run_pickwell(*arguments, cwd=None, env=None, **settings):
    command = [PICKWELL, *map(str, arguments)]
    env = environment(settings) | (env or {})
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120)


def refusal(result):
    """The one line with which a command failed."""
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    [line] = result.stderr.splitlines()
    return line


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Service:
    """`pickwell serve` on a free port. `settings` are those of Settings, such as workers=2.

    After `kill()` or `stop()`, `start()` brings it back on the same port and the same data.
    """

    def __init__(self, *arguments, program=PICKWELL, env=None, max_open_files=None, **settings):
        self._folder = tempfile.TemporaryDirectory(prefix="pickwell-test-")
        self.folder = Path(self._folder.name)
        # So that a busy machine degrades no answer. A setting of None leaves Pickwell's default.
        patient = {"redis_timeout_ms": 10_000}
        self.settings = {"port": 0, "data_dir": self.folder / "data"} | patient | settings
        self.data_dir = Path(self.settings["data_dir"])
        self._command = [program, "serve", *map(str, arguments)]
        if max_open_files:
            self._command[:0] = ["/bin/sh", "-c", f'ulimit -n {max_open_files} && exec "$@"', "sh"]
        self._env = env or {}

    @property
    def pid(self):
        return self.process.pid

    @property
    def output(self):
        """Everything printed and logged since the last start."""
        return (self.folder / "output").read_text()

    @property
    def logs(self):
        whole_lines = self.output.split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if line.startswith("{")]

    @property
    def admin_key(self):
        """The key that this start printed, if it printed one."""
        found = re.search(r"^Admin key.*: (\S+)$", self.output, re.MULTILINE)
        return found and found[1]

    def pids(self, role):
        """The living children in a role: "worker", "writer" or "redis"."""
        started = (log for log in self.logs if log["message"] == "child started")
        pids = (log["child_pid"] for log in started if log["role"] == role)
        return [pid for pid in pids if is_running(pid)]

    def client(self, key=None, **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        defaults = {"base_url": self.url, "headers": headers, "timeout": 30, "trust_env": False}
        return httpx.Client(**defaults | options)

    def run(self, *arguments):
        """Another `pickwell` command, on the same stores."""
        return run_pickwell(*arguments, env=self._env, **self.settings)

    def start(self):
        with (self.folder / "output").open("wb") as output:
            self.process = subprocess.Popen(
                self._command,
                cwd=self.folder,
                env=environment(self.settings) | self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        try:
            self.port = self.settings["port"] = wait_until(self._announced_port, "the address")
        except BaseException:
            self.kill()
            raise
        self.url = f"http://127.0.0.1:{self.port}"

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(timeout=60)

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, failure, *_):
        try:
            self.stop()
        finally:
            self.kill()
            if failure:
                print(self.output)
            self._folder.cleanup()

    def _announced_port(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"pickwell serve ended:\n{self.output}")
        found = re.search(r"^Pickwell is serving on http://\S+:(\d+)\s", self.output, re.MULTILINE)
        return found and int(found[1])
