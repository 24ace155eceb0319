"""Certification of malloc libraries. That each faulty one is caught is the business of the self-test."""

import hashlib
import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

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


def library(folder, source, *flags, name="libsample.so"):
    path = folder / name
    command = ["cc", "-shared", "-fPIC", "-fno-builtin", "-o", path, "-x", "c", "-", "-x", "none", *flags]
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


def confirm(run, finding, preload):
    """Builds a finding's reproducer, which must fail on the library and pass on glibc."""
    program = run.out / "reproducer"
    subprocess.run(["cc", "-O1", "-Wall", "-Werror", "-pthread", "-o", program, run.out / finding["reproducer"]], check=True)
    assert subprocess.run([program], env={"LD_PRELOAD": str(preload)}, timeout=300).returncode != 0
    assert subprocess.run([program], env={}, timeout=300).returncode == 0


def test_glibc_meets_every_requirement_and_shows_its_work(heapstress):
    run = heapstress("certify", "glibc", "--seed", "1")
    assert statuses(run) == {f"A{number}": "met" for number in range(1, 14)}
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
    confirm(run, finding, SYSTEM / name)


def test_mimalloc_has_one_fault_which_can_be_waived(heapstress):
    mimalloc = SYSTEM / "libmimalloc.so.2"
    run = heapstress("certify", mimalloc, "--allow", "misaligned", "--seed", "1")
    (finding,) = faults(run)
    assert finding["kind"] == "misaligned"
    assert finding["message"].startswith("aligned_alloc(256, 256)")
    assert [kind for kind, status in statuses(run).items() if status != "met"] == ["A2"]
    assert certificate(run)["waivers"] == [{"kind": "misaligned", "findings": 1}]
    assert "Certified with waivers" in run.stdout
    confirm(run, finding, mimalloc)


@pytest.mark.parametrize(
    ("fault", "workload", "kind"),
    [
        ("calloc-skips-tail", "calloc-reuse", "not-zeroed"),
        ("large-realloc-wraps", "maximal-realloc", "size-wrap"),
        ("output-set-on-failure", "failure-reports", "failure-report"),
        ("pvalloc-not-exported", "entry-points", "foreign-symbol"),
        ("realloc-drops-tail", "realloc-classes", "contents-lost"),
        ("failed-realloc-frees", "realloc-classes", "overlap"),
        ("strongly-aligned-kept", "aligned-reuse", "leak"),
        ("thread-state-unchecked", "exhaustion-untouched", "crash"),
        ("state-used-after-exit", "first-calls", "crash"),
        ("remote-frees-dropped", "producer-consumer", "leak"),
    ],
)
def test_a_reproducer_tells_the_faulty_library_from_glibc(heapstress, build, fault, workload, kind):
    faulty = build / f"lib/heapstress/faulty/{fault}.so"
    run = heapstress("stress", workload, "-a", faulty, "--seed", "1", expect=2)
    (finding,) = faults(run)
    assert finding["kind"] == kind
    confirm(run, finding, faulty)
    if kind != "overlap":
        assert len((run.out / finding["reproducer"]).read_text().splitlines()) <= 110


def test_a_fork_deadlock_is_a_defect(heapstress, build):
    faulty = build / "lib/heapstress/faulty/large-lock-across-fork.so"
    run = heapstress("stress", "fork", "-a", faulty, "--iterations", "10", expect=2)
    (finding,) = run.findings
    assert (finding["kind"], finding["grade"]) == ("fork-deadlock", "defect")
    confirm(run, finding, faulty)


def test_permitted_differences_fail_nothing(heapstress, build):
    workloads = ["entry-points", "failure-reports", "zero-sizes", "large-alignments", "maximal-sizes", "realloc-classes"]
    run = heapstress("stress", *workloads, "-a", build / "lib/heapstress/faulty/malloc-at-liberty.so")
    assert {case["verdict"] for case in run.cases.values()} == {"passed"}
    assert run.kinds == {"errno-unset"}
    assert run.cases["zero-sizes"]["counts"]["declined"] > 0


def test_a_library_that_fills_its_blocks_gets_fewer_large_ones(heapstress, tmp_path):
    path = allocator(tmp_path, prefix="je_", body="void* block = __libc_malloc(size); return block ? memset(block, 7, size) : 0")
    counts = heapstress("stress", "size-sweep", "-a", path).case["counts"]
    assert counts["left_out_as_too_costly"] > 0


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
    confirm(run, run.findings[0], leaky)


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
    confirm(run, faults(run)[0], path)
    assert heapstress("stress", "calloc-reuse", "-a", path, "--symbol-prefix", "my_", expect=1).case["verdict"] == "skipped"


@pytest.mark.parametrize("name", ["a folder/libsample.so", "odd: name */lib sample.so"])
def test_a_path_may_hold_what_separates_preloads(heapstress, build, tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir()
    shutil.copy(build / "lib/heapstress/faulty/pvalloc-not-exported.so", path)
    assert heapstress("stress", "entry-points", "-a", path, expect=2).kinds >= {"foreign-symbol"}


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
    confirm(run, finding, path)


def test_a_spinning_call_is_named(heapstress, tmp_path):
    path = allocator(tmp_path, body="for (volatile size_t stuck = size; stuck == 777;) continue")
    (finding,) = heapstress("stress", "size-sweep", "-a", path, "--option", "stall=1s", expect=3).findings
    assert (finding["kind"], finding["message"]) == ("hang", "stuck in malloc(777)")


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
    causes = {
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
        (["stress", "size-sweep", "-a", "glibc", "-t", "4"], "--threads"),
    ],
)
def test_bad_usage_names_the_cause(heapstress, arguments, cause):
    assert cause in heapstress(*arguments, expect=4).stderr
