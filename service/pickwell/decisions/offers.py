"""Which arms a request may have, and when it is answered without a counted draw."""

from pickwell.domain.answers import Reason
from pickwell.domain.errors import Code, PickwellError, unseen_in
from pickwell.domain.experiment import Experiment
from pickwell.domain.limits import MAX_NAME_LENGTH
from pickwell.domain.requests import ChooseRequest
from pickwell.domain.subjects import is_placeholder


def allowed_arms(experiment: Experiment, request: ChooseRequest) -> dict[str, int]:
    """By name, in the experiment's order. Never empty."""
    if request.force_arm is not None:
        return {request.force_arm: experiment.index_of(request.force_arm)}
    allowed = experiment.active_arms
    if not allowed:
        raise PickwellError(Code.NO_ELIGIBLE_ARM, f"{experiment.name!r} has no active arm.")
    if request.eligible is not None:
        eligible = set(request.eligible)
        allowed = {name: index for name, index in allowed.items() if name in eligible}
        if not allowed:
            detail = f"None of the eligible names is an active arm of {experiment.name!r}."
            why = _why_not_active(experiment, request.eligible[0])
            raise PickwellError(Code.NO_ELIGIBLE_ARM, f"{detail} {why}")
    return allowed


def _why_not_active(experiment: Experiment, name: str) -> str:
    if name in experiment.arm_indexes:
        return f"{name!r} is {experiment.arms[experiment.index_of(name)].status}."
    return f"It has no arm named {name[:MAX_NAME_LENGTH]!r}.{unseen_in(name)}"


def reason_not_to_count(experiment: Experiment, request: ChooseRequest) -> Reason | None:
    if request.force_arm is not None:
        return "forced"
    if experiment.status != "active":
        return experiment.status
    if not request.counted:
        return "requested"
    if not experiment.sticky:
        return None
    if request.subject is None:
        detail = f"subject is required, since {experiment.name!r} is sticky."
        raise PickwellError(Code.SUBJECT_REQUIRED, detail)
    # All visitors with such a subject would share one decision.
    return "placeholder_subject" if is_placeholder(request.subject) else None
