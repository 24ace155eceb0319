"""The runtime of instrumented builds, on small programs whose permitted outcomes are known."""

import os
import platform
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="instrumented builds need x86-64")
SEEDS = range(1, 7)
ANY, NO_OVERTAKING, NO_STALE_DATA = {0, 1, 2, 3}, {1, 2, 3}, {0, 1, 3}

OUTCOMES = {
    **dict.fromkeys(["sb_relaxed", "sb_release_acquire", "sb_weak_fences", "sb_one_fence"], ANY),
    **dict.fromkeys(["sb_seq_cst", "sb_fences", "sb_exchanges", "sb_locks"], NO_OVERTAKING),
    **dict.fromkeys(["sb_assembly_fences", "sb_unseen_fences"], NO_OVERTAKING),
    **dict.fromkeys(["mp_relaxed", "mp_relaxed_update"], ANY),
    **dict.fromkeys(["mp_release", "mp_release_update", "mp_release_fence"], NO_STALE_DATA),
    **dict.fromkeys(["sb_weak_loads", "mp_no_acquire", "mp_no_acquire_of_update", "mp_release_fence_in_reader"], ANY),
    **dict.fromkeys(["mp_acquire_fence", "mp_acquire_again", "mp_assembly_fence", "mp_unseen_fence"], NO_STALE_DATA),
    **dict.fromkeys(["mp_plain_data", "mp_across_a_lock"], {0, 2, 3}),
    **dict.fromkeys(["mp_plain_data_released", "mp_by_a_lock", "mp_by_a_pointer", "mp_read_unseen"], {0, 3}),
    "loads_relaxed": ANY,
    **dict.fromkeys(["loads_acquire", "loads_fenced", "loads_unseen_fence"], NO_STALE_DATA),
    "coherent_reads": {0},
    "atomic_update": {1, 3},
    "load_buffering": {0, 1, 2},
    "split_update": {1, 2},
    **dict.fromkeys(["posix_mutex", "spinning", "read_write_lock", "posix_spin_lock", "posix_semaphore"], {2}),
    **dict.fromkeys(["c11_lock", "futex_lock", "posix_barrier"], {2}),
    **dict.fromkeys(["signalled", "long_waits"], {1}),
}
AWAITED = {"lock_order": "a mutex", "lost_signal": "a condition variable", "spinning_for_ever": "another thread, in a loop"}


class Litmus:
    def __init__(self, build, library):
        self.build, self.library = build, library

    def lines(self, name, seed=1):
        runner = self.build / "tests/end_to_end/litmus/litmus-runner"
        environment = {"LD_LIBRARY_PATH": str(self.build / "lib"), "LD_PRELOAD": "libheapstress-instrumented.so"}
        command = [runner, self.library, name, str(seed)]
        return subprocess.check_output(command, env=environment, text=True, timeout=120).splitlines()

    def over_seeds(self, name):
        """All outcomes, and all else that was said."""
        lines = [line for seed in SEEDS for line in self.lines(name, seed)]
        masks = [int(line.split()[1]) for line in lines if line.startswith("outcomes")]
        outcomes = {bit for mask in masks for bit in range(32) if mask >> bit & 1}
        return outcomes, {line for line in lines if not line.startswith(("outcomes", "schedule"))}


@pytest.fixture(scope="module", params=["gcc", "clang"])
def litmus(request, source, build, tmp_path_factory):
    if shutil.which(request.param) is None:
        pytest.skip(f"{request.param} is not installed")
    library = tmp_path_factory.mktemp("litmus") / "litmus.so"
    flags = "$(pkg-config --cflags --libs heapstress-instrumented)"
    command = f'eval "{request.param} -O2 -Wall -Werror -shared -fPIC litmus.c -o {library} {flags}"'
    environment = {**os.environ, "PKG_CONFIG_PATH": str(build / "lib/pkgconfig")}
    subprocess.run(command, shell=True, cwd=source / "tests/end_to_end/litmus", env=environment, check=True)
    return Litmus(build, library)


@pytest.mark.parametrize("name", OUTCOMES)
def test_every_modelled_outcome_shows_and_no_forbidden_one(litmus, name):
    assert litmus.over_seeds(name) == (OUTCOMES[name], set())


def test_a_missing_lock_loses_an_update_and_is_a_data_race(litmus):
    outcomes, said = litmus.over_seeds("no_lock")
    assert outcomes == {1, 2}
    assert "overwrite" in said


@pytest.mark.parametrize(
    "name, sort", [("unlocked_write", "unlocked write"), ("unlocked_read", "racy access"), ("same_mark", "racy access")]
)
def test_data_races_are_sorted_by_whether_they_may_be_meant(litmus, name, sort):
    assert litmus.over_seeds(name)[1] == {sort}


@pytest.mark.parametrize("name, awaited", AWAITED.items())
def test_a_standstill_is_a_deadlock(litmus, name, awaited):
    lines = litmus.lines(name)
    assert lines[-1] == "deadlock"
    assert {f"blocked on {awaited}", "blocked on the end of a thread"} <= set(lines)


@pytest.mark.parametrize(
    "name, reason",
    [("on_a_pipe", "system call 0"), ("polling", "system call 7"), ("on_a_timer", "timer"), ("with_signals", "signals")],
)
def test_unseen_blocking_is_named_and_is_no_deadlock(litmus, name, reason):
    abandoned, outcomes, _ = litmus.lines(name)
    assert abandoned.startswith("abandoned") and reason in abandoned
    assert outcomes == "outcomes 2"


def test_the_seed_alone_decides_the_schedule(litmus):
    assert litmus.lines("futex_lock", 1) == litmus.lines("futex_lock", 1) != litmus.lines("futex_lock", 2)
