"""G1's rare paths with its own verification on, its timing of roots, and its flags."""

import re

import pytest

VERIFY = ["-XX:+VerifyBeforeGC", "-XX:+VerifyAfterGC"]
ROOT_ROWS = [
    "Thread",
    "StringTable",
    "Universe",
    "JNI Handles",
    "ObjectSynchronizer",
    "FlatProfiler",
    "Management",
    "SystemDictionary",
    "CLDG",
    "JVMTI",
    "CodeCache",
    "CM RefProcessor",
    "Weak CLD",
]


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        ("remembered-set -Xmx16m -XX:G1HeapRegionSize=128k", "mixed"),
        ("remembered-set -Xmx16m --fail-copy-every 50", "situation.failed-copy"),
        ("remset-coarsening -Xmx16m", "situation.coarsened-set"),
        ("remset-coarsening -Xmx16m", "situation.concurrent-refinement"),
        ("humongous", "situation.humongous-eager-reclaim"),
        ("mark-stack-overflow -Xmx16m", "situation.mark-stack-overflow"),
        ("to-space-exhaustion -Xmx16m", "situation.failed-copy"),
        ("string-dedup -Xmx16m", "pairs_seen_shared"),
    ],
)
def test_a_rare_path_keeps_the_invariants(heapstress, arguments, count):
    workers = ["-XX:ParallelGCThreads=4", "-XX:ConcGCThreads=2"]
    run = heapstress("stress", *arguments.split(), "-t", 2, "--seed", 1, *workers, *VERIFY)
    assert run.case["counts"][count] > 0


@pytest.mark.parametrize("kind", [1, 4, 10])
def test_a_million_roots_show_in_their_own_row_only(heapstress, kind):
    options = ["--kind", kind, "--roots", 1_000_000, "-t", 1, "--iterations", 3, "-Xmx256m"]
    run = heapstress("stress", "roots", *options, "-XX:+PrintGCDetails", "-XX:G1LogLevel=finest")
    log = (run.out / run.case["files"]["gc_log"]).read_text()
    # A busy machine can lengthen any row in one pause, but not in all of them.
    least_ms = {
        row: min(map(float, re.findall(rf"\[{row} Roots \(ms\):.*\n.*Sum: ([\d.]+)\]", log))) for row in ROOT_ROWS
    }
    filled_ms = least_ms.pop(ROOT_ROWS[kind - 1])
    assert filled_ms > 5 * max(least_ms.values())


def test_the_heap_grows_from_its_initial_size(heapstress):
    run = heapstress("bench", "lru", "--steps", 20_000, "-Xms8m", "-Xmx104m", "-Xlog:gc")
    sizes_mib = [int(size) for size in re.findall(r"\((\d+)M\)", (run.out / run.case["files"]["gc_log"]).read_text())]
    assert sizes_mib == sorted(sizes_mib)
    assert sizes_mib[0] < 20 < sizes_mib[-1] <= 104


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-Xmx32m -Xms64m", "initial heap size"),
        ("-Xmx32m -XX:G1HeapRegionSize=16m", "G1HeapRegionSize"),
        ("-XX:MaxGCPauseMillis=100 -XX:GCPauseIntervalMillis=100", "GCPauseIntervalMillis"),
        ("-XX:ParallelGCThreads=2 -XX:ConcGCThreads=3", "ConcGCThreads"),
        ("-XX:InitiatingHeapOccupancyPercent=101", "InitiatingHeapOccupancyPercent"),
        ("-Xmx200g", "G1's limit"),
    ],
)
def test_flags_that_cannot_hold_are_refused(heapstress, flags, cause):
    run = heapstress("stress", "eden-fill", *flags.split(), expect=4)
    assert cause in run.stdout + run.stderr
