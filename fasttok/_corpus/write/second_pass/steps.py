"""The steps of a second pass, in order."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from fasttok._corpus.layout.files import Mark
from fasttok._corpus.layout.location import Location
from fasttok._corpus.write.crews.crew import Crew, Step
from fasttok._corpus.write.second_pass.choose import write_digests
from fasttok._corpus.write.second_pass.copy import Copier, Written
from fasttok._corpus.write.second_pass.route import Moves, Pass, Route, plan_route

Files = dict[str, tuple[Location, Mark]]  # by the name that each is to get


def run_second_pass(crew: Crew, job: Pass) -> tuple[Route, Files]:
    work, pool = crew.work, job.pool
    digests, draft = work.folder / "digests", work.draft(work.folder / "route")
    if job.choice.needs_digests:
        digests.make_folder()
        sizes = [
            page.holding.section.n_ids * page.n_documents // page.holding.section.n_documents
            for page in pool.pages
        ]
        crew.run(Step("hashing", sizes, partial(write_digests, pool, job.layout.dtype, digests), bool))
    (route,) = crew.run(
        Step("planning", [0], partial(plan_route, job, digests, draft), Route, is_planning=True)
    )
    copier = Copier(job, route, Moves(draft.target), work.folder, work.results_of(work.folder / "result"))
    copier.slabs_folder.make_folder()
    positions, marks = defaultdict(list), defaultdict[str, Mark](Mark)
    for written in _fill_shards(crew, job, route, copier):
        for name, position, mark in written:
            positions[name].append(position)
            marks[name] += mark
    if job.is_remote and (files := [(name, found) for name, found in positions.items() if len(found) > 1]):
        crew.run(Step("joining", [0] * len(files), partial(copier.join, files), bool))
    side_files = {name: (draft.results / name, mark) for name, mark in route.files.items()}
    return route, side_files | {name: (copier.results / name, mark) for name, mark in marks.items()}


def _fill_shards(crew: Crew, job: Pass, route: Route, copier: Copier) -> list[Written]:
    width = sum(column.dtype.itemsize for column in job.layout.columns)
    gather = Step(
        "writing", np.diff(copier.edges).tolist(), copier.gather, Written, 2 * width * copier.share_ids
    )
    if not job.options.moves_documents:
        return crew.run(gather._replace(free=_freeing_pool(job, route, copier.edges[1:].tolist())))
    # Few tasks are ahead, so that little is on disk twice.
    copier.make_folders()
    n_runs, free = (
        len(copier.runs),
        _freeing_pool(job, route, [(cell + 1) * route.cell_ids for cell in copier.runs]),
    )
    crew.run(
        Step(
            "sorting",
            [route.cell_ids] * n_runs,
            copier.scatter,
            bool,
            2 * width * route.cell_ids,
            max(n_runs // 8, 2),
            free,
        )
    )
    n_freed = 0

    def free_waves(n_done: int) -> None:
        nonlocal n_freed
        copier.free_waves(n_freed, n_done)
        n_freed = n_done

    return crew.run(gather._replace(n_ahead=max(len(copier.shares) // 8, 2), free=free_waves))


def _freeing_pool(job: Pass, route: Route, task_ends: Sequence[int]) -> Callable[[int], None] | None:
    """Return what removes the shards of the job's own parts, once the tasks that read them are done."""
    if job.n_corpora:
        return None
    waiting = sorted(range(len(route.needed_until)), key=lambda shard: -route.needed_until[shard])

    def free(n_done: int) -> None:
        while waiting and route.needed_until[waiting[-1]] <= task_ends[n_done - 1]:
            job.pool.remove_shard(waiting.pop())

    return free
