#include "allocators/parallel/policy.hpp"

#include "harness/base/random.hpp"
#include "tests/unit/allocators/kit/fakes.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::parallel {
namespace {

using kit::kMiB;
constexpr uint64_t kMilliNs = 1'000'000;

Settings settings_for(uint64_t heap_bytes, std::initializer_list<kit::Flag> flags = {}) {
  return Settings::from(kit::FakeFlags({Settings::options()}, flags).options(),
                        {.mutator_threads = 1, .max_heap_bytes = heap_bytes});
}

// One scavenge every 100 ms.
struct Simulation {
  void scavenge(int count, uint64_t pause_ms, size_t promoted_bytes = 0) {
    for (; count > 0; --count) {
      now_ns += 100 * kMilliNs;
      policy.record_scavenge({now_ns - pause_ms * kMilliNs, now_ns, 0, promoted_bytes});
    }
  }
  size_t young_bytes() const {
    const YoungSizes sizes = policy.young_sizes(settings.max_young_bytes);
    return sizes.eden_bytes + 2 * sizes.survivor_bytes;
  }

  Settings settings;
  Policy policy{settings, 0};
  uint64_t now_ns = 0;
};

TEST_CASE("the young generation is a third of the heap, unless flags that fit say otherwise") {
  CHECK(settings_for(96 * kMiB).max_young_bytes == 32 * kMiB);
  CHECK(settings_for(96 * kMiB, {{"NewRatio", 5}}).max_young_bytes == 16 * kMiB);
  CHECK(settings_for(96 * kMiB, {{"NewSize", 64 * kMiB}}).max_young_bytes == 64 * kMiB);
  CHECK_THROWS_WITH(settings_for(32 * kMiB, {{"MaxNewSize", 32 * kMiB}}),
                    ContainsSubstring("smaller than the heap (-Xmx, 32m)"));
  CHECK_THROWS_WITH(settings_for(32 * kMiB, {{"NewSize", 8 * kMiB}, {"MaxNewSize", 4 * kMiB}}),
                    "-XX:NewSize=8m exceeds -XX:MaxNewSize=4m");
}

TEST_CASE("eden grows for throughput, and shrinks to meet a pause goal") {
  Simulation run{settings_for(96 * kMiB, {{"InitialHeapSize", 6 * kMiB}, {"MaxGCPauseMillis", 20}})};
  CHECK(run.young_bytes() == 2 * kMiB);
  run.scavenge(20, 5);
  CHECK(run.young_bytes() == 32 * kMiB);
  run.scavenge(20, 40);
  CHECK(run.young_bytes() < 8 * kMiB);
}

TEST_CASE("without the adaptive policy, sizes and the tenuring threshold stay") {
  Simulation run{
      settings_for(96 * kMiB, {{"InitialHeapSize", 6 * kMiB}, {"UseAdaptiveSizePolicy", kit::kDisabled}})};
  run.scavenge(20, 5);
  CHECK(run.young_bytes() == 2 * kMiB);
  CHECK(run.policy.tenuring_threshold() == 15);
}

TEST_CASE("a full collection is due when the usual promotion would not fit") {
  Simulation run{settings_for(96 * kMiB)};
  run.scavenge(10, 1, 8 * kMiB);
  CHECK_FALSE(run.policy.needs_full_collection(55 * kMiB, 32 * kMiB));
  CHECK(run.policy.needs_full_collection(57 * kMiB, 32 * kMiB));
  CHECK_FALSE(run.policy.needs_full_collection(57 * kMiB, 4 * kMiB));
}

TEST_CASE("whatever happens, the spaces are aligned, hold what is alive and fit the heap") {
  Random random(GENERATE(range(1, 20)));
  const uint32_t heap_bytes = random.between(2, 200) * kMiB;
  const char* young_flag = random.one_in(2) ? "NewSize" : "MaxNewSize";
  Simulation run{settings_for(heap_bytes, {{young_flag, random.between(kMinYoungBytes, heap_bytes - kMiB)}})};
  for (int step = 0; step < 100; ++step) {
    const size_t live_bytes = random.between(0, heap_bytes);
    run.policy.record_full_collection(run.now_ns, run.now_ns, live_bytes);
    run.now_ns += 100 * kMilliNs;
    run.policy.record_scavenge({run.now_ns - random.skewed(kMilliNs), run.now_ns, random.skewed(heap_bytes),
                                random.skewed(heap_bytes), random.below(2)});

    const size_t old_bytes = run.policy.old_limit_bytes();
    const auto [eden_bytes, survivor_bytes] = run.policy.young_sizes(heap_bytes - old_bytes);
    REQUIRE(old_bytes >= live_bytes);
    REQUIRE(old_bytes + eden_bytes + 2 * survivor_bytes <= heap_bytes);
    REQUIRE((old_bytes | eden_bytes | survivor_bytes) % kSpaceAlignment == 0);
    if (live_bytes <= heap_bytes / 2) REQUIRE(eden_bytes > 0);
  }
}

}  // namespace
}  // namespace heapstress::parallel
