"""Choosing an arm: plan a step from the cached experiment, have Redis count it, and answer."""

from collections.abc import Set

from pydantic_core import to_json

from pickwell import metrics
from pickwell.decisions import idempotency, offers
from pickwell.decisions.batcher import ATTEMPTS, Applied, Batcher, too_many_attempts
from pickwell.decisions.cache import CachedExperiment
from pickwell.decisions.fallback import Fallback
from pickwell.domain.answers import Choice, Reason
from pickwell.domain.choices import choices_among
from pickwell.domain.decision_ids import DecisionToken, Signer
from pickwell.domain.errors import PickwellError
from pickwell.domain.experiment import Experiment
from pickwell.domain.requests import ChooseRequest
from pickwell.live.steps import Step

_NOTHING: Set[str] = frozenset()


class Chooser:
    """`links` is the address under which a token makes a `click_url`."""

    def __init__(self, batcher: Batcher, fallback: Fallback, signer: Signer) -> None:
        self._batcher = batcher
        self._fallback = fallback
        self._signer = signer

    async def choose(self, request: ChooseRequest, links: str) -> Choice:
        try:
            cached, step, applied = await self._apply(request.experiment, request)
        except PickwellError as error:
            cached = await self._fallback.experiment(request.experiment, error)
            return self.uncounted(
                cached, request, uncounted_arm(cached, request), links, "degraded"
            )
        return self.answer(cached, request, step, applied, links)

    async def definition(self, name: str) -> Experiment:
        """As Redis confirms it just now; or, where Redis is away, the last known one."""
        try:
            cached, _, _ = await self._apply(name, None)
        except PickwellError as error:
            cached = await self._fallback.experiment(name, error)
        return cached.experiment

    async def _apply(
        self, name: str, request: ChooseRequest | None
    ) -> tuple[CachedExperiment, Step, Applied]:
        batcher = self._batcher
        for attempt in ATTEMPTS:
            cached = batcher.cached(name) or await batcher.load(name)
            step = plan(cached, request) if request else Step()
            # A second draw rests on a state that is younger than the request.
            needs_fresh_draws = "choices" in step and not attempt
            [result] = await batcher.submit([(cached, step)], needs_fresh_draws=needs_fresh_draws)
            if isinstance(result, Applied):
                return cached, step, result
            if result:
                raise result
        raise too_many_attempts()

    def answer(
        self,
        cached: CachedExperiment,
        request: ChooseRequest,
        step: Step,
        applied: Applied,
        links: str,
    ) -> Choice:
        """The answer to a step that Redis applied. Raises where the request is refused."""
        experiment, (outcome, result) = cached.experiment, applied
        if isinstance(outcome, int):
            token = DecisionToken(
                experiment=experiment.name,
                generation=experiment.generation,
                epoch=result.epoch,
                batch=result.batch,
                arm=step["arm"],
                pull=outcome,
                decided_ms=result.now_ms,
                window_seconds=experiment.reward_window_seconds,
                probability=step["probability"],
            )
            return self._choice(cached, token, links, None)
        match outcome:
            case ["sticky" | "replayed" as kind, packed]:
                token = DecisionToken(experiment.name, experiment.generation, *packed)
                if not request.counted:
                    return self.uncounted(cached, request, token.arm, links, "requested")
                return self._choice(cached, token, links, "sticky" if kind == "sticky" else None)
            case ["key_reused"]:
                raise idempotency.key_reused()
        # Where the plan met a refusal, this raises it, now that the definition is confirmed.
        arm = step["arm"] if "arm" in step else uncounted_arm(cached, request)
        reason: Reason = "ineligible" if outcome == ["ineligible"] else "exhausted"
        return self.uncounted(cached, request, arm, links, reason)

    def uncounted(
        self,
        cached: CachedExperiment,
        request: ChooseRequest,
        arm: int,
        links: str,
        otherwise: Reason,
    ) -> Choice:
        experiment = cached.experiment
        reason = offers.reason_not_to_count(experiment, request) or otherwise
        metrics.UNCOUNTED.labels(reason).inc()
        token = DecisionToken(experiment.name, experiment.generation, arm=arm)
        answer = self._choice(cached, token, links, reason)
        answer.update({"decision_id": None, "probability": None, "counted": False})
        return answer

    def _choice(
        self, cached: CachedExperiment, token: DecisionToken, links: str, reason: Reason | None
    ) -> Choice:
        arm, decision_id = cached.experiment.arms[token.arm], self._signer.sign(token)
        return {
            "decision_id": decision_id,
            "experiment": token.experiment,
            "arm": arm.name,
            "payload": cached.payloads[token.arm],
            "probability": token.probability,
            "counted": True,
            "reason": reason,
            "click_url": arm.url and links + decision_id,
        }


def plan(cached: CachedExperiment, request: ChooseRequest, taken: Set[str] = _NOTHING) -> Step:
    """The step for Redis: a draw to count, or else only a look for an earlier decision.

    `taken` holds the arms that other slots have. A request that is to be refused gets no arm.
    """
    step = look_for_retry(request)
    try:
        reason = offers.reason_not_to_count(cached.experiment, request)
        choices = _choices(cached, request, taken)
    except PickwellError:
        return step
    if choices and reason in (None, "requested"):
        step["choices"] = choices
        if request.subject is not None:
            step["subject"] = request.subject
    if reason or not choices:
        step["arm"] = uncounted_arm(cached, request, taken)
        return step
    step["arm"], step["probability"] = cached.draws.draw(choices)
    if request.context is not None:
        step["context"] = to_json(request.context).decode()
    return step


def look_for_retry(request: ChooseRequest) -> Step:
    """A step that counts nothing, and finds the decision that the request's key was given."""
    step: Step = {}
    if request.idempotency_key is not None and request.counted and request.force_arm is None:
        eligible = sorted(set(request.eligible or ()))
        idempotency.add_key(step, request.idempotency_key, request.subject, eligible)
    return step


def uncounted_arm(
    cached: CachedExperiment, request: ChooseRequest, taken: Set[str] = _NOTHING
) -> int:
    experiment = cached.experiment
    offers.reason_not_to_count(experiment, request)
    allowed = offers.allowed_arms(experiment, request)
    free = {name: index for name, index in allowed.items() if name not in taken} or allowed
    if request.force_arm is not None or experiment.status != "active":
        return experiment.standby_among(free)
    arm, probability = cached.draws.draw(choices_among(free.values()))
    cached.draws.settle({"arm": arm, "probability": probability}, None)
    return arm


def _choices(cached: CachedExperiment, request: ChooseRequest, taken: Set[str]) -> str | None:
    """What the draw may pick from; None where other slots have taken it all."""
    allowed = offers.allowed_arms(cached.experiment, request)
    if allowed is cached.experiment.active_arms and not taken:
        return cached.all_choices
    free = [index for name, index in allowed.items() if name not in taken]
    return choices_among(free) if free else None
