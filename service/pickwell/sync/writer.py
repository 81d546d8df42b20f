"""The audit writer: keeps SQL up with the streams, and Redis true to SQL."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pickwell.audit import cursors, memos
from pickwell.audit.cursors import Cursor
from pickwell.domain.errors import PickwellError
from pickwell.domain.fields import now_ms
from pickwell.domain.shards import SHARDS
from pickwell.live.store import Marker
from pickwell.stores import Stores
from pickwell.sync.drain import MAX_STEPS, drain, drain_some
from pickwell.sync.publish import publish_changes
from pickwell.sync.recovery import recover

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_ROUNDS = 0.1
_SECONDS_BETWEEN_EXPIRIES = 10
_SECONDS_BETWEEN_COMPLAINTS = 10
_SECONDS_TO_RETRY_AT_STOP = 1


def tend(stores: Stores, cursor: Cursor) -> bool:
    """Do one shard's next piece of work. True where more is waiting."""
    shard = cursor.shard
    marker = stores.live.marker(shard)
    steps, is_sound = 0, _agree(marker, cursor)
    if is_sound and marker.position:
        if marker.published < cursor.changes:
            publish_changes(stores, shard)
        if marker.needs_sweep:
            stores.live.sweep(shard)
        if marker.position > cursor.position:
            steps = drain_some(stores, cursor, marker.position)
            is_sound = steps > 0
        elif marker.backlog_events:
            stores.live.trim(shard, cursor.position)
    # Another process at work also makes the two differ for a moment, but it moves the cursor.
    if not is_sound and stores.cursor(shard) == cursor:
        recover(stores, shard, marker)
    return steps >= MAX_STEPS or (is_sound and marker.needs_sweep)


def tend_all(stores: Stores) -> bool:
    """True where more is waiting."""
    waiting = [tend(stores, stores.cursor(shard)) for shard in SHARDS]
    return any(waiting)


def _agree(marker: Marker, cursor: Cursor) -> bool:
    return (
        marker.is_open
        and marker.position is not None
        and marker.position.epoch == cursor.position.epoch
        and marker.position.batch >= cursor.position.batch
        and marker.published <= cursor.changes
    )


class Writer:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._next_expiry = 0.0
        self._failures = 0
        self._complained_at: float | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            failures = self._failures
            is_busy = self._round(stop)
            if self._complained_at and self._failures == failures and not stop.is_set():
                self._complained_at = None
                logger.info("audit writer running again")
            if not is_busy:
                stop.wait(_SECONDS_BETWEEN_ROUNDS)
        self._finish()

    def _round(self, stop: threading.Event) -> bool:
        is_busy = False
        with self._surviving():
            with self._stores.database.read() as connection:
                all_cursors = cursors.read_all(connection)
            for cursor in all_cursors:
                # One node of a Cluster may be down while the others work.
                with self._surviving():
                    is_busy |= not stop.is_set() and tend(self._stores, cursor)
            if time.monotonic() > self._next_expiry:
                with self._stores.database.write() as connection:
                    if memos.forget_expired(connection, now_ms()):
                        return True
                self._next_expiry = time.monotonic() + _SECONDS_BETWEEN_EXPIRIES
        return is_busy

    def _finish(self) -> None:
        failures, give_up_at = self._failures, time.monotonic() + _SECONDS_TO_RETRY_AT_STOP
        for shard in SHARDS:
            with self._surviving():
                if position := self._stores.live.marker(shard).position:
                    list(drain(self._stores, shard, position))
            if self._failures > failures and time.monotonic() > give_up_at:
                break
        if self._failures > failures:
            logger.warning("stopped without draining: the next start logs what Redis has kept")

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """The stream keeps what could not be logged, so the next round simply tries again."""
        try:
            yield
        except Exception as error:
            self._failures += 1
            last, now = self._complained_at, time.monotonic()
            if last is None or now > last + _SECONDS_BETWEEN_COMPLAINTS:
                self._complained_at = now
                is_fault = not isinstance(error, PickwellError)
                logger.error("audit writer held up", extra={"cause": error}, exc_info=is_fault)
