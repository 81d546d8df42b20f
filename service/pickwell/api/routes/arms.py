"""An experiment's arms. Each route answers with the whole experiment."""

from fastapi import APIRouter

from pickwell.access.roles import Right
from pickwell.api.request import CurrentRequest, needing
from pickwell.api.routes.experiments import manager
from pickwell.domain.changes import ArmPatch
from pickwell.domain.experiment import Arm
from pickwell.domain.fields import Name
from pickwell.experiments.schema import ExperimentState

router = APIRouter(prefix="/experiments/{name}/arms", tags=["Experiments"])


@router.post("", status_code=201, **needing(Right.MANAGE))
def add_arm(name: Name, body: Arm, request: CurrentRequest) -> ExperimentState:
    return manager(request).add_arm(name, body)


@router.patch("/{arm}", **needing(Right.MANAGE))
def change_arm(name: Name, arm: Name, body: ArmPatch, request: CurrentRequest) -> ExperimentState:
    """Pause, resume or retire an arm, or change its payload, URL or floor."""
    return manager(request).change_arm(name, arm, body)
