"""Our logs under the parser and label lists that the unit tests hold against HotSpot's logs."""

import pytest

FINEST = ["-XX:+PrintGCDetails", "-XX:G1LogLevel=finest"]
# Each level, and a label that first appears there.
FORMATS = {
    "jdk8": [(["-XX:+PrintGC"], "[GC pause"), (["-XX:+PrintGCDetails"], "[Free CSet:"), (FINEST, "[Young Free CSet:")],
    "unified": [
        (["-Xlog:gc"], "Pause Young"),
        (["-Xlog:gc*"], "Evacuate Collection Set:"),
        (["-Xlog:gc*,gc+phases=debug"], "Object Copy"),
        (["-Xlog:gc*=trace"], "Thread Roots"),
    ],
}


def checked_log(heapstress, *arguments):
    """The log of a run in which the log checker found every pause, and no label out of place."""
    run = heapstress("stress", *arguments, "--seed", 1)
    assert run.case["counts"]["logged_pauses"] == run.case["counts"]["collections"] > 0
    return (run.out / run.case["files"]["gc_log"]).read_text()


@pytest.mark.parametrize("levels", FORMATS.values(), ids=FORMATS)
def test_each_label_is_present_at_its_level_and_absent_below(heapstress, levels):
    for level, (flags, _) in enumerate(levels):
        log = checked_log(heapstress, "eden-fill", "-t", 2, "--iterations", 20, "-Xmx32m", *flags)
        assert [label in log for _, label in levels] == [other <= level for other in range(len(levels))]


@pytest.mark.parametrize(
    "flags, label", [(FINEST, "[Remove Self Forwards:"), (["-Xlog:gc*=debug"], "To-space exhausted")]
)
def test_a_failed_copy_and_deduplication_add_their_labels(heapstress, flags, label):
    arguments = ["eden-fill", "--iterations", 10, "-Xmx32m", "--fail-copy-every", 5, "-XX:+UseStringDeduplication"]
    assert label in checked_log(heapstress, *arguments, *flags)


@pytest.mark.parametrize("flag", ["-XX:+PrintGC", "-XX:+PrintGCDetails", "-Xlog:gc", "-Xlog:gc*"])
def test_parallel_logs_every_pause(heapstress, flag):
    checked_log(heapstress, "eden-fill", "-a", "parallel", "--iterations", 10, "-Xmx32m", flag)
