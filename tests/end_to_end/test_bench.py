"""The benchmarks do the work that PeerWorkloads.java does, whatever the collector."""

import json

import pytest

ANSWERS = {
    ("eden", 1): (257000257, "d41f16b9363e3c98"),
    ("eden", 2): (257000514, "4c8873a557efcd00"),
    ("trees", 1): (293951168, "2854a766b304d960"),
    ("trees", 2): (293951424, "16fd119d1ab89971"),
    ("remset", 1): (43449858, "5ba8be6f570f112e"),
    ("remset", 2): (43450116, "28490bae8f635751"),
    ("lru", 1): (62792793, "7a013e7e84ff7ae8"),
    ("lru", 2): (62796022, "4481d75d592e9cc2"),
    ("humongous", 1): (65796274, "2361014c73f702d0"),
    ("humongous", 2): (65796532, "9dd78e142e2f3742"),
}


def last_line(run):
    return json.loads(run.stdout.splitlines()[-1])


def answer(run):
    return last_line(run)["allocations"], last_line(run)["checksum"]


@pytest.mark.parametrize(("workload", "threads"), ANSWERS)
def test_allocations_and_checksum_are_those_of_the_java_program(heapstress, workload, threads):
    run = heapstress("bench", workload, "-t", threads)
    assert answer(run) == ANSWERS[workload, threads]
    line = last_line(run)
    assert list(line) == ["workload", "threads", "seconds", "allocations", "checksum", "collections"]
    assert (line["workload"], line["threads"]) == (workload, threads)
    assert line["seconds"] > 0 and line["collections"] > 0


@pytest.mark.parametrize(
    "arguments",
    [["-a", "parallel"], ["-a", "semispace"], ["-a", "boehm"], ["--calls-only"], ["--verify"]],
    ids=" ".join,
)
def test_the_answer_depends_on_neither_collector_nor_mode(heapstress, arguments):
    lru = ["bench", "lru", "-t", 2, "--steps", 4000, "-Xmx24m"]
    assert answer(heapstress(*lru, *arguments)) == answer(heapstress(*lru))


def test_verify_checks_after_every_collection(heapstress):
    run = heapstress("bench", "eden", "--verify", "--steps", 4000, "-Xmx32m", "-Xmn2m")
    counts = run.case["counts"]
    assert counts["timed_checkpoints"] >= last_line(run)["collections"] > 10


@pytest.mark.parametrize("threads", [1, 2])
def test_most_checks_of_a_large_heap_are_partial(heapstress, threads):
    counts = heapstress("bench", "remset", "--verify", "-t", threads, "--steps", 8000, "-Xmn4m").case["counts"]
    assert counts["partial_checkpoints"] > 10


@pytest.mark.parametrize("fault", ["young-pause-changes-old-word", "young-pause-discards-old-page"])
def test_damage_to_an_old_object_is_found_in_the_pause_that_did_it(heapstress, build, fault):
    faulty = build / "lib/heapstress/faulty" / f"{fault}.so"
    run = heapstress("bench", "trees", "--verify", "--steps", 8, "-Xmn16m", "-a", faulty, expect=2)
    assert run.kinds <= {"corrupted-object", "stale-edge"}
    assert "there were 1 young, 0 mixed and 0 full collections" in run.findings[0]["message"]
    assert run.case["counts"]["partial_checkpoints"] > 0


def test_a_heap_too_small_fails_without_a_result_line(heapstress):
    run = heapstress("bench", "trees", "-Xmx16m", expect=2)
    assert run.kinds == {"out-of-memory"}
    assert "checksum" not in run.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name one workload"),
        (["tres"], "trees"),
        (["eden", "-t", 3], "1, 2, 4 or 8"),
        (["eden", "-a", "glibc"], "malloc"),
    ],
)
def test_bad_usage_names_its_cause(heapstress, arguments, cause):
    assert cause in heapstress("bench", *arguments, expect=4).stderr
