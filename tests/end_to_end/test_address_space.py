"""A small heap needs little address space, as clusters that set `ulimit -v` demand."""

import resource
import subprocess

import pytest

LIMIT_BYTES = 1 << 30


@pytest.mark.parametrize("collector", ["g1", "parallel", "semispace"])
def test_a_small_heap_runs_under_a_limit(build, tmp_path, collector):
    done = subprocess.run(
        [build / "bin/heapstress", "stress", "eden-fill", "metaspace", "graph-fuzz", "-a", collector, "-Xmx32m", "-t", "4"]
        + ["--seed", "1", "--time", "300ms", "--until-proved", "--out", tmp_path / "out"]
        # Each of a large machine's workers would bring a stack of 8 MiB.
        + ([] if collector == "semispace" else ["-XX:ParallelGCThreads=2"]),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (LIMIT_BYTES, LIMIT_BYTES)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
