"""OpenFeature's remote evaluation protocol: a flag is an experiment, and a variant its arm."""

import json
from typing import Annotated, Any, Literal

import orjson
from fastapi import APIRouter
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from pickwell.access.roles import Right
from pickwell.api.request import CurrentRequest, needing
from pickwell.domain.fields import Identifier, Name, Output
from pickwell.domain.requests import ChooseRequest
from pickwell.domain.validation import validated

FLAGS = "/ofrep/v1/evaluate/flags/"

router = APIRouter(tags=["Decisions"])

_OpenFeatureReason = Literal["SPLIT", "STATIC", "DISABLED"]
_REASONS: dict[str | None, _OpenFeatureReason] = {"paused": "DISABLED", "concluded": "STATIC"}
_EMPTY_IS_NONE = BeforeValidator(lambda text: None if text == "" else text)
_ERROR_CODES = {
    "unknown_experiment": "FLAG_NOT_FOUND",
    "malformed_json": "PARSE_ERROR",
    "invalid_request": "INVALID_CONTEXT",
    "subject_required": "TARGETING_KEY_MISSING",
}


class EvaluationContext(BaseModel):
    """Other attributes are logged as the decision's context."""

    model_config = ConfigDict(extra="allow")

    # Some SDKs write a missing key as empty text.
    subject: Annotated[Identifier | None, _EMPTY_IS_NONE] = Field(None, alias="targetingKey")


class EvaluationRequest(BaseModel):
    context: EvaluationContext = EvaluationContext()


class Evaluation(Output):
    key: str
    value: Any
    """The arm's payload, or its name where it has none."""
    variant: str
    """The arm."""
    reason: _OpenFeatureReason
    metadata: dict[str, str | float | bool]
    """`counted`, and any of `decision_id`, `probability`, `reason` and `click_url`."""


@router.post(FLAGS + "{key}", **needing(Right.CHOOSE))
async def evaluate_flag(
    key: Name, request: CurrentRequest, body: EvaluationRequest | None = None
) -> Evaluation:
    """/choose for OpenFeature providers. Each evaluation is a decision, unless it is sticky."""
    request.charge(1)
    context = (body or EvaluationRequest()).context
    fields = {"experiment": key, "subject": context.subject, "context": context.model_extra or None}
    wanted = request.with_idempotency_header(validated(ChooseRequest, fields))
    choice = await request.services.decisions.chooser.choose(wanted, request.links)
    payload = json.loads(orjson.dumps(choice["payload"]))
    told = ("counted", "decision_id", "probability", "reason", "click_url")
    return Evaluation(
        key=key,
        value=choice["arm"] if payload is None else payload,
        variant=choice["arm"],
        reason=_REASONS.get(choice["reason"], "SPLIT"),
        metadata={k: v for k, v in choice.items() if k in told and v is not None},
    )


def failure_fields(path: str, problem: dict[str, Any]) -> dict[str, Any]:
    """What makes a problem an OFREP failure too. The protocol has no 409 or 422."""
    return {
        "status": 400 if problem["status"] in (409, 422) else problem["status"],
        "key": path.removeprefix(FLAGS),
        "errorCode": _ERROR_CODES.get(problem["code"], "GENERAL"),
        "errorDetails": problem["detail"],
    }
