"""A small heap needs little address space, as clusters that set `ulimit -v` demand."""

import resource
import subprocess

import pytest

LIMIT_BYTES = 1 << 30


def stress_under_the_limit(build, tmp_path, *arguments):
    return subprocess.run(
        [build / "bin/heapstress", "stress", *arguments, "-Xmx32m", "--seed", "1", "--out", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (LIMIT_BYTES, LIMIT_BYTES)),
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("collector", ["g1", "parallel", "semispace"])
def test_a_small_heap_runs_under_a_limit(build, tmp_path, collector):
    # Each of a large machine's workers would bring a stack of 8 MiB.
    flags = [] if collector == "semispace" else ["-XX:ParallelGCThreads=2"]
    options = ["-a", collector, "-t", "4", "--time", "300ms", "--until-proved", *flags]
    done = stress_under_the_limit(build, tmp_path, "eden-fill", "metaspace", "graph-fuzz", *options)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_code_cache_that_the_limit_has_no_room_for_is_no_false_exhaustion(build, tmp_path):
    flags = ["-XX:ParallelGCThreads=2", "-XX:-SegmentedCodeCache", "-XX:ReservedCodeCacheSize=1g"]
    done = stress_under_the_limit(build, tmp_path, "roots", *flags)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "The cause may be 'ulimit -v'" in done.stdout


# The twentieth operator new on one thread fails.
FAILING_NEW = r"""
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
void _ZSt17__throw_bad_allocv(void);
void* _Znwm(size_t bytes) {
  static _Thread_local int calls;
  char name[16];
  prctl(PR_GET_NAME, name);
  if (strcmp(name, THREAD) == 0 && ++calls == 20) _ZSt17__throw_bad_allocv();
  return malloc(bytes);
}
"""


@pytest.mark.parametrize("thread", ["mutator-0", "event-pump"])
def test_a_lack_of_memory_under_a_limit_is_not_the_collectors_fault(build, tmp_path, thread, is_sanitized):
    if is_sanitized:
        pytest.skip("a sanitizer owns operator new, and needs more address space")
    library = tmp_path / "failing-new.so"
    compiler = ["cc", "-shared", "-fPIC", "-fexceptions", f'-DTHREAD="{thread}"', "-o", library, "-x", "c", "-"]
    subprocess.run(compiler, input=FAILING_NEW, text=True, check=True)
    options = ["-XX:ParallelGCThreads=2", "-t", "1", "--time", "30s", "--env", f"LD_PRELOAD={library}"]
    done = stress_under_the_limit(build, tmp_path, "graph-fuzz", *options)
    assert done.returncode == 1, done.stdout + done.stderr
    assert "'ulimit -v' leaves the worker too little memory" in done.stdout
