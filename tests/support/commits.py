"""The package as it was at another commit."""

import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

_ROOT = Path(__file__).parents[2]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=_ROOT, check=True, stdout=subprocess.PIPE).stdout


@contextmanager
def source_at(commit):
    """A folder that, first on PYTHONPATH, makes `pickwell` that commit's. It needs git's history.

    The commit's docs are in `../docs`. Its dependencies are those that are installed today.
    """
    with tempfile.TemporaryDirectory(prefix="pickwell-commit-") as folder:
        archive = git("archive", commit, "service", "migrations", "docs", "pyproject.toml")
        subprocess.run(["tar", "-xC", folder], input=archive, check=True)
        yield Path(folder) / "service"
