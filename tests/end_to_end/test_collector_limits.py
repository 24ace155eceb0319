"""What a collector may not do with memory and time, and what it may not claim of its heap."""

import os
import re
import signal
import time

import pytest

COLLECTED = "++heap->collections;"
DESCRIBED = "info->max_young_bytes = heap.half_bytes;"
LEAK = "$& static void* volatile lost; lost = memset(malloc(1 << 20), 1, 1 << 20);"


@pytest.fixture
def play(heapstress, tmp_path):
    def play_steps(steps, plugin, *options, expect):
        (tmp_path / "steps").write_text(steps)
        return heapstress("stress", "--script", "steps", "-a", plugin, *options, expect=expect)

    return play_steps


@pytest.fixture
def measurable(is_sanitized):
    if is_sanitized:
        pytest.skip("a sanitizer's memory cannot be told from the collector's")


def test_a_collector_that_leaks_beside_its_heap_is_not_certified(heapstress, edited_copier, measurable):
    run = heapstress("certify", edited_copier(COLLECTED, LEAK), "-Xmx16m", "--seed", "1", expect=2)
    assert run.kinds - {"unconfirmed"} == {"footprint"}


def test_the_footprint_leaves_out_the_memory_of_the_harness(play, edited_copier, measurable):
    many_roots = "".join(f"t0 set-root jni-handles {1024 * bank} r0\n" for bank in range(12_000))
    run = play("t0 allocate r0 1 1\n" + many_roots + "t0 collect full\n", edited_copier(), "-Xmx4m", expect=0)
    assert run.case["peak_resident_bytes"] > 140 << 20


def test_a_heap_far_larger_than_asked_for_is_found_whatever_the_plugin_says(play, edited_copier, measurable):
    plugin = edited_copier("heap.active = malloc(heap.half_bytes);", "heap.active = memset(malloc(160 << 20), 1, 160 << 20);")
    assert play("t0 allocate r0 1 1\n", plugin, "-Xmx16m", expect=2).kinds == {"footprint"}


@pytest.mark.parametrize(
    "claim",
    [
        "max_heap_bytes *= 2",
        "max_live_bytes = 2 * info->max_heap_bytes",
        "region_bytes = 1ull << 40",
        "collections_to_reclaim = 1000",
    ],
)
def test_a_plugin_cannot_move_its_own_yardstick(play, edited_copier, claim):
    run = play("t0 allocate r0 1 1\n", edited_copier(DESCRIBED, f"$& info->{claim};"), expect=2)
    assert run.kinds == {"broken-promise"}
    assert claim.split()[0] in run.findings[0]["message"]


def test_an_object_larger_than_the_heap_is_found_by_a_script(play, edited_copier):
    plugin = edited_copier("config->max_heap_bytes / 16 * 8", "config->max_heap_bytes * 2")
    assert play("t0 try-allocate r0 0 600000\n", plugin, "-Xmx4m", expect=2).kinds == {"broken-promise"}


def test_a_plugin_that_promises_next_to_no_room_is_untested(heapstress, edited_copier):
    plugin = edited_copier(DESCRIBED, "$& info->max_live_bytes = 65536;")
    run = heapstress("stress", "graph-fuzz", "-a", plugin, "--iterations", "5", expect=1)
    assert run.case["verdict"] == "not-run"
    assert "max_live_bytes" in run.case["reason"]


def test_zero_leaves_a_limit_at_its_default(heapstress, edited_copier):
    plugin = edited_copier(DESCRIBED, "$& info->max_live_bytes = info->max_heap_bytes = info->collections_to_reclaim = 0;")
    heapstress("stress", "reclamation", "-a", plugin, "--iterations", "2")


# One thread holds most of the heap, and lets go while the other's allocation is failing.
LETS_GO_MEANWHILE = """/* @test
 * @run main/othervm -Xmx16m LetsGo -t 2 */
#include <heapstress/test.hpp>
using namespace heapstress;
HEAPSTRESS_TEST(mutator, controller) {
  constexpr uint32_t kWords = 5 << 17;
  if (controller.thread_index() == 0) mutator.allocate(r0, 0, kWords);
  controller.barrier();
  if (controller.thread_index() == 1) return mutator.allocate(r0, 0, kWords);
  while (controller.collections().full == 0) mutator.move(r1, kNull);
  mutator.drop(r0);
}
"""


def test_a_real_lack_of_memory_is_not_the_fault_of_the_collector(heapstress, edited_copier, tmp_path):
    (tmp_path / "LetsGo.cpp").write_text(LETS_GO_MEANWHILE)
    run = heapstress("run", "LetsGo.cpp", "-a", edited_copier(), expect=2)
    assert run.kinds == {"out-of-memory"}


@pytest.mark.parametrize("refuses", ["heap->collections > 3", "heap->collections > 3 && !atomic_fetch_add(&refusals, 1)"])
def test_a_false_exhaustion_is_found_with_several_threads(heapstress, edited_copier, refuses):
    plugin = edited_copier("  char* memory;\n", f"$& static atomic_int refusals; if ({refuses}) return NULL;\n")
    run = heapstress("stress", "graph-fuzz", "-a", plugin, "-t", "3", "--seed", "1", "--iterations", "5000", expect=2)
    assert run.kinds == {"false-exhaustion"}


@pytest.mark.parametrize("command", [["stress", "eden-fill", "-t", "3"], ["bench", "eden"]])
def test_endless_collecting_is_thrashing(heapstress, edited_copier, command):
    plugin = edited_copier("heap->host->world->resume();\n    break;", "heap->host->world->resume(); heap->used_bytes = heap->half_bytes;")
    run = heapstress(*command, "-a", plugin, expect=2, timeout=50)
    assert run.kinds == {"thrashing"}
    assert "waits for an allocation" in run.findings[0]["message"]


def test_forced_collections_and_a_suspension_are_no_thrashing(heapstress, tmp_path):
    options = ["-a", "semispace", "--collect-every", "1", "-t", "2", "--time", "4s", "--out", tmp_path / "out"]
    process = heapstress.start("stress", "graph-fuzz", *options)
    time.sleep(1)
    workers = descendants(process.pid)
    for signal_number in (signal.SIGSTOP, signal.SIGCONT):
        for pid in workers:
            os.kill(pid, signal_number)
        time.sleep(0.5)
    output = process.communicate()[0]
    assert process.returncode == 0, output


def descendants(pid):
    children = [int(child) for task in os.listdir(f"/proc/{pid}/task") for child in open(f"/proc/{pid}/task/{task}/children").read().split()]
    return children + [further for child in children for further in descendants(child)]


def test_a_result_has_the_flags_that_the_stressor_added(heapstress):
    run = heapstress("stress", "letting-go", "-a", "g1", "--iterations", "1", "-XX:ParallelGCThreads=1")
    assert {"-XX:MaxTenuringThreshold=2", "-XX:+ZapUnusedHeapArea", "-XX:ParallelGCThreads=1"} <= set(run.case["flags"])


def test_the_log_is_capped_and_its_latest_part_kept(play, edited_copier):
    chatter = "$& for (int i = 0; i < 100; ++i) { static char line[10000]; memset(line, 'x', sizeof line); "
    chatter += 'sprintf(line + 9990, "%8d\\n", (int)heap->collections); heap->host->write_log(line, 9999); }'
    run = play("t0 allocate r0 1 1\n" + "t0 collect full\nt0 check\n" * 100, edited_copier(COLLECTED, chatter), expect=0)
    files = run.case["files"]
    log = (run.out / files["earlier_gc_log"]).read_text() + (run.out / files["gc_log"]).read_text()
    assert len(log) < 36 << 20
    assert int(log[-9:]) == run.case["counts"]["full"]


def test_a_weak_reference_that_outlasts_its_object_is_found_by_a_script(heapstress, build):
    plugin = build / "lib/heapstress/faulty/big-object-stays-pinned.so"
    run = heapstress("stress", "letting-go", "-a", plugin, "--seed", "1", "--deterministic", "--iterations", "28", expect=2)
    assert run.kinds == {"not-reclaimed"}
    (replay,) = run.out.rglob("failure.replay")
    shrunk = heapstress("replay", replay, "--shrink", expect=2)
    (steps,) = shrunk.out.rglob("shrunk.test")
    assert 3 <= len(re.findall(r"^t0 ", steps.read_text(), re.MULTILINE)) <= 12
