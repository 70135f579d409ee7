"""Beginning a job, taking it up again, or finding that it has ended."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from msgspec import convert

from fasttok._corpus.layout.files import load_json, save_json
from fasttok._corpus.layout.manifest import Manifest, read_manifest
from fasttok._corpus.options import RunOptions
from fasttok._corpus.write.first_pass.part import CHECKPOINT, forget_sources
from fasttok._corpus.write.records import RECORDS
from fasttok._corpus.write.work.folder import WorkFolder
from fasttok._corpus.write.work.ledger import ENCODE
from fasttok._corpus.write.work.plan import WORK_VERSION, Job, Plan, difference


def find_finished(work: WorkFolder, *, overwrite: bool) -> Manifest | None:
    """Return the manifest if this very job has ended already. Refuse another's, unless `overwrite`."""
    if not work.names.manifest.exists():
        return None
    try:
        manifest, text = read_manifest(work.names.manifest)
        _require_same(work, json.loads(text))
        for name, stored in manifest.files.items():
            if (work.names.folder / name).status().size != stored.size:
                raise ValueError(f"{name} has changed since it was written; start again with --overwrite")
    except (ValueError, FileNotFoundError):
        if overwrite or work.is_staged:
            return None
        raise
    plan = load_json(work.plan_file)
    if plan is None or difference(plan.get("job", plan), work.job) is None:
        work.clear()
    return manifest


def begin(work: WorkFolder, make_plan: Callable[[], Plan], run: RunOptions) -> None:
    """Give `work` its plan: the stored one, or a new one."""
    # A rank cannot tell a leftover from the work of another that started first, so it always joins.
    joins = run.resume or run.rank is not None
    # In this order, since a rank that accepts a remedy changes the plan and then removes the note.
    met_bad_input = joins and work.bad_input_file.exists()
    stored = load_json(work.plan_file) if joins else None
    if stored is not None:
        work.plan = _read_plan(work, stored)
        if met_bad_input:
            _accept_remedy(work, make_plan, run)
        _require_same(work, work.plan.job)
        if run.is_shared and not work.plan.is_shared:
            raise ValueError(f"{work.names.given} was begun on one machine; resume it there")
    names, existing = work.names, work.in_the_way()
    are_ours = stored is not None and (work.is_staged or work.plan.is_in_place)
    if not (run.overwrite or are_ours):
        if not joins and work.has_progress() and not names.manifest.exists():
            raise FileExistsError(
                f"{names.given} is unfinished; pass --resume to go on, or --overwrite to start again"
            )
        if existing:
            shortest = min(existing, key=lambda location: len(location.name))  # the ids, if they are there
            raise FileExistsError(f"{names.as_given(shortest)} exists; pass --overwrite to replace it")
    if stored is None:
        _start(work, make_plan(), run)


def _start(work: WorkFolder, plan: Plan, run: RunOptions) -> None:
    plan.job = work.job
    plan.is_in_place = work.folder.is_remote and not work.names.manifest.exists()
    plan.key = hashlib.sha256(json.dumps([plan.job, plan.units]).encode()).hexdigest()[:12]
    if run.rank is not None and work.folder.is_remote:  # Another rank may have begun meanwhile.
        work.moves_file.remove()
    else:
        work.clear()
    work.folder.make_folder()
    save_json(work.plan_file, plan, syncs=not plan.is_brief)
    work.plan = plan


def _read_plan(work: WorkFolder, stored: dict[str, Any]) -> Plan:
    if stored.get("version") != WORK_VERSION:
        raise ValueError(
            f"cannot resume {work.names.given}: another release of fasttok began it, whose checkpoints "
            f"differ; finish it with that release, or delete {work.folder} to start again"
        )
    return convert(stored, Plan)


def _require_same(work: WorkFolder, stored: Job) -> None:
    if change := difference(stored, work.job):
        remedy = f"delete {work.folder}" if work.plan_file.exists() else "pass --overwrite"
        raise ValueError(f"cannot resume {work.names.given}: {change}; to start again, {remedy}")


def _accept_remedy(work: WorkFolder, make_plan: Callable[[], Plan], run: RunOptions) -> None:
    """Let a job that met bad input skip it, or read it anew: what is stored would be the same."""
    old, new = work.plan.job, work.job
    remedied = {**old, "inputs": old["inputs"] if run.is_shared else new["inputs"]}
    if new["options"]["on_error"] == "skip":
        remedied["options"] = {**old["options"], "on_error": "skip"}
    if remedied == old or difference(remedied, new):
        return
    if remedied["inputs"] != old["inputs"]:
        pairs = enumerate(zip_longest(old["inputs"], remedied["inputs"]))
        first_changed = next(number for number, (before, now) in pairs if before != now)
        if not _forget(work, first_changed, make_plan()):
            return
    work.plan.job = remedied
    save_json(work.plan_file, work.plan)
    work.bad_input_file.remove()


def _forget(work: WorkFolder, first: int, new: Plan) -> bool:
    """Drop the work on the sources from `first` on, if that can be done, and adopt the new units."""
    plan, ledger = work.plan, work.ledger
    is_one_unit = not (plan.is_shared or new.is_shared) and plan.is_direct == new.is_direct
    if is_one_unit:  # Its checkpoint reaches back only to the start of its last source.
        begun = [part for part in work.parts() if (part / CHECKPOINT).exists()]
        if not all(forget_sources(part, first) for part in begun):
            return False
    for step in set(ledger.folder.names()) - {ENCODE}:
        (ledger.folder / step).remove()
    (work.folder / RECORDS).remove()
    is_committed = not plan.is_lone and work.part_folder(0).exists()  # Then no checkpoint counts.
    if is_committed or not is_one_unit:
        outdated = [
            number
            for number, (unit, new_unit) in enumerate(zip_longest(plan.units, new.units))
            if unit != new_unit or unit.end > first or plan.is_direct != new.is_direct
        ]
        _drop_parts(work, outdated)
    plan.units, plan.is_shared, plan.is_direct = new.units, new.is_shared, new.is_direct
    return True


def _drop_parts(work: WorkFolder, numbers: list[int]) -> None:
    for number in numbers:
        (work.ledger.folder / ENCODE / str(number)).remove()
    names = {work.part_folder(number).name for number in numbers}
    for part in work.parts():
        if part.name.partition(".")[0] in names:
            part.remove()
