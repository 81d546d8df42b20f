"""The requests that are put to a release's stores: first by that release, then by each later one.

They are sent in order, and those that only read come first. A request's `free` names the fields
of its answer that depend on chance or on the moment.
"""

from urllib.parse import urlencode

from tests.compat.history import ODD_NAME, path_of
from tests.compat.release import PUBLIC_URL

_NEW_DECISION = ["decision_id", "click_url"]
_DRAWN = [*_NEW_DECISION, "arm", "payload", "probability"]


def questions(history, second_midnight):
    topics = {
        "keys": _keys(history),
        "experiments": _experiments(history),
        "changes": _changes(history),
        "reports": _reports(history, second_midnight),
        "log": _log(history, second_midnight),
        "retries": _retries(history),
        "duplicates": _duplicates(history),
        "old ids": _old_ids(history),
        "sticky subjects": _sticky_subjects(history),
        "new traffic": _new_traffic(history),
        "limits": _limits(),
        "pages": map(_get, ("/", "/docs", "/demo", "/pickwell.js", "/healthz", "/readyz")),
    }
    return [{"topic": topic} | request for topic, some in topics.items() for request in some]


def _get(path, role="admin", free=(), **query):
    path += f"?{urlencode(query, doseq=True)}" if query else ""
    return {"method": "GET", "path": path, "body": None, "role": role, "free": free}


def _post(path, body, role="app", free=()):
    return {"method": "POST", "path": path, "body": body, "role": role, "free": free}


def _running(history):
    return [*history.serving, "paused", "concluded", "busy"]


def _keys(history):
    for role in (*history.keys, None):
        yield _get("/me", role)
        yield _get(path_of("paused") + "/changes", role)
        yield _post("/choose", {"experiment": "concluded"}, role, ["click_url"])


def _experiments(history):
    yield _get("/experiments", free=["estimate", "probability"])
    yield _get(path_of("deleted"))
    for name in _running(history):
        # Where silence is ignored there is no model of delay, and the estimate is a plain mean.
        is_plain = name in ("rated", "fading")
        yield _get(path_of(name), free=[] if is_plain else ["estimate", "probability"])


def _changes(history):
    for name in ("changed", "paused", "concluded", ODD_NAME, *history.ended_generations):
        yield _get(f"{path_of(name)}/changes")


def _reports(history, midnight):
    truth = ["red:0.02", "blue:0.04"]
    for name in _running(history):
        # Only first rewards that came in time, so there is one right histogram of delays.
        free = [] if name == "busy" else ["delays"]
        yield _get(f"{path_of(name)}/regret", free=free)
    for name in ("busy", "uniform"):
        for query in ({"true_mean": truth}, {"from": midnight}, {"to": midnight}):
            yield _get(f"{path_of(name)}/regret", free=["delays"], **query)
    for name, generation in history.ended_generations.items():
        yield _get(f"{path_of(name)}/regret", free=["delays"], generation=generation)


def _log(history, midnight):
    for name in _running(history):
        yield _get(f"{path_of(name)}/decisions")
    for name, generation in history.ended_generations.items():
        yield _get(f"{path_of(name)}/decisions", generation=generation)
    for name in ("summed", "hasty", ODD_NAME):
        for form in ("csv", "jsonl"):
            yield _get(f"{path_of(name)}/decisions", format=form)
    yield _get(f"{path_of('auto')}/decisions", "reader", to=midnight)
    yield _get(f"{path_of('auto')}/decisions", free=["next"], order="newest", limit=2)


def _retries(history):
    for path, body in history.keyed:
        # Where Redis was lost with the key, the retry is a new decision.
        retry = _post(path, body) | {"free_if_lost": [*_DRAWN, "n", "q"]}
        yield retry if "unlogged" in body["idempotency_key"] else _post(path, body)
    for path, body in history.keyed:
        if "unlogged" not in body["idempotency_key"] and path != "/choose/batch":
            yield _post(path, body | ({"subject": "other"} if path == "/choose" else {"reward": 0}))


def _reward(name, choice):
    value = {"summed": 7.5, "rated": 4, "stepped": 0.25}.get(name, 1)
    request = _post("/reward", {"decision_id": choice["decision_id"], "reward": value})
    is_redrawn = name in ("sticky", "summed", "auto", "ucb", "thompson")  # By a retry, above.
    return request | {"free_if_lost": ["n", "q"] if is_redrawn else []}


def _duplicates(history):
    for name, choices in history.rewarded.items():
        for choice in choices[::2]:
            yield _reward(name, choice)


def _old_ids(history):
    for name, choices in history.unrewarded.items():
        for choice in choices[::3]:
            yield _reward(name, choice)
    for name in ("uniform", "reset", "deleted"):
        for choice in history.unrewarded[name][2::3]:
            yield _get(choice["click_url"].removeprefix(PUBLIC_URL), None)
    for name in ("uniform", "greedy", "epsilon_greedy"):
        yield _post("/reward", {"experiment": name, "arm": "blue"})


def _sticky_subjects(history):
    for subject in history.subjects:
        if_lost = [*_DRAWN, "n", "q"] if "unlogged" in subject else ["n", "q"]
        for path in ("/reward", "/choose"):
            body = {"experiment": "sticky", "subject": subject}
            yield _post(path, body) | {"free_if_lost": if_lost}


def _new_traffic(history):
    for name in history.serving:
        request = {"experiment": name, "subject": "newcomer", "eligible": ["red", "none such"]}
        yield _post("/choose", request, free=_NEW_DECISION)
    evaluation = {"context": {"targetingKey": "logged 0"}}
    yield _post("/ofrep/v1/evaluate/flags/sticky", evaluation)
    yield _post(
        f"{path_of('changed')}/arms", {"name": "gold"}, "admin", ["estimate", "probability"]
    )
    for name in ("uniform", "rated", "stepped", "hasty", "busy", "reset", ODD_NAME):
        yield _get(path_of(name), free=["estimate", "probability"])
        yield _get(f"{path_of(name)}/regret", free=["delays"])
        yield _get(f"{path_of(name)}/decisions", free=["decision_id", "decided_at", "rewarded_at"])


def _limits():
    """The largest of each thing that was accepted, which no schema tells."""
    name, nested = "n" * 128, "end"
    for _ in range(15):
        nested = [nested]
    url = "https://shop.example/".ljust(2048, "u")
    arms = [{"name": name, "payload": "p" * 16_382, "url": url}, {"name": "b", "payload": [nested]}]
    arms += [f"arm {number}" for number in range(998)]
    options = {"description": "d" * 2000, "reward_window_seconds": 366 * 86_400}
    options |= {"reward_range": None, "policy": "uniform"}
    yield _post("/experiments", {"name": name, "arms": arms} | options, "admin", ["body"])
    slot = {"experiment": name, "subject": "s" * 256, "idempotency_key": "k" * 256}
    slot |= {"eligible": [name, *(f"unknown {number}" for number in range(999))]}
    yield _post("/choose", slot | {"context": {"c": "c" * 4088}}, free=_NEW_DECISION)
    wide = {f"{number:x}": 0 for number in range(500)}
    for context in ({"deep": nested}, wide, {"list": [0] * 2000}):
        slot = {"experiment": name, "subject": 17, "eligible": ["b"], "context": context}
        yield _post("/choose", slot, free=_NEW_DECISION)
    yield _post("/choose/batch", {"items": [{"experiment": name}] * 100}, free=_DRAWN)
    rewards = [{"experiment": name, "arm": "b", "reward": 1e15}] * 100
    yield _post("/reward/batch", {"items": rewards}, free=["n", "q"])
    yield _get(f"{path_of(name)}/decisions", free=["body"], limit=1000)
