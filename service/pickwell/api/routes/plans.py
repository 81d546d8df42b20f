"""The plan for an experiment that does not exist yet. It is simulated in the reader's process."""

from functools import lru_cache
from typing import Annotated

from fastapi import APIRouter, Query, Response

from pickwell.access.roles import Right
from pickwell.api.request import CurrentRequest, needing
from pickwell.simulation.plan import Plan, PlanQuery, plan

router = APIRouter(tags=["Reports"])


@router.get("/plan", response_model=Plan, **needing(Right.READ))
async def read_plan(query: Annotated[PlanQuery, Query()], request: CurrentRequest) -> Response:
    """How many decisions and days a test would need, and what it would cost, under each policy."""
    return Response(await request.services.reader.json(_plan, query), media_type="application/json")


@lru_cache(maxsize=256)
def _plan(_stores: object, query: PlanQuery) -> Plan:
    return plan(query)
