"""Experiments. Plain functions run in a thread, away from the loop that serves /choose."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Query, Response
from pydantic import Field, WithJsonSchema

from pickwell.access.roles import Right
from pickwell.api.request import ApiRequest, CurrentRequest, needing
from pickwell.domain.changes import Change, ExperimentPatch, NewExperiment, OptionsPatch
from pickwell.domain.fields import Name, QueryInput
from pickwell.domain.pages import Limit, Page
from pickwell.experiments import reading
from pickwell.experiments.managing import Manager
from pickwell.experiments.schema import ExperimentState

router = APIRouter(prefix="/experiments", tags=["Experiments"])


class NamesQuery(QueryInput):
    cursor: Name | None = None
    limit: Limit = 100


class ChangesQuery(QueryInput):
    # Documented as text, like the `next` that it comes from.
    cursor: Annotated[int, Field(ge=1, lt=2**31), WithJsonSchema({"type": "string"})] | None = None
    limit: Limit = 100


def manager(request: ApiRequest) -> Manager:
    return Manager(request.services.stores, request.caller.key_name)


@router.post("", status_code=201, **needing(Right.MANAGE))
def create_experiment(
    body: NewExperiment, request: CurrentRequest, answer: Response
) -> ExperimentState:
    answer.headers["location"] = f"{request.services.public_path}/experiments/{quote(body.name)}"
    return manager(request).create(body)


@router.get("", response_model=Page[ExperimentState], **needing(Right.READ))
async def list_experiments(
    query: Annotated[NamesQuery, Query()], request: CurrentRequest
) -> Response:
    """In order of name."""
    page = await request.services.reader.json(reading.page, query.cursor or "", query.limit)
    return Response(page, media_type="application/json")


@router.get("/{name}", **needing(Right.READ))
def read_experiment(name: Name, request: CurrentRequest) -> ExperimentState:
    request.refuse_query()
    return reading.read(request.services.stores, name)


@router.patch("/{name}", **needing(Right.MANAGE))
def change_experiment(
    name: Name, body: ExperimentPatch, request: CurrentRequest
) -> ExperimentState:
    """Change options, pause, resume or conclude. What was learned stays."""
    return manager(request).change(name, body)


@router.delete("/{name}", status_code=204, response_class=Response, **needing(Right.MANAGE))
def delete_experiment(name: Name, request: CurrentRequest) -> None:
    """Its log stays, until `pickwell purge`."""
    manager(request).delete(name)


@router.post("/{name}/reset", **needing(Right.MANAGE))
def reset_experiment(
    name: Name, request: CurrentRequest, body: OptionsPatch | None = None
) -> ExperimentState:
    """Start learning afresh, in a new generation. The body may change any option."""
    return manager(request).reset(name, body or OptionsPatch())


@router.get("/{name}/changes", **needing(Right.READ))
def list_changes(
    name: Name, query: Annotated[ChangesQuery, Query()], request: CurrentRequest
) -> Page[Change]:
    """Every change of configuration under this name, newest first."""
    return reading.history(request.services.stores, name, query.cursor, query.limit)
