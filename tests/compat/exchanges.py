"""Requests as plain data, their answers, and how today's answer may differ from a release's."""

import csv
import io
import json
import math

# Figures that rest on the ages of decisions move a little with the seconds that a test takes.
_ROUGH = {"estimate": 0.03}


def ask(client, keys, request):
    """The answer to `{"method", "path", "body", "role", "headers"}`."""
    headers = request.get("headers", {})
    if role := request["role"]:
        headers = headers | {"Authorization": f"Bearer {keys[role]}"}
    response = client.request(
        request["method"], request["path"], json=request["body"], headers=headers
    )
    answer = {"status": response.status_code, "body": _body_of(response)}
    if response.is_redirect:
        answer["location"] = response.headers["location"]
    return answer


def _body_of(response):
    kind = response.headers.get("content-type", "").partition(";")[0]
    if kind.endswith("json"):
        return response.json()
    if kind == "application/jsonl":
        return [json.loads(line) for line in response.content.splitlines()]
    if kind == "text/csv":
        rows = csv.DictReader(io.StringIO(response.content.decode("utf-8-sig")))
        return {"columns": dict(enumerate(rows.fieldnames)), "rows": list(rows)}
    return kind


def differences(then, now, free, path=""):
    """Each value of `then` that `now` lacks or has changed. An object may gain fields.

    A field must be there, but may have any value, if its path ends in one of `free`. A path is
    written without its indices, as in `arms.probability`.
    """
    if any(f".{path}".endswith(f".{ending}") for ending in free):
        return
    if isinstance(then, dict) and isinstance(now, dict):
        now = {str(name): value for name, value in now.items()}
        for name, value in then.items():
            inner = f"{path}.{name}".lstrip(".")
            if name in now:
                yield from differences(value, now[name], free, inner)
            else:
                yield f"{inner} is gone"
    elif isinstance(then, list) and isinstance(now, list):
        if len(then) != len(now):
            yield f"{path} had {len(then)} items, and has {len(now)}"
        else:
            for old, new in zip(then, now, strict=True):
                yield from differences(old, new, free, path)
    elif not _same(then, now, _ROUGH.get(path.rpartition(".")[2], 1e-9)):
        yield f"{path} was {then!r:.200}, and is {now!r:.200}"


def _same(then, now, tolerance):
    if type(then) is float and type(now) in (int, float):
        return math.isclose(then, now, rel_tol=tolerance, abs_tol=1e-12)
    return type(then) is type(now) and then == now
