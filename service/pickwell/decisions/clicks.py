"""Click links: count the click where that can be done, and lead on to the arm's URL regardless."""

import asyncio
from contextlib import suppress

from cachetools import TTLCache

from pickwell.audit import catalog
from pickwell.audit.database import Database
from pickwell.decisions.choose import Chooser
from pickwell.decisions.reward import Rewarder
from pickwell.domain.decision_ids import DecisionToken, Signer
from pickwell.domain.errors import Code, PickwellError
from pickwell.domain.requests import RewardRequest

_OLD_URLS = 1_000
_OLD_URL_SECONDS = 60


class Clicks:
    def __init__(
        self, rewarder: Rewarder, chooser: Chooser, signer: Signer, database: Database
    ) -> None:
        self._rewarder = rewarder
        self._chooser = chooser
        self._signer = signer
        self._database = database
        self._old_urls: TTLCache[tuple[int, int], str] = TTLCache(_OLD_URLS, _OLD_URL_SECONDS)

    async def follow(self, text: str, *, count: bool) -> str:
        """The URL that the link leads to."""
        token = self._signer.open(text)
        # Side by side, they share one Redis call, and one wait if Redis hangs.
        url, _ = await asyncio.gather(self._current_url(token), self._count(text, count))
        return url or await self._old_url(token)

    async def _count(self, decision_id: str, wanted: bool) -> None:
        if wanted:
            with suppress(PickwellError):
                not_a_click = PickwellError(Code.FORBIDDEN, "A link can post only a click.")
                await self._rewarder.reward(RewardRequest(decision_id=decision_id), not_a_click)

    async def _current_url(self, token: DecisionToken) -> str | None:
        try:
            experiment = await self._chooser.definition(token.experiment)
        except PickwellError:
            return None
        is_current = experiment.generation == token.generation and token.arm < len(experiment.arms)
        return experiment.arms[token.arm].url if is_current else None

    async def _old_url(self, token: DecisionToken) -> str:
        key = (token.generation, token.arm)
        url = self._old_urls.get(key) or await asyncio.to_thread(self._read_url, token)
        if url is None:
            raise PickwellError(Code.DECISION_GONE, "That link's arm has no url, or was purged.")
        return self._old_urls.setdefault(key, url)

    def _read_url(self, token: DecisionToken) -> str | None:
        with self._database.read() as connection:
            return catalog.last_url(connection, token.experiment, token.generation, token.arm)
