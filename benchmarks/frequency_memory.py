"""How much of Redis's memory the counts of frequency caps take.

    python -m benchmarks.frequency_memory [--subjects 15625]

Each subject has a UUID for an id. Its decisions take the path of /choose, HTTP aside. Redis's
`used_memory` is read once the log has caught up, before and after, so no event is counted in.
"""

import argparse
import tempfile
from uuid import uuid4

from tests.support.deployment import deployed
from tests.support.redis_server import RedisServer

CAP = {"pulls": 3, "seconds": 86_400}
# The arms that each subject is shown, by the row's name. The first row shows what is not the cap's.
SHOWINGS = {
    "An arm with no cap": ["house"],
    "One arm, once": ["a"],
    "One arm, three times": ["a"] * 3,
    "Three arms, once each": ["a", "b", "c"],
}
TOGETHER = 500
# Redis's tables grow by doubling, so this many fill them about as far as a million do.
SUBJECTS = 1_000_000 // 64


def growth_in_bytes(arms: list[str], subjects: int) -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        RedisServer() as redis,
        redis.client() as client,
        deployed(redis.url, f"sqlite:///{folder}/pickwell.db") as pickwell,
    ):

        def used_after(count: int) -> int:
            for start in range(0, count, TOGETHER):
                ids = [str(uuid4()) for _ in range(min(count - start, TOGETHER))]
                for arm in arms:
                    request = {"experiment": "news", "eligible": [arm]}
                    answers = pickwell.choose_each([request | {"subject": each} for each in ids])
                    if not all(answer["counted"] for answer in answers):
                        raise RuntimeError("a decision was not counted")
                pickwell.tend()
            return client.info("memory")["used_memory"]

        pickwell.create(
            "news", [*({"name": name, "frequency_cap": CAP} for name in "abc"), "house"]
        )
        before = used_after(TOGETHER)
        return used_after(subjects) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=SUBJECTS)
    subjects = parser.parse_args().subjects
    print("| Each subject was shown | MB for a million subjects |\n| --- | ---: |")
    for name, arms in SHOWINGS.items():
        print(f"| {name} | {growth_in_bytes(arms, subjects) / subjects:.0f} |", flush=True)


if __name__ == "__main__":
    main()
