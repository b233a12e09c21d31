import os
import shutil
import subprocess
from pathlib import Path

import pytest

import ctd_jax


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")
def test_the_kernels_stay_within_their_arrays_under_address_sanitizer(tmp_path):
    source, headers = Path(__file__).with_name("shapes.cc"), Path(ctd_jax.__file__).with_name("kernels")
    flags = ["-std=c++17", "-O0", "-w", "-fsanitize=address", f"-I{headers}"]
    subprocess.run(["c++", *flags, source, "-o", tmp_path / "shapes"], check=True)
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}  # That part needs ptrace, which containers lack.
    run = subprocess.run([tmp_path / "shapes"], capture_output=True, text=True, env=environment)
    assert (run.returncode, run.stderr) == (0, "")
    assert int(run.stdout) in (150, 300, 450)
