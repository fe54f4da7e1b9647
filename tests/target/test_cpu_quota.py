import os

import pytest

import tenfold
from tenfold.backend import threads
from tenfold.target import cpu_host
from tenfold.target.cpu import parse_target
from tenfold.target.cpu_quota import quota_cpus

V2 = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate"
V1 = "37 36 0:33 {} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct"
CPUSET = "39 36 0:35 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset"


def v1(group, quota):
    folder = f"cpu,cpuacct/{group}"
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 50000}


@pytest.mark.parametrize(
    ("groups", "mounts", "files", "expected"),
    [
        ("", "", {}, None),
        ("0::/", V2, {"cpu.max": "max 100000"}, None),
        ("0::/", V2, {"cpu.max": "200000 100000"}, 2),
        ("0::/", V2, {"cpu.max": "250000 100000"}, 3),
        ("0::/", V2, {"cpu.max": "1000 100000"}, 1),
        ("0::/", V2, {"cpu.max": "1000 0"}, None),
        ("0::/a/b:c", V2, {"a/cpu.max": "3 1", "a/b:c/cpu.max": "2 1", "d/cpu.max": "1 1"}, 2),
        ("0::/a/b/c", V2, {"a/cpu.max": "3 1", "a/b/cpu.max": "max 1", "a/b/c/cpu.max": "5 1"}, 3),
        ("0::/../outside", V2, {"cpu.max": "1 1"}, None),
        ("0::/a", V2.replace("cgroup rw", r"cgroup/x\040y rw"), {"x y/a/cpu.max": "4 1"}, 4),
        ("2:cpu,cpuacct:/a", V1.format("/"), v1("a", -1), None),
        ("2:cpu,cpuacct:/a/b\n0::/", V1.format("/"), v1("a", 75000) | v1("a/b", -1), 2),
        ("2:cpu,cpuacct:/docker/1", V1.format("/docker/1"), v1(".", 150000), 3),
        ("2:cpu,cpuacct:/docker/1/a", V1.format("/docker/1"), v1(".", 150000) | v1("a", 9), 1),
        ("3:cpuset:/a\n2:cpu,cpuacct:/", f"{CPUSET}\n{V1.format('/')}", v1("a", 9), None),
    ],
)
def test_the_quota(groups, mounts, files, expected, tmp_path):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert quota_cpus(tmp_path) == expected


@pytest.mark.parametrize(("quota", "expected"), [(None, 8), (3, 3), (20, 8)])
def test_threads_and_plans_follow_the_quota(quota, expected, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    monkeypatch.setattr(cpu_host, "_quota_cpus", lambda: quota)
    monkeypatch.setattr(threads, "_threads", None)
    monkeypatch.delenv("TENFOLD_NUM_THREADS", raising=False)
    assert tenfold.get_num_threads() == parse_target("llvm").cores == expected
