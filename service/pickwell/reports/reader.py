"""A process beside each worker for reports and imports, so that neither ever holds up /choose."""

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from typing import Any, Concatenate, ParamSpec, TypeVar

from pydantic import BaseModel

from pickwell import logs
from pickwell.domain.errors import Code, PickwellError
from pickwell.settings import Settings
from pickwell.stores import Stores

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_NICENESS = 10


class Reader:
    """Make it before any connection or thread, which a fork must not inherit.

    A fork is ready at once and shares the worker's imports. A replacement has to start afresh.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._pool = self._new_pool("fork")
        self._pool.submit(int)  # A pool starts its process with its first task.

    async def run(
        self,
        read: Callable[Concatenate[Stores, Arguments], Result],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> Result:
        # Every task is safe to repeat, should it lose its process.
        for _ in range(2):
            pool = self._pool
            try:
                task = pool.submit(_with_stores, read, arguments, options)
                return await asyncio.wrap_future(task)
            except BrokenExecutor:
                if self._pool is pool:
                    self._pool = self._new_pool("spawn")
        raise PickwellError(Code.UNAVAILABLE, "The report process keeps ending. Is memory short?")

    async def json(
        self,
        read: Callable[Concatenate[Stores, Arguments], BaseModel],
        *arguments: Arguments.args,
        **options: Arguments.kwargs,
    ) -> bytes:
        """The result as JSON, so that the worker has only bytes to pass on."""
        return await self.run(_as_json, read, *arguments, **options)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _new_pool(self, method: str) -> ProcessPoolExecutor:
        context = multiprocessing.get_context(method)
        return ProcessPoolExecutor(1, context, _start, (self._settings,))


_settings: Settings


def _start(settings: Settings) -> None:
    global _settings
    _settings = settings
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logs.configure(settings.log_level)
    threading.Thread(target=_end_with_worker, daemon=True).start()


def _end_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(0)


@cache
def _stores() -> Stores:
    return Stores(_settings)


def _with_stores(read: Callable[..., Result], arguments: Any, options: Any) -> Result:
    return read(_stores(), *arguments, **options)


def _as_json(
    stores: Stores, read: Callable[..., BaseModel], *arguments: Any, **options: Any
) -> bytes:
    return read(stores, *arguments, **options).model_dump_json(by_alias=True).encode()
