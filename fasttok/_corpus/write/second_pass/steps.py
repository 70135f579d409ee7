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
from fasttok._corpus.write.second_pass.route import Pass, Route, plan_route

Files = dict[str, tuple[Location, Mark]]  # by the name that each is to get


def run_second_pass(crew: Crew, job: Pass) -> tuple[Route, Files]:
    work, pool = crew.work, job.pool
    digests, draft = work.folder / "digests", work.draft(work.folder / "route")
    if job.choice.needs_digests:
        digests.make_folder()
        sizes = [page.n_likely_ids for page in pool.pages]
        crew.run(Step("hashing", sizes, partial(write_digests, pool, job.layout.dtype, digests), bool))
    plan = partial(plan_route, job, digests, draft)
    (route,) = crew.run(Step("planning", [0], plan, Route, is_planning=True))
    copier = Copier(job, route, draft, work.folder)
    copier.make_folders()
    positions, marks = defaultdict(list), defaultdict[str, Mark](Mark)
    for written in _fill_shards(crew, job, route, copier):
        for name, position, mark in written:
            positions[name].append(position)
            marks[name] += mark
    if job.is_remote and (files := [(name, found) for name, found in positions.items() if len(found) > 1]):
        crew.run(Step("joining", [0] * len(files), partial(copier.join, files), bool))
    return route, {name: (draft.results / name, mark) for name, mark in (route.files | marks).items()}


def _fill_shards(crew: Crew, job: Pass, route: Route, copier: Copier) -> list[Written]:
    n_bytes_per_id = 2 * job.layout.width  # A task holds its ids, and at worst a copy.
    sizes = np.diff(copier.edges).tolist()
    gather = Step("writing", sizes, copier.gather, Written, n_bytes_per_id * copier.share_ids)
    if not job.options.moves_documents:
        return crew.run(gather._replace(free=_freeing_pool(job, route, copier.edges[1:].tolist())))
    sizes = [route.cell_ids] * len(copier.runs)
    scatter = Step("sorting", sizes, copier.scatter, bool, n_bytes_per_id * route.cell_ids)
    cell_ends = [(cell + 1) * route.cell_ids for cell in copier.runs]
    crew.run(_sparing_disk(scatter, _freeing_pool(job, route, cell_ends)))
    return crew.run(_sparing_disk(gather, copier.free_waves))


def _sparing_disk(step: Step, free: Callable[[int], None] | None) -> Step:
    """Keep a step within an eighth of its tasks of what has been freed, so that little is on disk twice."""
    return step._replace(n_ahead=max(len(step.sizes) // 8, 2), free=free)


def _freeing_pool(job: Pass, route: Route, task_ends: Sequence[int]) -> Callable[[int], None] | None:
    """Return what removes the shards of the job's own parts, once the tasks that read them are done."""
    if job.n_corpora:
        return None
    waiting = sorted(range(len(route.needed_until)), key=lambda shard: -route.needed_until[shard])

    def free(n_done: int) -> None:
        while waiting and route.needed_until[waiting[-1]] <= task_ends[n_done - 1]:
            job.pool.remove_shard(waiting.pop())

    return free
