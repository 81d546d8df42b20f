"""What each kind of change makes of a definition. Pure: nothing here touches a store."""

from collections.abc import Mapping
from typing import Any

from pickwell.domain.errors import Code, PickwellError
from pickwell.domain.experiment import Arm, Experiment
from pickwell.domain.fields import compact_json

Fields = dict[str, Any]

# Rewards already counted were counted by these rules.
_DEFINING_Q = ("missing_reward", "repeat_rewards", "step_size", "initial_value", "reward_range")
# Pickwell sets these itself.
_BOOKKEEPING = {"generation", "version", "created_at", "started_at", "longest_window_seconds"}


def fields_of(experiment: Experiment) -> Fields:
    return {name: getattr(experiment, name) for name in Experiment.model_fields}


def patched(experiment: Experiment, patch: Mapping[str, Any]) -> Fields:
    if fixed := [
        key for key in _DEFINING_Q if key in patch and patch[key] != getattr(experiment, key)
    ]:
        detail = f"{', '.join(fixed)} can change only with a reset: send it in the reset's body."
        raise PickwellError(Code.RESET_REQUIRED, detail)
    implied: Fields = {}
    if patch.get("winner") is not None:
        implied["status"] = "concluded"
    elif patch.get("status") in ("active", "paused"):
        implied["winner"] = None
    elif "winner" in patch and experiment.status == "concluded":
        implied["status"] = "active"
    return fields_of(experiment) | implied | dict(patch)


def restarted(experiment: Experiment, patch: Mapping[str, Any]) -> Fields:
    """A conclusion rests on what was learned, so it goes with it."""
    reopened = {"status": "active", "winner": None} if experiment.status == "concluded" else {}
    return fields_of(experiment) | reopened | dict(patch)


def with_arm(experiment: Experiment, arm: Arm) -> Fields:
    if arm.name in experiment.arm_indexes:
        status = experiment.arms[experiment.index_of(arm.name)].status
        detail = f"{experiment.name!r} already has an arm named {arm.name!r}, which is {status}."
        raise PickwellError(Code.ARM_EXISTS, detail)
    return fields_of(experiment) | {"arms": (*experiment.arms, arm)}


def with_arm_patched(experiment: Experiment, name: str, patch: Mapping[str, Any]) -> Fields:
    arms, index = list(experiment.arms), experiment.index_of(name)
    arms[index] = arms[index].model_copy(update=patch)
    return fields_of(experiment) | {"arms": arms}


def without_payloads(experiment: Experiment) -> Experiment:
    arms = tuple(arm.model_copy(update={"payload": None}) for arm in experiment.arms)
    return experiment.model_copy(update={"arms": arms})


def old_values(old: Experiment, new: Experiment) -> Fields:
    """What one change replaced, in the experiment or in one of its arms, as JSON."""
    before, after = (each.model_dump(mode="json", exclude=_BOOKKEEPING) for each in (old, new))
    arms = zip(before.pop("arms"), after.pop("arms"), strict=False)
    return {
        field: value
        for was, now in ((before, after), *arms)
        for field, value in was.items()
        # As text, since Python takes a payload of 1 and one of true for the same.
        if compact_json(value) != compact_json(now[field])
    }
