"""The Parallel collector's own paths, under the oracle."""

import re

import pytest


def stress(heapstress, stressor, *options, **keywords):
    return heapstress("stress", stressor, "-a", "parallel", "--seed", 1, *options, **keywords)


def pauses(run):
    log = (run.out / run.case["files"]["gc_log"]).read_text()
    return re.findall(r"Pause (Young|Full) \((.*)\) \d+M->", log)


@pytest.mark.parametrize(
    "options",
    [
        ["-XX:ParallelGCThreads=1", "-XX:MaxTenuringThreshold=0", "--calls-only"],
        ["-XX:ParallelGCThreads=5", "-XX:SurvivorRatio=60", "--check-every-collection"],
        ["-XX:-UseAdaptiveSizePolicy", "-XX:+UseStringDeduplication", "--collect-every", 300],
    ],
    ids=lambda options: options[0],
)
def test_racing_threads_keep_their_graph(heapstress, options):
    counts = stress(heapstress, "graph-fuzz", "-t", 4, "--iterations", 60, *options).case["counts"]
    assert counts["young"] > 0 and counts["checkpoints"] > 1


def test_a_promotion_failure_is_announced_and_followed_by_a_full_collection(heapstress):
    run = stress(heapstress, "to-space-exhaustion", "-t", 2, "--iterations", 1, "-Xmx8m", "-Xlog:gc,gc+promotion")
    counts = run.case["counts"]
    log = (run.out / run.case["files"]["gc_log"]).read_text()
    failures = re.findall(r"Promotion failed\n.*Pause Young.*\n.*Pause Full \(Ergonomics\)", log)
    assert len(failures) == counts["event.jdk.PromotionFailed"] > 0
    assert counts["situation.failed-copy"] > 0 and counts["situation.generation-boundary-moved"] > 0


def test_the_metaspace_threshold_causes_a_scavenge_and_then_a_full_collection(heapstress):
    run = stress(heapstress, "metaspace", "-t", 1, "--iterations", 20, "-XX:MetaspaceSize=1m")
    kinds = [kind for kind, cause in pauses(run) if cause == "Metadata GC Threshold"]
    assert kinds and kinds == ["Young", "Full"] * (len(kinds) // 2)
    assert run.case["counts"]["loaders_unloaded"] > 0


def test_a_huge_heap_takes_memory_only_where_it_is_used(heapstress):
    stress(heapstress, "eden-fill", "-t", 1, "--iterations", 3, "-Xmx512g", "-Xmn1m", "--max-resident", "400m")


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["-XX:SurviverRatio=4"], "did you mean 'SurvivorRatio'"),
        (["-Xmx32m", "-Xmn32m"], "must be smaller than the heap"),
        (["-XX:ParallelGCThreads=0"], "the least is 1"),
        (["-XX:-SegmentedCodeCache", "-XX:ProfiledCodeHeapSize=1m"], "needs -XX:+SegmentedCodeCache"),
        (["-Xlog:gc=loud"], "'loud' is not one of"),
    ],
)
def test_a_bad_flag_gets_one_line_and_exit_code_4(heapstress, flags, cause):
    (line,) = stress(heapstress, "eden-fill", *flags, expect=4).stderr.splitlines()
    assert cause in line
