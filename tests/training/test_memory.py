from types import SimpleNamespace

import pytest

from ctd_jax.training import devices, memory

GIGABYTE = 2**30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A node of 64 cores and 512 GB, of which 400 are free. The function puts this process in a cgroup."""
    for name in ("SLURM_JOB_ID", "SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", memory.SIBLINGS):
        monkeypatch.delenv(name, raising=False)
    totals = SimpleNamespace(total=512 * GIGABYTE, available=400 * GIGABYTE)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: totals)
    monkeypatch.setattr(memory.psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=0))
    monkeypatch.setattr(memory.os, "cpu_count", lambda: 64)
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")

    def join(line, limits):
        (tmp_path / "own").write_text(line)
        for name, limit in limits.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{limit}\n")

    return join


@pytest.mark.parametrize(
    ("line", "limits", "gigabytes"),
    [
        ("0::/job/step", {"job/step/memory.max": "max"}, 400),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": 8 * GIGABYTE}, 8),
        ("0::/", {"memory.max": 2 * GIGABYTE}, 2),
        ("5:cpu:/a\n4:memory:/job", {"memory/job/memory.limit_in_bytes": 4 * GIGABYTE}, 4),
        ("4:memory:/outside/the/container", {"memory/memory.limit_in_bytes": 3 * GIGABYTE}, 3),
    ],
)
def test_the_tightest_cgroup_counts(machine, line, limits, gigabytes):
    machine(line, limits)
    assert memory.host_memory() == gigabytes * GIGABYTE


@pytest.mark.parametrize(("grant", "gigabytes"), [({}, 32), ({"NODE": 2048}, 2), ({"CPU": 1024}, 4)])
def test_so_does_slurms_grant_or_else_the_cores_share(machine, monkeypatch, grant, gigabytes):
    for name, value in {"JOB_ID": 1, "CPUS_ON_NODE": 4, **{f"MEM_PER_{k}": v for k, v in grant.items()}}.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    assert memory.host_memory() == gigabytes * GIGABYTE


@pytest.mark.parametrize(("stats", "gigabytes"), [(None, 100), ({}, 100), ({"bytes_limit": 40 * GIGABYTE}, 20)])
def test_sibling_jobs_share_a_device_and_the_host_stands_in_for_a_silent_one(machine, monkeypatch, stats, gigabytes):
    monkeypatch.setenv(memory.SIBLINGS, "4")
    monkeypatch.setattr(devices.jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(devices.jax, "local_devices", lambda: [SimpleNamespace(memory_stats=lambda: stats)] * 2)
    assert devices.local_memory() == gigabytes * GIGABYTE
