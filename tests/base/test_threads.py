import pytest

from fasttok._base import threads


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, None),
        ({"": "0::/", "cpu.max": "max 100000"}, None),
        ({"": "0::/", "cpu.max": "150000 100000"}, 2),
        ({"": "0::/pod/job", "pod/cpu.max": "300000 100000", "pod/job/cpu.max": "800000 100000"}, 3),
        (
            {
                "": "3:memory:/\n2:cpu,cpuacct:/x",
                "cpu,cpuacct/cpu.cfs_quota_us": "50000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
            1,
        ),
        ({"": "2:cpu:/", "cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, None),
    ],
)
def test_a_containers_quota_is_read_from_its_control_groups(tmp_path, files, expected):
    for name, text in files.items():
        path = tmp_path / (f"sys/fs/cgroup/{name}" if name else "proc/self/cgroup")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert threads.cpu_quota(str(tmp_path)) == expected


def test_the_default_thread_count_keeps_to_the_quota(monkeypatch):
    monkeypatch.delenv("FASTTOK_THREADS", raising=False)
    monkeypatch.setattr(threads, "_in_worker", lambda: False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: 1)
    assert (threads.count_threads(None), threads.count_threads(3)) == (1, 3)
