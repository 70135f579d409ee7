"""The regression gate's verdicts, on results that are given to it."""

import itertools
import runpy

import pytest

import support

GATE = runpy.run_path(str(support.ROOT / "asv_benchmarks" / "gate.py"))
TIME, IDS = "gate.Warm.time_encode", "gate.Ids.track_checksum"


def commit(times, checksum=7):
    """Stand in for asv. The last of `times` holds for all later rounds."""
    rounds = itertools.chain(times, itertools.repeat(times[-1]))
    return lambda names: {TIME: next(rounds)} | ({} if names else {IDS: checksum})


def status(old, new):
    return GATE["judge"](GATE["collect"](old, new, 1.15, 7), 1.15)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([10], [11], 0),
        ([10], [20, 20, 20, 10], 0),
        ([5, 10], [10], 0),
        ([10], [12], 1),
        ([30, 10], [12], 1),
        ([10], [None], 1),
    ],
    ids=["within-the-factor", "long-disturbance", "lucky-moment", "slower", "slower-behind-noise", "broken"],
)
def test_a_slowdown_fails_and_noise_does_not(old, new, expected):
    assert status(commit(old), commit(new)) == expected


def test_the_least_change_of_a_checksum_fails(capsys):
    assert status(commit([10], 1_000_000), commit([10], 1_000_001)) == 1
    assert "IDS CHANGED" in capsys.readouterr().out


def test_a_benchmark_that_never_ran_is_no_pass():
    with pytest.raises(GATE["GateError"], match="older commit"):
        status(commit([10], None), commit([10], None))
