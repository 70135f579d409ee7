"""Build two commits, run benchmarks/gate.py on both, and fail on a slowdown or on any change of ids.

    python asv_benchmarks/gate.py main HEAD

Exits with 0 if all is well, 1 on a regression, and 2 if a commit could not be built or measured.
"""

import argparse
import itertools
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / ".asv" / "gate"
N_FULL_ROUNDS = 2  # One unlucky round of the older commit must not hide a slowdown.


class GateError(Exception):
    pass


def run(*command, cwd=HERE, env=None, may_fail=False):
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True
    )
    if done.returncode and not may_fail:
        raise GateError(f"{' '.join(done.args)} failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout + done.stderr if may_fail else done.stdout.strip()


def build(commit):
    """Return a folder that holds the commit's package. One clone builds all, so only changes are compiled."""
    target, clone = WORK / commit, WORK / "clone"
    if target.exists():
        return target
    print(f"building {commit[:8]}", file=sys.stderr)
    if not clone.exists():
        run("git", "clone", "--shared", "--no-checkout", HERE.parent, clone)
    run("git", "checkout", "--force", "--detach", commit, cwd=clone)
    for binary in list(clone.glob("fasttok/**/*.so")):
        if not binary.with_name(binary.name.partition(".")[0] + ".pyx").exists():
            binary.unlink()
    run(sys.executable, "setup.py", "build_ext", "--inplace", cwd=clone, env={"CCACHE_BASEDIR": str(clone)})
    shutil.copytree(clone / "fasttok", WORK / "partial" / "fasttok")
    return (WORK / "partial").rename(target)


def measure(package, names):
    """Run these benchmarks, or all. Return each one's checksum or least time, or None if it failed."""
    selection = [f"--bench=^{re.escape(name)}$" for name in names] or [r"--bench=^gate\."]
    with tempfile.TemporaryDirectory() as folder:
        config = {
            "version": 1,
            "project": "fasttok",
            "environment_type": "existing",
            "repo": str(HERE.parent),
            "branches": ["HEAD"],
            "benchmark_dir": str(HERE / "benchmarks"),
        }
        Path(folder, "asv.conf.json").write_text(json.dumps(config))
        options = ["--python=same", "--record-samples", "--show-stderr", f"--set-commit-hash={package.name}"]
        log = run(
            sys.executable,
            "-m",
            "asv",
            "run",
            *options,
            *selection,
            cwd=folder,
            env={"ASV_PYTHONPATH": str(package)},
            may_fail=True,
        )
        files = list(Path(folder).glob(f"results/*/{package.name[:8]}-*.json"))
        if not files:
            raise GateError(f"asv measured nothing at {package.name[:8]}:\n{log[-3000:]}")
        results = read_results(json.loads(files[0].read_text()))
    results = {name: results.get(name) for name in names or results}
    if None in results.values():
        print(log[-3000:], file=sys.stderr)
    return results


def read_results(stored):
    results = {}
    for name, row in stored["results"].items():
        columns = dict(zip(stored["result_columns"], row, strict=False))
        for index, values in enumerate(itertools.product(*columns["params"])):
            result = (columns["result"] or {index: None})[index]
            samples = (columns.get("samples") or {index: None})[index]
            results[f"{name}({', '.join(values)})" if values else name] = min(samples) if samples else result
    return results


def ratios(pairs):
    """Return two measures of how much slower the second of each round's two times is.

    Noise only adds time, so best times are the truest; but one lucky moment can set them. The median
    round is deaf to one such moment, but not to a long disturbance. A true slowdown shows in both.
    """
    olds, news = zip(*pairs, strict=True)
    return min(news) / min(olds), statistics.median(new / old for old, new in pairs)


def is_suspect(name, pairs, factor):
    return ".time_" in name and all(None not in pair for pair in pairs) and max(ratios(pairs)) > factor


def collect(measure_old, measure_new, factor, n_rounds):
    """Return each benchmark's pair of results from each round that it ran in."""
    history, names = {}, []
    for number in range(n_rounds):
        print(f"round {number + 1}: {len(names) or 'all'} benchmarks", file=sys.stderr)
        if number % 2:  # Neither commit is always the first.
            new, old = measure_new(names), measure_old(names)
        else:
            old, new = measure_old(names), measure_new(names)
        for name in old | new:
            history.setdefault(name, []).append((old.get(name), new.get(name)))
        least = 0 if number + 1 < N_FULL_ROUNDS else factor
        names = [name for name, pairs in history.items() if is_suspect(name, pairs, least)]
        if not names:
            break
    return history


def judge(history, factor):
    """Print the results, and return the exit status."""
    status, n_equal = 0, 0
    for name, pairs in history.items():
        olds, news = zip(*pairs, strict=True)
        if None in olds:
            raise GateError(f"{name} fails at the older commit, so nothing can be compared")
        if None in news:
            verdict, detail = "FAILS", ""
        elif ".time_" in name:
            ratio = min(ratios(pairs))
            verdict = "SLOWER" if ratio > factor else "ok"
            detail = f"{min(olds) * 1e3:.2f} -> {min(news) * 1e3:.2f} ms, {ratio:.2f}x in {len(pairs)} rounds"
        elif olds != news:
            verdict, detail = "IDS CHANGED", f"{olds[0]} -> {news[0]}"
        else:
            n_equal += 1
            continue
        print(f"{verdict:12}{name:48}{detail}")
        status |= verdict != "ok"
    print(f"{n_equal} checksums are equal. The gate {'fails' if status else 'passes'}.")
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("old", help="the commit to compare with")
    parser.add_argument("new", nargs="?", default="HEAD", help="default: HEAD")
    parser.add_argument("--factor", type=float, default=1.15, help="the slowdown that fails (default: 1.15)")
    parser.add_argument("--rounds", type=int, default=7, help="the most for one benchmark (default: 7)")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    commits = [run("git", "rev-parse", "--verify", f"{name}^{{commit}}") for name in (args.old, args.new)]
    shutil.rmtree(WORK / "partial", ignore_errors=True)
    old, new = map(build, commits)
    if not Path.home().joinpath(".asv-machine.json").exists():
        run(sys.executable, "-m", "asv", "machine", "--yes")
    history = collect(partial(measure, old), partial(measure, new), args.factor, args.rounds)
    return judge(history, args.factor)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except GateError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
