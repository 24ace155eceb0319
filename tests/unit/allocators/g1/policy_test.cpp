#include "allocators/g1/policy/policy.hpp"

#include "tests/unit/allocators/g1/sample_settings.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::g1 {
namespace {

/// Pauses take 1 ms, and another for each region's worth of survivors.
PauseModel model_with_survival(double share) {
  const auto live_bytes = static_cast<size_t>(share * 10 * kRegionBytes);
  const auto copying_ns = static_cast<uint64_t>(share * 10e6);
  const PauseWork work{
      .eden_bytes = 10 * kRegionBytes, .live_eden_bytes = live_bytes, .copied_bytes = live_bytes};
  PauseModel model;
  model.learn_survival(work);
  model.learn_costs(work, {.total_ns = 1'000'000 + copying_ns, .copying_ns = copying_ns});
  return model;
}

/// Region N has (N + 1) 32nds live.
std::vector<Candidate> ever_fuller_regions(uint32_t count) {
  std::vector<Candidate> regions;
  for (uint32_t region = 0; region < count; ++region)
    regions.push_back({region, (region + 1) * kRegionBytes / 32});
  return regions;
}

PauseType run_pause(Policy& policy, uint32_t old_regions) {
  const PauseType type = policy.next_pause_type();
  if (type == PauseType::kMixed) policy.take_old_regions(0, 0, 100 - old_regions);
  policy.after_pause({.type = type}, {.capacity_regions = 100, .old_regions = old_regions});
  return type;
}

}  // namespace

TEST_CASE("a predictor follows a steady series, and errs high on a noisy one") {
  Predictor steady(1000), noisy(1000);
  CHECK(steady.predict() == 1000);
  for (int sample = 0; sample < 50; ++sample) {
    steady.add(10);
    noisy.add(sample % 2 == 0 ? 15 : 5);
  }
  CHECK(steady.predict() == Approx(10));
  CHECK(noisy.predict() == Approx(14).margin(1));
}

TEST_CASE("eden is the largest that meets the pause goal, fits the heap and keeps its bounds") {
  Settings settings = sample_settings();
  const auto eden = [&](double survival, uint32_t old_regions, const NextPause& next = {}) {
    return plan_young(settings, model_with_survival(survival), {100, old_regions}, next).eden_regions;
  };
  CHECK(eden(0, 0) == 60);
  CHECK(eden(0.5, 45) == 30);  // with 15 for its survivors and 10 in reserve
  CHECK(eden(0.5, 95) == 5);

  settings.pause_goal_ms = 10;
  CHECK(eden(0.4, 0) == 22);
  CHECK(eden(0.4, 0, {.old_work_ns = 4e6}) == 12);
  CHECK(eden(0.4, 0, {.least_eden_bytes = 40 * kRegionBytes}) == 40);

  settings.min_young_regions = settings.max_young_regions = 33;
  CHECK(eden(0, 0) == 33);
  CHECK(eden(1, 0) == 33);
}

TEST_CASE("objects are promoted from the age at which survivors overfill their target") {
  const Settings settings = sample_settings();
  CHECK(tenuring_threshold(settings, {0, kRegionBytes, kRegionBytes}, 4, 0.5) == 15);
  CHECK(tenuring_threshold(settings, {0, kRegionBytes, kRegionBytes, 8}, 4, 0.5) == 3);
  CHECK(tenuring_threshold(settings, {0, 3 * kRegionBytes}, 4, 0.5) == 1);
}

TEST_CASE("survivors that do not die are promoted at once, unless they are few") {
  const Settings settings = sample_settings();
  CHECK(tenuring_threshold(settings, {0, kRegionBytes, kRegionBytes}, 4, 0.95) == 1);
  CHECK(tenuring_threshold(settings, {0, 1000, 1000}, 4, 0.95) == 15);
}

TEST_CASE("the heap grows when it is crowded or pauses take too much of the time") {
  const Settings settings = sample_settings();
  CHECK(desired_capacity(settings, {20, 5}, 0.01) == 20);
  CHECK(desired_capacity(settings, {20, 18}, 0.01) == 30);
  CHECK(desired_capacity(settings, {20, 5}, 0.2) == 30);
  CHECK(desired_capacity(settings, {90, 80}, 0.2) == 100);
}

TEST_CASE("regions that are nearly full, or within the allowed waste, are not candidates") {
  Settings settings = sample_settings();
  settings.heap_waste_percent = 0;
  CHECK(worth_evacuating(settings, ever_fuller_regions(32)).back().region == 26);
  settings.heap_waste_percent = 1;  // 32 32nds of a region, which cover 5 + 6 + 7 + 8
  CHECK(worth_evacuating(settings, ever_fuller_regions(32)).back().region == 22);
}

TEST_CASE("a mixed pause takes the best regions that its time and space allow") {
  const PauseModel model = model_with_survival(0.5);
  CandidateQueue queue(sample_settings(), model, ever_fuller_regions(16));
  using Regions = std::vector<uint32_t>;
  SECTION("at least an eighth") { CHECK(queue.take(model, 0, 1e9) == Regions{0, 1}); }
  SECTION("more while there is time") { CHECK(queue.take(model, 11e6 / 32, 1e9) == Regions{0, 1, 2, 3}); }
  SECTION("at most a tenth of the heap") { CHECK(queue.take(model, 1e9, 1e9).size() == 10); }
  SECTION("one even without room") { CHECK(queue.take(model, 1e9, 0) == Regions{0}); }
}

TEST_CASE("a region with a large remembered set waits for cheaper ones") {
  const PauseModel model = model_with_survival(0.5);
  CandidateQueue queue(sample_settings(), model, {{0, 1000, 50'000}, {1, kRegionBytes / 2, 0}});
  CHECK(queue.take(model, 1e9, 1e9) == std::vector<uint32_t>{1, 0});
}

TEST_CASE("pauses go through a cycle and its mixed collections") {
  const Settings settings = sample_settings();
  Policy policy(settings, 0);
  CHECK(run_pause(policy, 45) == PauseType::kNormal);
  CHECK_FALSE(policy.needs_marking(45));
  CHECK(policy.needs_marking(46));
  policy.request_marking(46);
  CHECK(run_pause(policy, 47) == PauseType::kConcurrentStart);
  CHECK(run_pause(policy, 48) == PauseType::kNormal);
  policy.after_cleanup(ever_fuller_regions(16), 48);
  CHECK_FALSE(policy.needs_marking(48));
  CHECK(run_pause(policy, 49) == PauseType::kPrepareMixed);
  CHECK(run_pause(policy, 41) == PauseType::kMixed);
  SECTION("to their end") { CHECK(run_pause(policy, 38) == PauseType::kMixed); }
  SECTION("or until a full collection") { policy.after_full_collection({100, 30}, 0); }
  CHECK(run_pause(policy, 38) == PauseType::kNormal);
}

TEST_CASE("marking starts earlier the more the old generation grows during a cycle") {
  Settings settings = sample_settings();
  MarkingTrigger slow(settings), fast(settings);
  for (int cycle = 0; cycle < 3; ++cycle) {
    CHECK(fast.threshold_regions() == 45);
    slow.learn_growth(2);
    fast.learn_growth(30);
  }
  CHECK(slow.threshold_regions() == Approx(63));
  CHECK(fast.threshold_regions() == Approx(35));
  settings.adaptive_marking_start = false;
  CHECK(fast.threshold_regions() == 45);
}

}  // namespace heapstress::g1
