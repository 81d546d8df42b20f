"""Changing experiments. A change commits to SQL, and is acknowledged once Redis has it too."""

from collections.abc import Callable
from datetime import datetime

from sqlalchemy import Connection

from pickwell.audit import catalog, cursors
from pickwell.domain.changes import (
    ArmPatch,
    Change,
    ChangeKind,
    ExperimentPatch,
    NewExperiment,
    OptionsPatch,
)
from pickwell.domain.errors import Code, PickwellError, unknown_experiment
from pickwell.domain.experiment import Arm, Experiment
from pickwell.domain.fields import Input, now_ms, time_of, unix_ms_of
from pickwell.domain.shards import shard_of
from pickwell.domain.validation import validated
from pickwell.experiments import edits, reading
from pickwell.experiments.edits import Fields
from pickwell.experiments.schema import ExperimentState
from pickwell.stores import Stores
from pickwell.sync.publish import publish_changes

# The fields of a new definition, or how to get them from the current one.
_Edit = Fields | Callable[[Experiment], Fields]


class Manager:
    """Makes changes in the name of one actor."""

    def __init__(self, stores: Stores, actor: str | None) -> None:
        self._stores = stores
        self._actor = actor

    def create(self, new: NewExperiment) -> ExperimentState:
        return self._change(new.name, "created", _shown(new), dict(new))

    def change(self, name: str, patch: ExperimentPatch) -> ExperimentState:
        given = _given(patch)
        return self._change(name, "changed", _shown(patch), lambda old: edits.patched(old, given))

    def reset(self, name: str, patch: OptionsPatch) -> ExperimentState:
        given = _given(patch)
        return self._change(name, "reset", _shown(patch), lambda old: edits.restarted(old, given))

    def delete(self, name: str) -> None:
        self._change(name, "deleted", {}, edits.fields_of)

    def add_arm(self, name: str, arm: Arm) -> ExperimentState:
        return self._change(name, "arm_added", _shown(arm), lambda old: edits.with_arm(old, arm))

    def change_arm(self, name: str, arm: str, patch: ArmPatch) -> ExperimentState:
        given, details = _given(patch), {"name": arm} | _shown(patch)
        return self._change(
            name, "arm_changed", details, lambda old: edits.with_arm_patched(old, arm, given)
        )

    def _change(self, name: str, kind: ChangeKind, details: Fields, edit: _Edit) -> ExperimentState:
        stores, shard = self._stores, shard_of(name)
        _require_redis(stores, shard, kind)
        with stores.database.write() as connection:
            number = cursors.count_change(connection, shard)
            now = time_of(now_ms())
            old = catalog.find(connection, name)
            result = _edited(connection, name, old, kind, edit, now)
            change = Change(
                version=result.version,
                generation=result.generation,
                changed_at=now,
                kind=kind,
                actor=self._actor,
                details=details,
                before=edits.old_values(old, result) if old else {},
            )
            catalog.record(connection, number, name, change, None if kind == "deleted" else result)
        try:
            publish_changes(stores, shard)
        except PickwellError as error:
            detail = f"The change is saved, and takes effect once this has passed: {error.detail}"
            raise PickwellError(error.code, detail) from error
        return reading.as_changed(stores, result)


def _require_redis(stores: Stores, shard: int, kind: ChangeKind) -> None:
    """Refuse a change that could not take effect. A full Redis refuses only what adds to it."""
    if kind in ("created", "arm_added"):
        stores.live.require_writable(shard)
    # A rebuild that does not fit can only end once one of these has made it smaller.
    elif kind not in ("reset", "deleted") or not stores.live.status(shard).is_loading:
        stores.live.require_open(shard)


def _edited(
    connection: Connection,
    name: str,
    old: Experiment | None,
    kind: ChangeKind,
    edit: _Edit,
    now: datetime,
) -> Experiment:
    if isinstance(edit, dict):
        if old:
            raise PickwellError(Code.EXPERIMENT_EXISTS, f"There is already an experiment {name!r}.")
        fields = edit | {"created_at": now}
    elif old:
        fields = edit(old)
    else:
        raise unknown_experiment(name)
    if old and kind in ("reset", "deleted"):
        # A reset hands the payloads on, so the generation that ends needs no copy of them.
        last = edits.without_payloads(old) if kind == "reset" else old
        catalog.end_generation(connection, last, unix_ms_of(now))
    if kind in ("created", "reset"):
        generation = catalog.start_generation(connection, name)
        fields |= {"generation": generation, "started_at": now, "longest_window_seconds": 0}
    fields["version"] = catalog.last_version(connection, name) + 1
    windows = (fields["longest_window_seconds"], fields["reward_window_seconds"])
    fields["longest_window_seconds"] = max(windows)
    return validated(Experiment, fields)


def _given(patch: Input) -> Fields:
    return {name: getattr(patch, name) for name in patch.model_fields_set}


def _shown(request: Input) -> Fields:
    return request.model_dump(mode="json", exclude_unset=True)
