"""The execution controller, and the stressors on our own collectors. tests/soak runs many more seeds."""

import pytest

CORE = ["remembered-set", "eden-fill", "metaspace", "graph-fuzz"]
MODES = [
    ["--calls-only"],
    ["--check-every-collection"],
    ["--collect-every", 500],
    ["--delay-one-in", 300],
    ["--fail-copy-every", 20],
    ["--mark-stack-entries", 16],
]


def test_the_core_stressors_pass_on_g1_and_show_their_work(heapstress):
    run = heapstress("stress", *CORE, "--seed", 1)
    for case in run.cases.values():
        assert case["verdict"] == "passed"
        assert case["counts"]["checkpoints"] > 0 and case["counts"]["young"] > 0
        assert all((run.out / case["files"][name]).exists() for name in ("gc_log", "jfr"))
    counts = run.cases["remembered-set"]["counts"]
    assert counts["mixed"] > 0 and counts["marking_cycles"] > 0
    assert run.cases["metaspace"]["counts"]["loaders_unloaded"] > 0


def test_what_a_collector_lacks_is_skipped_by_name(heapstress):
    run = heapstress("stress", "metaspace", "-a", "semispace", expect=1)
    assert run.case["verdict"] == "skipped"
    assert "'metaspace'" in run.case["reason"]


@pytest.mark.parametrize("threads", [1, 16])
def test_n_iterations_means_n_on_each_thread(heapstress, threads):
    run = heapstress("stress", "graph-fuzz", "-t", threads, "--iterations", 25, "--seed", 2)
    assert run.case["counts"]["iterations"] == 25 * threads


def test_a_run_too_short_for_its_stress_is_untested(heapstress):
    run = heapstress("stress", "eden-fill", "--iterations", 1, "-Xmx1g", "-Xmn512m", "-t", 1, expect=1)
    assert run.case["verdict"] == "not-run" and "The stress did not happen" in run.case["reason"]
    assert [(finding["kind"], finding["grade"]) for finding in run.findings] == [("no-stress", "note")]


@pytest.mark.parametrize("allocator", ["g1", "parallel", "semispace"])
def test_a_deterministic_run_follows_from_its_seed(heapstress, allocator):
    def work(seed):
        options = ["-a", allocator, "--deterministic", "--swarm", "-t", 3, "--iterations", 60, "--seed", seed]
        counts = heapstress("stress", "graph-fuzz", *options).case["counts"]
        return {name: count for name, count in counts.items() if not name.endswith(("_ns", "_max_bytes"))}

    first = work(5)
    assert work(5) == first
    assert work(6)["operations"] != first["operations"]


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode[0])
def test_g1_passes_in_each_mode(heapstress, mode):
    counts = heapstress("stress", "graph-fuzz", "-t", 4, "--iterations", 60, "--seed", 3, *mode).case["counts"]
    if mode[0] == "--collect-every":
        assert counts["forced_collections"] > 0
    if mode[0] == "--fail-copy-every":
        assert counts["situation.failed-copy"] > 0


def test_a_mode_that_a_collector_cannot_force_is_skipped(heapstress):
    run = heapstress("stress", "graph-fuzz", "-a", "semispace", "--fail-copy-every", 20, expect=1)
    assert "'force'" in run.case["reason"]


WAITS_IN_A_BLOCKING_REGION = """
/* @test
 * @run main/othervm -Xmn2m Wait -t 2 */
#include <heapstress/test.hpp>
#include <latch>
std::latch done(1);
HEAPSTRESS_TEST(mutator, controller) {
  if (controller.thread_index() == 1) return mutator.blocking([] { done.wait(); });
  while (controller.checkpoints() < 3) mutator.allocate(heapstress::r0, 0, 1024);
  done.count_down();
}
"""


def test_a_blocked_thread_holds_up_no_checkpoint(heapstress, tmp_path):
    (tmp_path / "Wait.cpp").write_text(WAITS_IN_A_BLOCKING_REGION)
    run = heapstress("run", "Wait.cpp", env={"XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert run.case["counts"]["checkpoints"] >= 3
