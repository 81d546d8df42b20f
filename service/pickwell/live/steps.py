"""What `lua/apply.lua` is given and what it answers. The stream keeps both, as JSON.

Lua reads an absent key as nil, so optional values are left out and never null.
"""

from typing import Any, NamedTuple, NotRequired, TypedDict

from pickwell.domain import limits
from pickwell.domain.choices import encode_choices
from pickwell.domain.decision_ids import PackedDecision
from pickwell.domain.experiment import Experiment
from pickwell.statistics.history import FINEST_BUCKET_MS


class Header(TypedDict):
    """The part of a definition that counting needs, and so all that a replay needs."""

    generation: int
    version: int
    epoch: int
    active: str
    sticky: bool
    sums: bool
    silence_is_zero: bool
    initial_value: float
    window_seconds: int
    guard_ms: int
    receipt_ms: int
    step_size: NotRequired[float]
    low: NotRequired[float]
    high: NotRequired[float]


class Step(TypedDict, total=False):
    """A reward if it has a `value`; else a choose, which is counted if it has a `probability`."""

    arm: int
    subject: str
    receipt: str  # an idempotency key
    fingerprint: str  # of the request that used the key

    probability: float
    choices: str
    context: str

    value: float
    ticket: PackedDecision
    key: str  # an idempotency key that is only logged, since the reward needs none
    once: bool  # counts only as the decision's first reward


# A choose's outcome is its pull's number, or one of
#   ["sticky", decision], ["replayed", decision], ["uncounted"], ["ineligible"], ["key_reused"].
# A reward's is a `LoggedReward`, or one of
#   ["duplicate", arm, n, q], ["out_of_range", sum], ["lost"], ["foreign"], ["unknown_subject"],
#   ["key_reused"].
Outcome = int | list[Any]


def is_earlier_decision(outcome: Outcome) -> bool:
    return isinstance(outcome, list) and outcome[0] in ("sticky", "replayed")


class LoggedReward(NamedTuple):
    status: str  # "applied" or "late"
    arm: int
    n: int
    q: float
    pull: int
    decided_ms: int  # the start of its bucket, for a reward by arm
    probability: float  # 0 where it is unknown
    first: bool
    previous: float
    position: int
    is_new_pull: bool


def header_of(experiment: Experiment, epoch: int) -> Header:
    longest_ms = experiment.longest_window_seconds * 1000
    header = Header(
        generation=experiment.generation,
        version=experiment.version,
        epoch=epoch,
        active=encode_choices(experiment.active),
        sticky=experiment.sticky,
        sums=experiment.repeat_rewards == "sum",
        silence_is_zero=experiment.rules.silence_is_zero,
        initial_value=experiment.initial_value,
        window_seconds=experiment.reward_window_seconds,
        # A reward by arm looks through whole buckets, which reach half a window further back.
        guard_ms=longest_ms * 3 // 2 + FINEST_BUCKET_MS,
        receipt_ms=max(longest_ms if experiment.repeat_rewards == "sum" else 0, _RECEIPT_MS),
    )
    if experiment.step_size is not None:
        header["step_size"] = experiment.step_size
    if header["sums"] and experiment.reward_range is not None:
        low, high = experiment.reward_range
        rounding = (high - low) * 1e-12  # so that 0.3 - 0.1 - 0.2 is still a full refund
        header["low"], header["high"] = low - rounding, high + rounding
    return header


_RECEIPT_MS = limits.IDEMPOTENCY_SECONDS * 1000
