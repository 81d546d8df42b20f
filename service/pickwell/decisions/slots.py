"""Choosing for several slots at once. Every item is checked before any is counted."""

import asyncio
from collections.abc import Iterator, Set

from pickwell.decisions import idempotency, offers
from pickwell.decisions.batcher import ATTEMPTS, Applied, Batcher, StepResult, too_many_attempts
from pickwell.decisions.cache import CachedExperiment
from pickwell.decisions.choose import Chooser, look_for_retry, plan, uncounted_arm
from pickwell.decisions.distinct import DistinctArms
from pickwell.decisions.fallback import Fallback
from pickwell.domain.answers import Choice, Reason
from pickwell.domain.errors import PickwellError, invalid
from pickwell.domain.requests import ChooseBatch, ChooseRequest
from pickwell.live.steps import Step, is_earlier_decision


class SlotFiller:
    """Fills one batch's slots, as a rule in one Redis call.

    It takes a further round where a definition was outdated, or where a distinct slot got its
    sticky or replayed arm instead of the one drawn, which changes what the later slots may have.
    """

    def __init__(
        self, chooser: Chooser, batcher: Batcher, fallback: Fallback, batch: ChooseBatch, links: str
    ) -> None:
        self._chooser, self._batcher, self._fallback = chooser, batcher, fallback
        self._items = idempotency.keyed(batch.items, batch.idempotency_key)
        self._is_distinct, self._links = batch.distinct, links
        self._open = dict(enumerate(self._items))  # the slots that Redis has yet to answer
        self._answers: dict[int, Choice] = {}
        self._unanswered: dict[int, Reason] = {}  # the slots that get an uncounted arm at the end
        self._refusal: PickwellError | None = None
        self._current: dict[str, CachedExperiment] = {}
        self._checked: dict[str, CachedExperiment] = {}  # as they were when the items passed
        self._offered: list[Set[str]] = []  # the names of the arms that each item may have

    async def fill(self) -> list[Choice]:
        _require_own_keys(self._items)
        for attempt in range(len(ATTEMPTS) + len(self._items)):
            await self._load_experiments()
            try:
                self._check()
            except PickwellError as refusal:
                await self._replay_or_raise(refusal)
            else:
                await self._count(is_first_attempt=not attempt)
            if not self._open:
                return self._finish()
        raise too_many_attempts()

    async def _load_experiments(self) -> None:
        names = {item.experiment for item in self._open.values()}
        cached = {name: found for name in names if (found := self._batcher.cached(name))}
        self._current |= cached
        if missing := names - cached.keys():
            await asyncio.gather(*map(self._load, missing))

    async def _load(self, name: str) -> None:
        try:
            self._current[name] = await self._batcher.load(name)
        except PickwellError as error:
            await self._degrade(name, error)

    async def _degrade(self, name: str, error: Exception) -> None:
        if not self._answers:
            self._current[name] = await self._fallback.experiment(name, error)
        for place in [place for place, item in self._open.items() if item.experiment == name]:
            del self._open[place]
            self._unanswered[place] = "degraded"

    def _check(self) -> None:
        """Raises the batch's refusal, as long as no slot has been answered."""
        if self._answers:
            return
        self._checked, self._offered = dict(self._current), []
        for place, item in enumerate(self._items):
            experiment = self._checked[item.experiment].experiment
            try:
                offers.reason_not_to_count(experiment, item)
                self._offered.append(offers.allowed_arms(experiment, item).keys())
            except PickwellError as error:
                raise _of_item(place, error) from None
        self._distinct_arms()

    def _distinct_arms(self) -> DistinctArms | None:
        """With the answered slots' arms taken. None where no slot can take another's arm."""
        offered = self._offered
        if not self._is_distinct or sum(map(len, offered)) == len(set().union(*offered)):
            return None
        distinct = DistinctArms(offered)
        for place, choice in self._answers.items():
            distinct.begin(place)
            distinct.take(choice["arm"])
        return distinct

    async def _replay_or_raise(self, refusal: PickwellError) -> None:
        """The refusal stands once its definitions are confirmed, unless the batch is a retry."""
        steps = {place: look_for_retry(item) for place, item in self._open.items()}
        results = await self._submit(steps, needs_fresh_draws=False, is_distinct=False)
        outcomes = [result.outcome for result in results if isinstance(result, Applied)]
        if len(outcomes) < len(steps):
            results = [None if type(result) is Applied else result for result in results]
        elif len(outcomes) < len(self._items) or not all(map(is_earlier_decision, outcomes)):
            raise refusal
        await self._take_in(steps, results)

    async def _count(self, *, is_first_attempt: bool) -> None:
        distinct, steps = self._distinct_arms(), {}
        for place, item in self._open.items():
            cached = self._current[item.experiment]
            step = steps[place] = plan(cached, item, distinct.begin(place) if distinct else set())
            if distinct and "arm" in step:
                distinct.take(cached.experiment.arms[step["arm"]].name)
        results = await self._submit(
            steps, needs_fresh_draws=is_first_attempt, is_distinct=distinct is not None
        )
        await self._take_in(steps, results)

    async def _submit(self, steps: dict[int, Step], **options: bool) -> list[StepResult]:
        planned = [(self._current[self._items[p].experiment], step) for p, step in steps.items()]
        return await self._batcher.submit_together(planned, **options)

    async def _take_in(self, steps: dict[int, Step], results: list[StepResult]) -> None:
        failures = {}
        for (place, step), result in zip(steps.items(), results, strict=True):
            name = self._items[place].experiment
            if isinstance(result, Applied):
                self._answer(place, self._current[name], step, result)
            elif result:
                failures[name] = result
        for name, error in failures.items():
            await self._degrade(name, error)

    def _answer(self, place: int, cached: CachedExperiment, step: Step, applied: Applied) -> None:
        item = self._open.pop(place)
        try:
            self._answers[place] = self._chooser.answer(cached, item, step, applied, self._links)
        except PickwellError as error:
            self._refusal = self._refusal or _of_item(place, error)
            self._unanswered[place] = "refused"

    def _finish(self) -> list[Choice]:
        # A refusal promises that nothing changed, and a counted slot cannot be taken back.
        if self._refusal and not any(choice["counted"] for choice in self._answers.values()):
            raise self._refusal
        if self._unanswered:
            self._check()
            self._answers |= dict(self._uncounted_answers())
        return [self._answers[place] for place in range(len(self._items))]

    def _uncounted_answers(self) -> Iterator[tuple[int, Choice]]:
        distinct = self._distinct_arms()
        for place, reason in sorted(self._unanswered.items()):
            item = self._items[place]
            cached = self._checked[item.experiment]
            arm = uncounted_arm(cached, item, distinct.begin(place) if distinct else set())
            if distinct:
                distinct.take(cached.experiment.arms[arm].name)
            yield place, self._chooser.uncounted(cached, item, arm, self._links, reason)


def _of_item(place: int, error: PickwellError) -> PickwellError:
    return PickwellError(error.code, f"items[{place}]: {error.detail}")


def _require_own_keys(items: list[ChooseRequest]) -> None:
    """Slots that shared a key would be one decision, shown twice."""
    keys = [(item.experiment, item.idempotency_key) for item in items if item.idempotency_key]
    if len(set(keys)) < len(keys):
        raise invalid("Two items of one experiment share an idempotency_key. Put it on the batch.")
