"""What the OpenAPI document needs beyond what FastAPI works out."""

from typing import Any

from pydantic import TypeAdapter

from pickwell.api.routes.decisions import HOT_ROUTES
from pickwell.core.domain import limits
from pickwell.core.domain.errors import Problem

DESCRIPTION = """\
Ask which arm to serve, post what it earned, and read what was learned.

Errors are `application/problem+json`, with a stable `code`. Answers may gain fields, and their
enums may gain values. An operation's `x-roles` lists the roles whose keys may call it.
"""

_PROBLEM = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}

_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same as `idempotency_key` in the body.",
    "schema": {"type": "string", "minLength": 1, "maxLength": limits.MAX_SUBJECT_LENGTH},
}
# What /docs offers to send. Left to itself, it would fill in every field, even rival ones.
_EXAMPLES = {
    "NewExperiment": {"name": "banner", "arms": ["red", "blue"]},
    "Definition": {"arms": ["red", "blue"]},
    "ExperimentPatch": {"status": "paused"},
    "OptionsPatch": {},
    "Arm": {"name": "green"},
    "ArmPatch": {"status": "paused"},
    "ChooseRequest": {"experiment": "banner"},
    "ChooseBatch": {"items": [{"experiment": "banner"}] * 2, "distinct": True},
    "RewardRequest": {"decision_id": "from /choose", "reward": 1},
    "EvaluationRequest": {"context": {"targetingKey": "user-1"}},
}


def with_problems(document: dict[str, Any]) -> dict[str, Any]:
    """Add what the gateway does, and drop FastAPI's own error answers, which it never sends."""
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    problem = TypeAdapter(Problem).json_schema(ref_template="#/components/schemas/{model}")
    schemas |= problem.pop("$defs") | {"Problem": problem}
    for answer in ("ExperimentState", "Preview"):  # Only a request may give a policy as a name.
        del schemas[answer]["properties"]["policy"]["default"]
    for name, example in _EXAMPLES.items():
        schemas[name]["examples"] = [example]
    for path in HOT_ROUTES:
        document["paths"][path]["post"]["parameters"] = [_IDEMPOTENCY_KEY]
    for operations in document["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {
                "4XX": {"description": "Refused; nothing changed.", "content": _PROBLEM},
                "503": {"description": "A store is down; retry.", "content": _PROBLEM},
            }
    return document
