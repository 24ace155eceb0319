"""The probes of rare situations: each shows that it reached its situation, or says that it cannot tell."""

import os

import pytest


def faulty(build, name):
    return build / f"lib/heapstress/faulty/{name}.so"


def notes(case):
    return [finding["message"] for finding in case["findings"] if finding["kind"] == "unconfirmed"]


def combinations(case):
    return {name.removeprefix("combination."): n for name, n in case["counts"].items() if name.startswith("combination.")}


def test_every_combination_is_reached_on_g1(heapstress):
    reached = combinations(heapstress("stress", "rare-paths", "--iterations", 96, "--deterministic", "--seed", 1).case)
    assert len(reached) == 6 * 3 * 6 and min(reached.values()) > 0
    assert "pin/large/last-resort" in reached


def test_a_combination_that_was_tried_in_vain_counts_zero(heapstress):
    no_old_regions = "-XX:G1MixedGCLiveThresholdPercent=0"
    case = heapstress("stress", "rare-paths", "--iterations", 12, "--deterministic", "--seed", 1, no_old_regions).case
    assert {n for name, n in combinations(case).items() if name.endswith("/mixed")} == {0}
    assert combinations(case)["hash/small/failed-copy"] > 0


def test_what_a_collector_does_not_offer_is_no_combination(heapstress):
    case = heapstress("stress", "rare-paths", "-a", "semispace", "--iterations", 8, "--seed", 1).case
    features, _, paths = map(set, zip(*(name.split("/") for name in combinations(case))))
    assert (features, paths) == ({"weak", "ephemeron", "finalizer"}, {"last-resort", "full"})


@pytest.mark.parametrize(
    "stressor, iterations, count",
    [
        ("pending-work", 8, "objects_in_freed_holders"),
        ("impossible-requests", 7, "requests_refused"),
        ("heap-resizing", 1, "heap_growths"),
        ("large-counts", 2, "trials_past_16_bits"),
        ("size-classes", 3, "objects_in_reused_memory"),
        ("ephemeron-chains", 4, "links_cleared"),
        ("letting-go", 2, "weak_references_seen_cleared"),
        ("moves-during-marking", 2, "situation.store-during-marking"),
    ],
)
def test_g1_confirms_the_situation(heapstress, stressor, iterations, count):
    case = heapstress("stress", stressor, "--iterations", iterations, "--deterministic", "--seed", 1).case
    assert case["counts"][count] > 0 and notes(case) == []


def test_a_collector_that_counts_nothing_passes_unconfirmed(heapstress, edited_copier):
    stressors = ["copy-races", "letting-go", "heap-resizing"]
    run = heapstress("stress", *stressors, "-a", edited_copier(), "--iterations", 1, "--seed", 1)
    assert all(case["verdict"] == "passed" and len(notes(case)) == 1 for case in run.cases.values())


def test_a_situation_that_is_counted_must_be_reached(heapstress):
    run = heapstress("stress", "card-races", "-XX:G1ConcRefinementThreads=0", "--iterations", 3, expect=1)
    assert run.case["verdict"] == "not-run" and "'concurrent-refinement'" in run.case["reason"]


def test_one_worker_cannot_confirm_a_race(heapstress):
    (note,) = notes(heapstress("stress", "copy-races", "-XX:ParallelGCThreads=1", "--iterations", 3).case)
    assert "only one of those threads" in note


def test_a_heap_without_a_limit_breaks_its_promise(heapstress, edited_copier):
    outside = "if (bytes > thread->heap->half_bytes) { object = calloc(1, bytes); object->shape = shape; return object; }"
    plugin = edited_copier("if (bytes <= fast->limit - fast->cursor) {", outside + "$&")
    run = heapstress("stress", "impossible-requests", "-a", plugin, "--iterations", 1, expect=2)
    assert run.kinds == {"broken-promise"}


@pytest.mark.parametrize(
    "fault, case",
    [
        ("exchange-not-atomic", ["slot-races", "-t", 4, "--iterations", 100]),
        ("copy-race", ["copy-races", "--iterations", 400]),
        ("refinement-cleans-after-scan", ["card-races", "--iterations", 200]),
        ("store-call-dirties-card-first", ["card-races", "--iterations", 200, "--calls-only"]),
    ],
)
def test_a_race_is_met_on_every_seed(heapstress, build, fault, case):
    if len(os.sched_getaffinity(0)) == 1:
        pytest.skip("one processor may not show a race")
    for seed in range(1, 4):
        heapstress("stress", *case, "-a", faulty(build, fault), "--until-proved", "--seed", seed, expect=2)


def test_a_vast_heap_is_used_far_out_and_costs_little(heapstress):
    case = heapstress("stress", "vast-heap", "--iterations", 5, "--seed", 1).case
    assert case["counts"]["heaps_used_past_32_gib"] == 1 and case["peak_resident_bytes"] < 512 << 20
