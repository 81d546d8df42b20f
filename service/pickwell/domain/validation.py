"""Validates input, and turns its errors into one refusal that names each faulty field."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from pickwell.domain.errors import Code, PickwellError, invalid

Model = TypeVar("Model", bound=BaseModel)

_MAX_FAULTS_TOLD = 5
_MAX_FIELD_LENGTH = 64
_REWORDED = {
    "extra_forbidden": "is not a known field",
    "missing": "is required",
    "model_type": "must be a JSON object",
    "model_attributes_type": "must be a JSON object",
    "dict_type": "must be a JSON object",
    "list_type": "must be a JSON array",
    "tuple_type": "must be a JSON array",
    "too_short": "must not be empty",
    "too_long": "must have at most {max_length} items",
}


def parsed(model: type[Model], body: bytes) -> Model:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        raise refusal_of(error.errors()) from None


def validated(model: type[Model], fields: Mapping[str, Any]) -> Model:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise refusal_of(error.errors()) from None


def refusal_of(faults: Sequence[Mapping[str, Any]], whole: str = "The body") -> PickwellError:
    if faults[0]["type"] == "json_invalid":
        return malformed(faults[0]["ctx"]["error"])
    # A list whose only item is faulty is also reported as too short, which misleads.
    holders = {fault["loc"][:-1] for fault in faults}
    faults = [f for f in faults if not (f["type"] == "too_short" and f["loc"] in holders)]
    told = [_told(fault, whole) for fault in faults[:_MAX_FAULTS_TOLD]]
    if untold := len(faults) - len(told):
        told.append(f"and {untold} more")
    return invalid("; ".join(told) + ".")


def malformed(cause: object) -> PickwellError:
    return PickwellError(Code.MALFORMED_JSON, f"The body is not JSON in UTF-8: {cause}.")


def _told(fault: Mapping[str, Any], whole: str) -> str:
    path = "".join(
        f"[{part}]" if isinstance(part, int) else f".{part[:_MAX_FIELD_LENGTH]}"
        for part in fault["loc"]
    ).removeprefix(".")
    if (path, fault["type"]) == ("arms", "extra_forbidden"):
        return "arms is not a known field here: arms change through /experiments/{name}/arms"
    if reworded := _REWORDED.get(fault["type"]):
        return f"{path or whole} {reworded.format_map(fault.get('ctx', {}))}"
    message: str = fault["msg"].removeprefix("Value error, ").removesuffix(".")
    return f"{path}: {message}" if path else message
