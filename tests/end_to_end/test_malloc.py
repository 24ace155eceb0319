"""Certification of malloc libraries. That each faulty one is caught is the business of the self-test."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
SAMPLES = Path(__file__).parent / "malloc"
SYSTEM = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH")

# An allocator with only two entries; `body` runs at the start of its malloc.
SMALL_ALLOCATOR = """
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void* __libc_malloc(size_t);
void __libc_free(void*);
void* {prefix}malloc(size_t size) {{ {body}; return __libc_malloc(size); }}
void {prefix}free(void* block) {{ __libc_free(block); }}
"""


def library(folder, source, *flags, name="libsample.so", language="c"):
    path = folder / name
    compiler = ["cc"] if language == "c" else ["c++", "-std=c++20"]
    includes = [f"-I{SOURCE}", f"-I{SOURCE}/allocators/abi"]
    command = [*compiler, *includes, "-shared", "-fPIC", "-fno-builtin", "-o", path, "-x", language, "-", "-x", "none", *flags]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def allocator(folder, body="", prefix="", extra=""):
    return library(folder, SMALL_ALLOCATOR.format(prefix=prefix, body=body) + extra)


def certificate(run):
    return json.loads((run.out / "certificate.json").read_text())


def statuses(run):
    return {each["name"].split()[0]: each["status"] for each in certificate(run)["requirements"]}


def faults(run):
    return [finding for finding in run.findings if finding["grade"] != "note"]


def confirm(run, finding, most_lines=100):
    """Follows the commands in a reproducer's heading. It must fail with them, and pass on glibc."""
    source = run.out / finding["reproducer"]
    text = source.read_text()
    assert text.count("\n") < most_lines
    build, command = (line[2:].strip() for line in text.splitlines() if line.startswith("//   "))
    subprocess.run(f"{build} -Wall -Werror", shell=True, cwd=source.parent, check=True)
    assert subprocess.run(command, shell=True, cwd=source.parent, timeout=300).returncode != 0
    assert subprocess.run([source.parent / "reproducer"], timeout=300).returncode == 0
    assert re.search(r"It failed in [1-5] of [1-5] runs, and passed on glibc", text)
    return text


def faulty(build, name):
    return build / f"lib/heapstress/faulty/{name}.so"


def test_glibc_meets_every_requirement_and_shows_its_work(heapstress):
    run = heapstress("certify", "glibc", "--seed", "1")
    assert statuses(run) == {f"A{number}": "met" for number in range(1, 16)}
    assert run.findings == []
    issued = certificate(run)
    assert (issued["verdict"], issued["seed"]) == ("passed", "1")
    described = issued["allocator"]
    assert described["sha256"] == hashlib.sha256(Path(described["path"]).read_bytes()).hexdigest()
    assert "pvalloc" in described["capabilities"]
    assert run.cases["fork"]["counts"]["forks"] >= 100
    assert run.cases["thread-churn"]["counts"]["threads"] >= 2000
    assert run.cases["exhaustion"]["counts"]["refusals"] > 0
    assert run.cases["shared-frees"]["counts"]["interruptions"] > 0
    assert min(run.cases[name]["counts"]["holds"] for name in ("held-frees", "held-thread-life", "held-fork")) > 100
    assert run.cases["programs"]["counts"]["programs"] >= 6
    assert run.cases["general-purpose"]["counts"]["max_size_served_bytes"] == 1 << 30
    assert run.cases["large-alignments"]["counts"]["max_alignment_served_bytes"] == 256 << 20
    samples = json.loads((run.out / run.cases["class-fill"]["files"]["footprint"]).read_text())["samples"]
    assert 0 < len(samples) <= 200
    assert max(sample["live_bytes"] for sample in samples) > 0


@pytest.mark.parametrize(
    ("name", "workload", "kind", "call"),
    [
        ("libjemalloc.so.2", "zero-sizes", "misaligned", "memalign(16, 0)"),
        ("libtcmalloc_minimal.so.4", "failure-reports", "size-wrap", "pvalloc(SIZE_MAX)"),
        ("libtbbmalloc.so.2", "maximal-realloc", "size-wrap", "realloc(p, SIZE_MAX)"),
    ],
)
def test_debians_libraries_have_their_known_faults(heapstress, name, workload, kind, call):
    run = heapstress("stress", workload, "-a", SYSTEM / name, "--option", "stall=1s", "--seed", "1", expect=None)
    (finding,) = (each for each in faults(run) if each["kind"] == kind)
    assert finding["message"].startswith(call)
    confirm(run, finding, 30)


# Debian 12 has the first of these libraries, and Debian 13 the second.
MIMALLOCS = {
    "libmimalloc.so.2": ({"A1": "met", "A2": "broken", "A5": "broken"}, {"misaligned", "failure-report"}),
    "libmimalloc.so.3": ({"A2": "met", "A5": "broken"}, {"failure-report"}),
}


def test_each_fault_of_mimalloc_is_one_failure(heapstress):
    name = next(name for name in MIMALLOCS if (SYSTEM / name).exists())
    expected, kinds = MIMALLOCS[name]
    run = heapstress("certify", SYSTEM / name, "--seed", "1", "--only", ",".join(expected), expect=2)
    findings = {finding["kind"]: finding for finding in faults(run)}
    assert findings.keys() == kinds
    assert findings["failure-report"]["message"] == "operator new(SIZE_MAX) aborted, but must throw std::bad_alloc"
    assert sum(case["verdict"] != "passed" for case in run.cases.values()) == len(faults(run)) == len(kinds)
    assert expected.items() <= statuses(run).items()
    for finding in findings.values():
        confirm(run, finding, 30)


def test_a_waiver_certifies(heapstress, tmp_path):
    source = (SAMPLES / "fixed_pool.c").read_text().replace("MOST_ALIGNMENT, .single", "2 * MOST_ALIGNMENT, .single")
    source = source.replace("aligned_alloc(MOST_ALIGNMENT, CAPACITY), 1", "aligned_alloc(8192, CAPACITY + 8192) + 4096, 1")
    run = heapstress("certify", library(tmp_path, source), "--allow", "misaligned", "--seed", "1")
    assert "Certified with waivers" in run.stdout
    assert [name for name, status in statuses(run).items() if status == "broken"] == ["A2"]


@pytest.mark.parametrize(
    ("fault", "workload", "kind", "most_lines"),
    [
        ("calloc-skips-tail", "calloc-reuse", "not-zeroed", 30),
        ("large-realloc-wraps", "maximal-realloc", "size-wrap", 30),
        ("output-set-on-failure", "failure-reports", "failure-report", 30),
        ("pvalloc-not-exported", "entry-points", "foreign-symbol", 100),
        ("realloc-drops-tail", "realloc-classes", "contents-lost", 30),
        ("failed-realloc-frees", "realloc-classes", "overlap", 100),
        ("strongly-aligned-kept", "aligned-reuse", "leak", 100),
        ("thread-state-unchecked", "exhaustion-untouched", "crash", 100),
        ("state-used-after-exit", "first-calls", "crash", 100),
        ("free-sets-errno", "entry-points", "errno-changed", 30),
        ("realloc-null-zero", "failure-reports", "failure-report", 30),
        ("refuses-most", "general-purpose", "false-exhaustion", 30),
        ("refuses-most", "programs", "program-failed", 30),
        ("refuses-alignment", "general-purpose", "false-exhaustion", 30),
        ("aligned-realloc-overread", "guarded-neighbours", "crash", 100),
        ("last-two-frees-race", "held-frees", "overlap", 100),
        ("remote-frees-stranded", "scattered-survivors", "footprint", 100),
    ],
)
def test_a_short_reproducer_tells_the_faulty_library_from_glibc(heapstress, build, fault, workload, kind, most_lines):
    run = heapstress("stress", workload, "-a", faulty(build, fault), "--seed", "1", expect=2)
    (finding,) = faults(run)
    assert finding["kind"] == kind
    confirm(run, finding, most_lines)


def test_a_fork_deadlock_is_a_defect_with_the_stack_of_the_child(heapstress, build):
    run = heapstress("stress", "fork", "-a", faulty(build, "large-lock-across-fork"), "--iterations", "10", expect=2)
    (finding,) = run.findings
    assert (finding["kind"], finding["grade"]) == ("fork-deadlock", "defect")
    frames = [frame for stack in finding["stacks"] for frame in stack["frames"]]
    assert any(frame["function"] == "reserve" and frame["file"].endswith("faulty_malloc.c") for frame in frames)
    assert "single_step" in confirm(run, finding)


def test_a_race_at_a_threads_exit_is_found_and_replayed(heapstress, tmp_path):
    source = (SAMPLES / "thread_heaps.c").read_text()
    sound = library(tmp_path, source, "-O2", "-DFAULT=0", name="sound.so")
    assert heapstress("stress", "held-thread-life", "-a", sound).case["counts"]["holds"] > 0
    run = heapstress("stress", "held-thread-life", "-a", library(tmp_path, source, "-O2", "-DFAULT=1"), expect=2)
    assert run.kinds == {"overlap"}
    assert "it begins to exit" in confirm(run, run.findings[0])


def test_holes_that_are_purged_in_time_are_no_footprint(heapstress):
    assert heapstress("stress", "shrunk-survivors", "-a", SYSTEM / "libjemalloc.so.2", "--seed", "1").findings == []


WRAPPER = '#include "tests/faulty/malloc/wrappers/base.h"\n'


@pytest.mark.parametrize(
    ("realloc", "workload", "kind"),
    [
        ("return p ? refuse() : malloc(n)", "general-purpose", "false-exhaustion"),
        ("return p && n && n <= libc_usable(p) ? p : __libc_realloc(p, n)", "shrunk-survivors", "footprint"),
    ],
)
def test_realloc_must_resize(heapstress, tmp_path, realloc, workload, kind):
    source = f"#define OWN_REALLOC\n{WRAPPER}void* realloc(void* p, size_t n) {{ {realloc}; }}"
    run = heapstress("stress", workload, "-a", library(tmp_path, source), "--seed", "1", expect=2)
    assert run.kinds - {"errno-unset"} == {kind}
    confirm(run, faults(run)[0])


def test_a_power_of_two_is_tried_on_a_dirty_heap(heapstress, tmp_path):
    calloc = "size_t n; if (__builtin_mul_overflow(a, b, &n)) return refuse(); return n == 32767 ? malloc(n) : __libc_calloc(a, b);"
    source = f"#define OWN_CALLOC\n{WRAPPER}void* calloc(size_t a, size_t b) {{ {calloc} }}"
    assert heapstress("stress", "powers-of-two", "-a", library(tmp_path, source), expect=2).kinds == {"not-zeroed"}


NEW = """
#include <cstdlib>
#include <new>
extern "C" {
void* my_malloc(size_t size) { return malloc(size); }
void my_free(void* block) { free(block); }
void* my_new(size_t size) {
  for (void* block = malloc(size); ; block = FAULT == 1 ? nullptr : malloc(size)) {
    if (block) return block;
    if (!std::get_new_handler() || FAULT == 2) throw std::bad_alloc();
    std::get_new_handler()();
  }
}
void* my_new_nothrow(size_t size) {
  try { return my_new(size); } catch (const std::bad_alloc& error) { if (FAULT == 3) throw; return nullptr; }
}
}
"""


@pytest.mark.parametrize(
    ("fault", "complaint"), [(0, None), (1, "did not try again"), (2, "without calling the new-handler"), (3, "must return null")]
)
def test_a_prefixed_new_must_fail_as_cpp_says(heapstress, tmp_path, fault, complaint):
    path = library(tmp_path, NEW, f"-DFAULT={fault}", language="c++")
    run = heapstress("stress", "new-failures", "-a", path, "--symbol-prefix", "my_", expect=2 if fault else 0)
    for finding in run.findings:
        assert complaint in finding["message"]
        confirm(run, finding)


def test_a_wrapper_may_leave_entries_to_the_heap_that_it_wraps(heapstress, tmp_path):
    assert heapstress("stress", "entry-points", "-a", allocator(tmp_path)).findings == []


def test_a_free_that_drops_foreign_blocks_does_not_mix(heapstress, tmp_path):
    source = """
    #include <stddef.h>
    void *__libc_malloc(size_t), __libc_free(void*);
    void* malloc(size_t size) { long* p = size >> 60 ? 0 : __libc_malloc(size + 16); return p ? p[1] = -7, p + 2 : p; }
    void free(void* block) { long* p = block; if (p && p[-1] == -7) p[-1] = 0, __libc_free(p - 2); }
    """
    run = heapstress("stress", "entry-points", "-a", library(tmp_path, source), expect=2)
    assert run.kinds == {"foreign-symbol"}


@pytest.mark.parametrize(
    ("variant", "workloads"),
    [
        ("QUARANTINE", ["steady-churn"]),
        ("LARGE_CACHE", ["producer-consumer"]),
        ("GUARD_PAGES", ["aligned-reuse", "guarded-neighbours"]),
    ],
)
def test_a_footprint_that_levels_off_late_is_no_leak(heapstress, tmp_path, variant, workloads):
    path = library(tmp_path, (SAMPLES / "unusual_malloc.c").read_text(), "-O2", f"-D{variant}")
    assert heapstress("stress", *workloads, "-a", path, "--seed", "1").findings == []


def test_permitted_differences_fail_nothing(heapstress, build):
    workloads = ["entry-points", "failure-reports", "zero-sizes", "large-alignments", "maximal-sizes", "realloc-classes"]
    workloads.append("general-purpose")
    run = heapstress("stress", *workloads, "-a", faulty(build, "malloc-at-liberty"))
    assert {case["verdict"] for case in run.cases.values()} == {"passed"}
    assert run.kinds == {"errno-unset"}
    assert run.cases["zero-sizes"]["counts"]["declined"] > 0


def test_a_library_that_fills_its_blocks_gets_fewer_large_ones(heapstress, tmp_path):
    path = allocator(tmp_path, prefix="je_", body="void* block = __libc_malloc(size); return block ? memset(block, 7, size) : 0")
    counts = heapstress("stress", "size-sweep", "-a", path).case["counts"]
    assert counts["left_out_as_too_costly"] > 0


def test_only_a_library_with_a_page_for_each_block_gets_fewer_size_classes(heapstress, tmp_path):
    path = library(tmp_path, (SAMPLES / "unusual_malloc.c").read_text(), "-O2", "-DGUARD_PAGES")
    guarded, plain = (heapstress("stress", "shared-frees", "-a", name, "--seed", "1").case["counts"] for name in (path, "glibc"))
    assert guarded["left_out_as_too_costly"] > 0 and guarded["allocations"] > 0
    assert "left_out_as_too_costly" not in plain


def test_a_quarantine_is_no_leak_but_a_lost_block_for_each_thread_is(heapstress, tmp_path):
    source = """
    #include <malloc.h>
    #include <string.h>
    void* __libc_malloc(size_t);
    void __libc_free(void*);
    static __thread __attribute__((tls_model("initial-exec"))) void* lost;
    static void* quarantine[200000];
    static unsigned next;
    __attribute__((constructor)) static void load(void) { mallopt(M_ARENA_MAX, 1); }
    void* my_malloc(size_t size) {
      if (LEAKS && !lost) lost = memset(__libc_malloc(1000), 1, 1000);
      return __libc_malloc(size);
    }
    void my_free(void* block) {
      if (!LEAKS && malloc_usable_size(block) < 128)
        block = __atomic_exchange_n(&quarantine[__sync_fetch_and_add(&next, 1) % 200000], block, __ATOMIC_SEQ_CST);
      __libc_free(block);
    }
    """
    arguments = ["stress", "thread-churn", "--symbol-prefix", "my_", "--seed", "1", "-a"]
    assert heapstress(*arguments, library(tmp_path, source, "-DLEAKS=0")).findings == []
    leaky = library(tmp_path, source, "-DLEAKS=1", name="libleaky.so")
    run = heapstress(*arguments, leaky, expect=2)
    assert run.kinds == {"leak"}
    confirm(run, run.findings[0])


def test_a_crash_in_one_entry_hides_no_fault_in_another(heapstress, tmp_path):
    extra = """
    void* calloc(size_t count, size_t size) { if (size >> 60) abort(); return memset(malloc(count * size), 0, count * size); }
    void* valloc(size_t size) { return malloc(size + 4096); }
    """
    run = heapstress("stress", "maximal-sizes", "-a", allocator(tmp_path, extra=extra), expect=2)
    assert {finding["kind"] for finding in faults(run)} == {"crash", "size-wrap"}


def test_a_prefixed_library_is_tested_and_glibc_is_not(heapstress, tmp_path):
    path = allocator(tmp_path, prefix="my_", body="size &= 0xffff")
    assert "--symbol-prefix" in heapstress("certify", path, expect=5).stderr
    assert "other_malloc" in heapstress("certify", path, "--symbol-prefix", "other_", expect=5).stderr
    run = heapstress("stress", "maximal-sizes", "-a", path, "--symbol-prefix", "my_", expect=2)
    confirm(run, faults(run)[0], 30)
    assert heapstress("stress", "calloc-reuse", "-a", path, "--symbol-prefix", "my_", expect=1).case["verdict"] == "skipped"


@pytest.mark.parametrize("name", ["a folder/libsample.so", "odd: name */lib sample.so"])
def test_a_path_may_hold_what_separates_preloads(heapstress, build, tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir()
    shutil.copy(faulty(build, "realloc-null-zero"), path)
    run = heapstress("stress", "failure-reports", "-a", path, expect=2)
    confirm(run, run.findings[0])


@pytest.mark.parametrize(
    ("at_load", "kind"),
    [
        ("abort()", "crash"),
        ("_exit(0)", "crash"),
        ("for (;;) pause()", "hang"),
        ("for (;;) memset(malloc(1 << 20), 1, 1 << 20)", "leak"),
    ],
)
def test_a_library_that_fails_at_load_gets_a_verdict(heapstress, tmp_path, at_load, kind):
    path = allocator(tmp_path, extra=f"__attribute__((constructor)) static void load(void) {{ {at_load}; }}")
    run = heapstress("certify", path, "--max-resident", "256m", expect=2)
    (finding,) = run.findings
    assert finding["kind"] == kind
    assert certificate(run)["verdict"] == "failed"
    assert statuses(run)["A1"] == "untested"
    confirm(run, finding)


@pytest.mark.parametrize("waiting", ["continue", "sched_yield()"])
def test_a_spinning_call_is_named(heapstress, tmp_path, waiting):
    path = allocator(tmp_path, body=f"int sched_yield(void); for (volatile size_t stuck = size; stuck == 777;) {waiting}")
    (finding,) = heapstress("stress", "size-sweep", "-a", path, "--option", "stall=1s", expect=3).findings
    assert (finding["kind"], finding["message"]) == ("hang", "stuck in malloc(777)")


def test_each_failed_check_is_a_finding_with_a_readable_stack(heapstress, tmp_path):
    source = """
    #include <cstdlib>
    namespace heap {
    [[gnu::noinline]] void die() { abort(); }
    [[gnu::noinline]] void check_size(size_t size) { if (size == 777) die(); }
    [[gnu::noinline]] void check_limit(size_t size) { if (size == ~size_t{200}) die(); }
    }
    extern "C" void* my_malloc(size_t size) { heap::check_size(size); heap::check_limit(size); return malloc(size); }
    extern "C" void my_free(void* block) { free(block); }
    """
    path = library(tmp_path, source, "-g", language="c++")
    run = heapstress("certify", path, "--symbol-prefix", "my_", "--only", "A1", "--only", "A4", "--only", "A14", expect=2)
    stacks = [[(frame["function"], frame.get("line")) for frame in each["stacks"][0]["frames"]] for each in faults(run)]
    assert sorted(stack[-2] for stack in stacks) == [("heap::check_limit", 6), ("heap::check_size", 5)]


def test_variables_reach_the_library_and_its_reproducer(heapstress, tmp_path):
    path = allocator(tmp_path, body='if (size == 777 && getenv("SAMPLE_MODE") && getenv("MALLOC_CONF")) abort()')
    assert heapstress("stress", "size-sweep", "-a", path).findings == []
    run = heapstress("stress", "size-sweep", "-a", path, "--env", "SAMPLE_MODE=a b", env={"MALLOC_CONF": "x:1"}, expect=2)
    assert "MALLOC_CONF=x:1 SAMPLE_MODE='a b' ./reproducer" in confirm(run, run.findings[0], 30)


def test_glibc_with_a_vast_thread_cache_does_not_leak(heapstress):
    run = heapstress("stress", "producer-consumer", "-a", "glibc", "--env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=2000")
    assert run.findings == []
    assert run.case["counts"]["periods"] > 3 * 16


def test_a_suspension_is_no_hang_and_a_kill_is_no_crash(heapstress, tmp_path):
    stop = 'if (size == 777) { dprintf(creat("pids", 0600), "%d %d\\n", getpid(), getppid()); kill(getpid(), SIGSTOP); }'
    source = SMALL_ALLOCATOR.format(prefix="je_", body=f"static int once; if (size == 777 && !once++) {stop}")
    path = library(tmp_path, "#include <fcntl.h>\n#include <signal.h>\n#include <stdio.h>\n" + source)
    for ending, code in [(signal.SIGCONT, 0), (signal.SIGKILL, 1)]:
        pids = tmp_path / "pids"
        pids.write_text("")
        job = heapstress.start("stress", "size-sweep", "-a", path, "--option", "stall=200ms", "--out", tmp_path / "out")
        while not pids.read_text().endswith("\n") and job.poll() is None:
            time.sleep(0.02)
        host, worker = map(int, pids.read_text().split())
        time.sleep(0.4)
        os.kill(worker, signal.SIGSTOP)
        time.sleep(0.4)
        os.kill(worker, signal.SIGCONT)
        os.kill(host, ending)
        output = job.communicate()[0]
        assert job.returncode == code, output


def test_the_number_of_threads_can_be_chosen(heapstress):
    run = heapstress("stress", "thread-crowd", "producer-consumer", "-a", "glibc", "-t", "5")
    assert [run.cases[name]["counts"]["threads"] for name in ("thread-crowd", "producer-consumer")] == [2 * 5, 3 * 5]


def test_versioned_symbols_are_seen(heapstress):
    run = heapstress("stress", "entry-points", "-a", SYSTEM / "libc_malloc_debug.so.0", "--env", "MALLOC_CHECK_=3")
    assert {"owns.malloc", "owns.aligned_alloc"} <= run.case["counts"].keys()


def test_a_sanitizer_build_runs_and_its_report_is_the_finding(heapstress, tmp_path):
    body = "static int counts[4000]; if (size <= 4000) counts[size]++"
    path = library(tmp_path, SMALL_ALLOCATOR.format(prefix="", body=body), "-g", "-fsanitize=address")
    assert heapstress("stress", "entry-points", "maximal-sizes", "-a", path).findings == []
    run = heapstress("stress", "size-sweep", "-a", path, expect=2)
    (finding,) = run.findings
    assert finding["kind"] == "sanitizer"
    assert "malloc(4000)" in finding["message"] and "global-buffer-overflow" in finding["message"]
    confirm(run, finding, 30)


RESOURCE = """
#include <heapstress/pool.hpp>
#include <cstdint>
HEAPSTRESS_{}(std::pmr::{}_resource, .max_size_bytes = PTRDIFF_MAX, .whole_alignments = true, .single_threaded = {})
"""


@pytest.mark.parametrize(
    ("macro", "resource"), [("RESOURCE", "unsynchronized_pool"), ("MONOTONIC_RESOURCE", "monotonic_buffer")]
)
def test_single_threaded_standard_resources_are_certified(heapstress, tmp_path, macro, resource):
    path = library(tmp_path, RESOURCE.format(macro, resource, "true"), "-O2", language="c++")
    run = heapstress("certify", path, "--seed", "1")
    assert {"A1", "A2", "A6", "A8"} <= {name for name, status in statuses(run).items() if status == "met"}
    assert statuses(run)["A7"] == "unsupported"
    assert run.cases["size-sweep"]["counts"]["resets"] > 0


def test_the_synchronized_pool_keeps_its_blocks_apart_among_threads(heapstress, tmp_path):
    """That of GCC 12 has real faults under exhaustion and at a thread's exit, so those are not asked for."""
    path = library(tmp_path, RESOURCE.format("RESOURCE", "synchronized_pool", "false"), "-O2", language="c++")
    names = ["A1", "A2", "A7", "A8"]
    run = heapstress("certify", path, "--seed", "1", *(word for name in names for word in ("--only", name)), expect=None)
    assert [statuses(run)[name] for name in names] == ["met"] * len(names)


def test_a_bounded_pool_is_certified_and_a_faulty_one_is_not(heapstress, tmp_path):
    source = (SAMPLES / "fixed_pool.c").read_text()
    assert heapstress("certify", library(tmp_path, source, "-O2"), "--seed", "1").findings == []
    for fault, workload, kind in [(1, "size-sweep", "overlap"), (2, "steady-churn", "leak")]:
        path = library(tmp_path, source, "-O2", f"-DFAULT={fault}", name=f"fault{fault}.so")
        run = heapstress("stress", workload, "-a", path, "--seed", "1", expect=2)
        assert run.kinds == {kind}
        confirm(run, run.findings[0])


WORKLOAD = """
#include <heapstress/malloc_workload.h>
static void grow(const hs_malloc_heap* heap, size_t index, void* data) {
  hs_block* block = heap->allocate(1 + index, 0);
  heap->check(block != NULL && data == NULL, "the first block");
  for (size_t size = 2; size < 100000; size += size / 2 + heap->random_below(3)) heap->resize(block, size);
  heap->release(block);
}
HEAPSTRESS_MALLOC_WORKLOAD(grow_by_half) { heap->on_threads(heap->thread_count(2), grow, NULL); }
"""


def test_a_users_workload_is_loaded_checked_and_shrunk(heapstress, build, tmp_path):
    own = library(tmp_path, WORKLOAD, name="own.so")
    assert "grow-by-half" in heapstress("list", "--load", own, out=False).stdout
    assert heapstress("stress", "grow-by-half", "--load", own, "-a", "glibc", "-t", "3").case["counts"]["threads"] == 3
    run = heapstress("certify", "glibc", "--load", own, "--only", "grow-by-half", expect=None)
    assert statuses(run)["grow-by-half"] == "met"
    run = heapstress("stress", "grow-by-half", "--load", own, "-a", faulty(build, "realloc-drops-tail"), expect=2)
    assert run.kinds == {"contents-lost"}
    confirm(run, run.findings[0], 30)
    failing = library(tmp_path, WORKLOAD.replace("block != NULL", "block == NULL"), name="failing.so")
    assert heapstress("stress", "grow-by-half", "--load", failing, "-a", "glibc", expect=2).kinds == {"assertion"}


def test_a_users_workload_may_be_a_test(heapstress, build, tmp_path):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/TEST.ROOT").touch()
    (tmp_path / "suite/Grow.cpp").write_text("/* @test */" + WORKLOAD)
    assert heapstress("run", "suite", "-a", "glibc").case["counts"]["reallocations"] > 0
    assert heapstress("run", "suite", "-a", faulty(build, "realloc-drops-tail"), expect=2).kinds == {"contents-lost"}
    assert heapstress("run", "suite", "-a", "g1", expect=None).case["verdict"] == "skipped"


def test_unusable_libraries_are_refused_with_the_cause(heapstress, tmp_path):
    text = tmp_path / "text.so"
    text.write_text("no library")
    needed = library(tmp_path, "int helper;", name="libneeded.so")
    dependent = library(tmp_path, "extern int helper; int* use = &helper;", needed, name="libdependent.so")
    needed.unlink()
    empty = library(tmp_path, "int nothing;", name="libempty.so")
    foreign = tmp_path / "libforeign.so"
    image = bytearray(empty.read_bytes())
    image[18:20] = (21).to_bytes(2, "little")  # e_machine: 64-bit PowerPC
    foreign.write_bytes(image)
    unresolved = allocator(tmp_path, body="extern void absent(void); absent()")
    archive = tmp_path / "libstatic.a"
    subprocess.run(["ar", "rc", archive, text], check=True)
    causes = {
        archive: "--whole-archive",
        text: "not a shared library",
        shutil.which("cmake"): "a program",
        dependent: "libneeded.so",
        unresolved: "undefined symbol: absent",
        empty: "no allocator",
        foreign: "another architecture",
    }
    for path, cause in causes.items():
        assert cause in heapstress("certify", path, expect=5).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["certify"], "name one allocator"),
        (["certify", "glibc", "--profile", "long"], "neither quick nor full"),
        (["certify", "glibc", "--symbol-prefix", "mi_"], "not glibc"),
        (["certify", "glibc", "--allow", "misalinged"], "no kind of finding"),
        (["stress", "size-swep", "-a", "glibc"], "did you mean 'size-sweep'"),
        (["stress", "shared-frees", "-a", "glibc", "-t", "257"], "at most 256"),
    ],
)
def test_bad_usage_names_the_cause(heapstress, arguments, cause):
    assert cause in heapstress(*arguments, expect=4).stderr
