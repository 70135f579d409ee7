import contextlib
import gzip
import itertools
import multiprocessing
import os
import random
import re
import signal
import sys

import pytest

import fasttok
import support
from fasttok._corpus.layout.location import Location
from fasttok._corpus.write.crews import crew, ranks
from fasttok._corpus.write.first_pass import lane
from fasttok._corpus.write.first_pass.encoder import DocumentEncoder
from fasttok._corpus.write.second_pass.copy import Copier
from fasttok._corpus.write.work import folder as work_folder
from fasttok.errors import InputError
from support.corpus import contents, documents, small_blocks, write_jsonl  # noqa: F401

pytestmark = [
    pytest.mark.usefixtures("small_blocks", "small_tasks"),
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL"),
    pytest.mark.filterwarnings("ignore:.*use of fork"),
    pytest.mark.filterwarnings("ignore:over 1%", "ignore:.*several kinds of file"),
]
DISK_CALLS = {"write", "flush", "truncate", "fsync", "replace", "rename", "unlink", "mkdir", "rmdir"}
BYTES = fasttok.Tokenizer.from_pretrained("bytes")
LAYOUTS = {
    "plain": {},
    "packed": {"shuffle": True, "val_fraction": 0.2, "seq_len": 64, "pack": "best-fit", "shard_tokens": 4000},
    "units": {"format": "megatron", "rank": 0, "world_size": 1},
    "direct": {"val_fraction": 0.2, "seq_len": 64, "shard_tokens": 1000, "format": "llmc"},
}


@pytest.fixture
def job(tmp_path, monkeypatch):
    """Run a job over JSONL with bad lines, gzip, a long text, and a long text that proves bad."""
    monkeypatch.setattr(lane, "CHECKPOINT_SECONDS", 0)
    (inputs := tmp_path / "in").mkdir()
    lines = write_jsonl(inputs / "a.jsonl", documents(30)).read_bytes()
    (inputs / "b.jsonl.gz").write_bytes(gzip.compress(lines + b"broken\n" + lines))
    (inputs / "c.txt").write_bytes(" ".join(documents(40)).encode())
    (inputs / "d.txt").write_bytes(b"some words\n" * 200 + b"\xff")
    (inputs / "e.txt").write_bytes(b"the end")

    def run(folder, name="gpt2", **options):
        options = {"eos_token": "!", "on_error": "skip", "threads": 1, "special_text": "match", **options}
        return fasttok.encode_corpus(support.load(name), inputs, tmp_path / folder / "out", **options)

    return run


def at_each_disk_call(hook, work):
    sys.setprofile(lambda _, event, call: event == "c_call" and call.__name__ in DISK_CALLS and hook())
    try:
        work()
    finally:
        sys.setprofile(None)


def count_disk_calls(work):
    calls = itertools.count()
    at_each_disk_call(calls.__next__, work)
    return next(calls)


def in_child(work):
    """Return the exit status, or minus the signal."""
    if (pid := os.fork()) == 0:
        status = 1
        try:
            work()
            status = 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def killed_at(moment, work):
    calls = itertools.count()
    return in_child(
        lambda: at_each_disk_call(
            lambda: next(calls) == moment and os.kill(os.getpid(), signal.SIGKILL), work
        )
    )


def check_kills(tmp_path, job, options, choose_moments):
    job("warm", **options)
    n_calls = count_disk_calls(lambda: job("unbroken", resume=True, **options))
    unbroken = contents(tmp_path / "unbroken")
    for moment in choose_moments(n_calls):
        folder = str(moment)
        assert killed_at(moment, lambda f=folder: job(f, resume=True, **options)) == -signal.SIGKILL
        if (tmp_path / folder / "out.meta.json").exists():
            assert unbroken.items() <= contents(tmp_path / folder).items()
        killed_at(moment % 37, lambda f=folder: job(f, resume=True, **options))
        job(folder, resume=True, threads=1 + moment % 3, **options)
        assert contents(tmp_path / folder) == unbroken, moment


@pytest.mark.parametrize("layout", ["packed", "direct", pytest.param("units", marks=pytest.mark.slow)])
def test_twenty_seeded_kills_resume_to_the_same_bytes(tmp_path, job, layout):
    rng = random.Random(layout)

    def choose_moments(n_calls):  # The last calls lay out and publish, where every step differs.
        return rng.sample(range(n_calls - 45), 10) + rng.sample(range(n_calls - 45, n_calls), 10)

    check_kills(tmp_path, job, LAYOUTS[layout], choose_moments)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_kill_among_many_threads_resumes_to_the_same_bytes(tmp_path, job, monkeypatch, layout):
    writes, write_at = [], Location.write_at

    def write_or_die(location, *given, **options):
        if re.search(r"(out|val|\d)\.(npy|bin)$", location.name):  # Checkpoints write the others.
            writes.append(None)
            if moment and len(writes) >= moment:
                os.kill(os.getpid(), signal.SIGKILL)
        write_at(location, *given, **options)

    moment = None
    monkeypatch.setattr(Location, "write_at", write_or_die)
    job("unbroken", **LAYOUTS[layout])
    n_writes = len(writes)
    for share in (0.2, 0.5, 0.95):
        writes.clear()
        moment, folder = int(share * n_writes), str(share)
        assert in_child(lambda f=folder: job(f, threads=4, **LAYOUTS[layout])) == -signal.SIGKILL
        moment = None
        job(folder, resume=True, **LAYOUTS[layout])
        assert contents(tmp_path / folder) == contents(tmp_path / "unbroken")


@pytest.mark.parametrize("task", ["scatter", "gather"])
def test_a_rank_killed_in_the_second_pass_leaves_it_to_the_others(tmp_path, job, monkeypatch, task):
    options, run = {"shuffle": True, "shard_tokens": 900}, getattr(Copier, task)
    monkeypatch.setattr(ranks, "SILENCE_SECONDS", 1.0)
    job("unbroken", **options)
    processes = multiprocessing.get_context("fork")
    all_are_ready, turns, assemble = processes.Barrier(3), processes.Semaphore(1), ranks.RankCrew.assemble

    def run_and_die(*given):
        result = run(*given)
        if turns.acquire(block=False):
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    monkeypatch.setattr(Copier, task, run_and_die)
    monkeypatch.setattr(
        ranks.RankCrew, "assemble", lambda self, **how: (all_are_ready.wait(60), assemble(self, **how))
    )
    children = [
        processes.Process(target=job, args=["out"], kwargs=options | {"rank": rank, "world_size": 3})
        for rank in range(3)
    ]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert sorted(child.exitcode for child in children) == [-signal.SIGKILL, 0, 0]
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_kill_at_every_late_step_resumes_to_the_same_bytes(tmp_path, job, layout):
    check_kills(tmp_path, job, LAYOUTS[layout], lambda n: [*range(0, n - 80, 11), *range(n - 80, n)])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_full_disk_resumes_to_the_same_bytes(tmp_path, job, layout):
    resource = support.require("resource")
    job("unbroken", **LAYOUTS[layout])

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
        with pytest.raises(OSError, match=r"File too large.*--resume.*full/out"):
            job("full", **LAYOUTS[layout])

    assert in_child(fill) == 0
    assert list(contents(tmp_path / "full")) == [".out.partial"]
    job("full", resume=True, **LAYOUTS[layout])
    assert contents(tmp_path / "full") == contents(tmp_path / "unbroken")


@pytest.fixture
def blocks_encoded(monkeypatch):
    """List the blocks that are encoded, and press Ctrl-C at the twentieth."""
    seen, encode = [], DocumentEncoder.encode

    def spy(self, block, first_row):
        seen.append(first_row)
        if len(seen) == 20:
            raise KeyboardInterrupt
        return encode(self, block, first_row)

    monkeypatch.setattr(DocumentEncoder, "encode", spy)
    return seen


def test_resuming_repeats_no_finished_work(job, blocks_encoded, monkeypatch):
    monkeypatch.setattr(lane, "CHECKPOINT_SECONDS", 1000)
    with pytest.raises(KeyboardInterrupt):
        job("out")
    with pytest.raises(FileExistsError, match="unfinished; pass --resume"):
        job("out")
    summary = job("out", resume=True)
    assert job("out", resume=True) == summary and summary.n_read == summary.n_documents + 2 == 94
    assert len(blocks_encoded) == len(set(blocks_encoded)) + 1 > 25


@pytest.mark.usefixtures("blocks_encoded")
@pytest.mark.parametrize("is_finished", [False, True])
def test_resuming_refuses_any_change(tmp_path, job, is_finished):
    with pytest.raises(KeyboardInterrupt):
        job("out")
    if is_finished:
        job("out", resume=True)
    with pytest.raises(ValueError, match="the option shuffle changed from False to True"):
        job("out", resume=True, shuffle=True)
    with pytest.raises(ValueError, match="the tokenizer changed"):
        job("out", "bert", resume=True)
    (tmp_path / "in" / "f.txt").write_text("new")
    with pytest.raises(ValueError, match="the list of inputs changed"):
        job("out", resume=True)
    (tmp_path / "in" / "c.txt").write_text("other")
    with pytest.raises(ValueError, match=r"the input .*c\.txt changed"):
        job("out", resume=True)
    assert job("out", overwrite=True).n_read == 95


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("bad_file", ["b.jsonl.gz", "d.txt"])
def test_a_job_that_met_a_bad_record_goes_on_by_skipping(tmp_path, job, monkeypatch, layout, bad_file):
    monkeypatch.setattr(work_folder, "MIN_KEPT_BYTES", 0)
    if bad_file == "d.txt":
        (tmp_path / "in" / "b.jsonl.gz").unlink()
    job("unbroken", **LAYOUTS[layout])
    with pytest.raises(InputError, match=rf"{bad_file}, line.*work so far is kept"):
        job("out", on_error="fail", **LAYOUTS[layout])
    with pytest.raises(ValueError, match="cannot resume"):
        job("out", "bert", resume=True, **LAYOUTS[layout])
    job("out", resume=True, **LAYOUTS[layout])
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


def test_a_job_that_met_a_bad_file_goes_on_once_it_is_mended(tmp_path, job, monkeypatch):
    monkeypatch.setattr(work_folder, "MIN_KEPT_BYTES", 0)
    inputs = tmp_path / "in"
    with pytest.raises(InputError, match=r"b\.jsonl\.gz"):
        job("out", on_error="fail")
    (inputs / "b.jsonl.gz").write_bytes(gzip.compress(b'{"text": "mended"}'))
    with pytest.raises(InputError, match=r"d\.txt"):
        job("out", on_error="fail", resume=True)
    (inputs / "d.txt").unlink()
    job("unbroken", on_error="fail")

    stamp = (inputs / "c.txt").stat().st_mtime_ns
    os.utime(inputs / "c.txt", (0, 0))
    with pytest.raises(ValueError, match=r"the input .*c\.txt changed"):
        job("out", on_error="fail", resume=True)
    os.utime(inputs / "c.txt", ns=(stamp, stamp))
    job("out", on_error="fail", resume=True)
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


@pytest.mark.parametrize("first_run", [{}, {"rank": 0, "world_size": 1}])
def test_a_file_mended_after_the_last_record_was_read_is_traced_anew(tmp_path, monkeypatch, first_run):
    monkeypatch.setattr(work_folder, "MIN_KEPT_BYTES", 0)
    source, tok = write_jsonl(tmp_path / "in.jsonl", ["text"] * 90), BYTES
    source.write_bytes(source.read_bytes() + b"broken\n")
    options = {"max_errors": 0.01, "shuffle": True, "keep": ["id"]}
    with pytest.raises(InputError, match=r"1 bad record among the 91 read.*work so far is kept"):
        fasttok.encode_corpus(tok, source, tmp_path / "out/out.npy", **options, **first_run)
    write_jsonl(source, ["mended"] * 95)
    for folder in ("out", "unbroken"):
        fasttok.encode_corpus(tok, source, tmp_path / folder / "out.npy", resume=True, **options)
    assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")


@pytest.mark.usefixtures("blocks_encoded")
def test_resuming_starts_again_if_a_loss_of_power_has_emptied_the_plan(tmp_path, job):
    with pytest.raises(KeyboardInterrupt):
        job("out")
    (tmp_path / "out/.out.partial/plan.json").write_bytes(b"")
    assert job("out", resume=True).n_read == 94


def test_a_late_task_cannot_spoil_a_result_that_is_half_published(tmp_path, job, monkeypatch):
    job("unbroken", shuffle=True)
    copiers, write, move_to = [], Copier._write, Location.move_to

    def move_and_stop(staged, target):
        move_to(staged, target)
        if target.name == "out.npy":
            with contextlib.suppress(FileNotFoundError):
                write(*copiers[0])
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Copier, "_write", lambda *given: copiers.append(given) or write(*given))
        patch.setattr(Location, "move_to", move_and_stop)
        job("out", shuffle=True)
    job("out", shuffle=True, resume=True)
    assert len(copiers) > 1 and contents(tmp_path / "out") == contents(tmp_path / "unbroken")


def test_many_units_at_once_need_few_open_files(tmp_path):
    resource, tok = support.require("resource"), BYTES
    source = write_jsonl(tmp_path / "in.jsonl", ["text " * 20] * 800)

    def run():
        os.closerange(3, 4096)
        resource.setrlimit(resource.RLIMIT_NOFILE, (110, 110))
        options = {"shard_per_part": True, "val_fraction": 0.5, "keep": ["id"], "threads": 32}
        assert fasttok.encode_corpus(tok, source, tmp_path / "out.npy", **options).n_documents == 800

    assert in_child(run) == 0


@pytest.mark.parametrize("n_blocks_before", [2, 12, 25])
def test_the_bar_ends_at_its_total_after_a_resumption(job, monkeypatch, n_blocks_before):
    steps, totals = [], []

    def advance(n_bytes):
        steps.append(n_bytes)
        if len(totals) == 1 and len(steps) > n_blocks_before:
            raise KeyboardInterrupt

    def bar(_, __, total, unit="B"):
        if unit != "B":
            return contextlib.nullcontext(lambda _: None)
        steps.clear()
        totals.append(total)
        return contextlib.nullcontext(advance)

    monkeypatch.setattr(crew, "progress_bar", bar)
    with pytest.raises(KeyboardInterrupt):
        job("out")
    job("out", resume=True)
    assert sum(steps) == totals[1]


def test_two_jobs_cannot_write_one_output(tmp_path):
    tok, output = support.load("gpt2"), tmp_path / "out.npy"

    def texts():
        with pytest.raises(OSError, match="another job is writing"):
            fasttok.encode_corpus(tok, texts=["b"], output=output, overwrite=True)
        yield "a"

    fasttok.encode_corpus(tok, texts=texts(), output=output)
    assert fasttok.open_corpus(output).ids.tolist() == [64]


@pytest.mark.parametrize("layout", ["plain", "units"])
def test_sigterm_saves_a_checkpoint_from_which_the_same_attempt_goes_on(tmp_path, job, monkeypatch, layout):
    monkeypatch.setattr(lane, "CHECKPOINT_SECONDS", 1000)
    log, encode, calls = tmp_path / "blocks", DocumentEncoder.encode, itertools.count(1)

    def spy(self, block, first_row):
        if next(calls) == 5:
            os.kill(os.getpid(), signal.SIGTERM)
        with log.open("a") as file:
            print(first_row, file=file)
        return encode(self, block, first_row)

    job("unbroken", **LAYOUTS[layout])
    monkeypatch.setattr(DocumentEncoder, "encode", spy)
    while status := in_child(lambda: job("out", resume=True, **LAYOUTS[layout])):
        assert status == -signal.SIGTERM
        assert len(list((tmp_path / "out").glob("*/part-*.rank-*"))) <= 1
    blocks = log.read_text().split()
    assert len(blocks) == len(set(blocks)) > 25 and contents(tmp_path / "out") == contents(
        tmp_path / "unbroken"
    )


@pytest.mark.parametrize("how", [{"resume": True}, {"rank": 0, "world_size": 1}, {}])
def test_a_checkpoint_of_the_first_release_is_refused_and_left_as_it_is(tmp_path, job, how):
    (work := tmp_path / "out/.out.partial/part-00000").mkdir(parents=True)
    (work / "checkpoint.json").write_text("[]")
    (work.parent / "plan.json").write_text('{"version": 1, "is_shared": false, "output": "out.npy"}')
    with pytest.raises(
        (ValueError, FileExistsError), match=r"another release of fasttok began it|is unfinished"
    ):
        job("out", **how)
    assert (work / "checkpoint.json").read_text() == "[]" and (work.parent / "plan.json").exists()


def test_a_mix_resumes_after_a_kill(tmp_path, job):
    job("corpus", val_fraction=0.2)

    def mix(folder, **options):
        fasttok.mix_corpora(tmp_path / "corpus/out", tmp_path / folder / "out", **{"threads": 1, **options})

    options = {"tokens": 15_000, "shuffle": True, "dedup": True}
    check_kills(tmp_path, mix, options, lambda n: random.Random(0).sample(range(n), 5))
