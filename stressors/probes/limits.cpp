// Takes a limited resource beside the heap until the collector refuses, lets it all go, and takes it again.
// The books of such a limit are kept on rare paths, and an error in them shows only as a refusal much later.

#include <fmt/format.h>

#include <algorithm>

#include "harness/plugin/heap_flags.hpp"
#include "stressors/probes/canaries.hpp"
#include "stressors/probes/event_log.hpp"

namespace heapstress::probes::limits {
namespace {

constexpr Reg kLoaders = r0, kLoader = r1, kLastingLoader = r2, kPinned = r3;

// ---- The metaspace ----

class MetaspaceFiller {
 public:
  MetaspaceFiller(Mutator& mutator, Controller& controller, uint64_t limit_bytes)
      : mutator_(mutator), controller_(controller), random_(controller.random()), limit_bytes_(limit_bytes) {
    mutator.allocate(kLastingLoader, 0);
  }

  // The last round's loaders are dead, but nothing has collected them: a refusal must not count them.
  void run_round() {
    const uint32_t phases = mutator_.cycle_phases().size();
    const bool holds_cycle = phases > 0 && random_.one_in(3);
    if (holds_cycle) mutator_.run_to(random_.below(phases));
    // It keeps parts of the memory that the others give back.
    if (lasting_bytes_ < limit_bytes_ / 64 && mutator_.define_class(kLastingLoader, kKiB))
      lasting_bytes_ += kKiB;
    EventLog log(controller_);
    const uint64_t threshold_bytes = mutator_.metaspace_stats().threshold_bytes;
    const uint64_t live_bytes = fill();
    const bool has_moved_threshold = mutator_.metaspace_stats().threshold_bytes != threshold_bytes;
    log.finish();
    log.demand({"jdk.MetaspaceAllocationFailure", "jdk.MetaspaceOOM"},
               "a request that the metaspace refused");
    if (has_moved_threshold) log.demand({"jdk.MetaspaceGCThreshold"}, "a threshold that has moved");
    if (holds_cycle) mutator_.finish_cycle();
    if (live_bytes < limit_bytes_ / 4) {
      controller_.fail("false-exhaustion", fmt::format("A metaspace of {} was full with {} of live metadata.",
                                                       format_bytes(limit_bytes_), format_bytes(live_bytes)));
    }
    check_statistics(live_bytes);
    mutator_.check();
    mutator_.drop(kLoaders);
    mutator_.drop(kLoader);
    if (random_.one_in(3)) check_release();
    controller_.add("metaspace_exhaustions");
  }

 private:
  uint64_t fill() {
    const uint32_t loaders = random_.between(1, 32);
    const uint64_t largest_bytes = limit_bytes_ >> random_.between(6, 11);
    mutator_.allocate(kLoaders, loaders);
    for (uint32_t index = 0; index < loaders; ++index) {
      mutator_.allocate(kLoader, 0);
      mutator_.store(kLoaders, index, kLoader);
    }
    for (uint64_t live_bytes = lasting_bytes_;;) {
      const uint32_t bytes = random_.between(largest_bytes / 4, largest_bytes);
      mutator_.load(kLoader, kLoaders, random_.below(loaders));
      if (!mutator_.define_class(kLoader, bytes)) return live_bytes;
      live_bytes += bytes;
      if (live_bytes > limit_bytes_ + limit_bytes_ / 8) {
        controller_.fail("broken-promise", fmt::format("A metaspace of {} has handed out {}.",
                                                       format_bytes(limit_bytes_), format_bytes(live_bytes)));
      }
    }
  }

  // Zero stands for a number that the plugin does not know.
  void check_statistics(uint64_t live_bytes) {
    const hs_metaspace_stats stats = mutator_.metaspace_stats();
    const uint64_t used_bytes = stats.used_bytes != 0 ? stats.used_bytes : live_bytes;
    const uint64_t committed_bytes = stats.committed_bytes != 0 ? stats.committed_bytes : used_bytes;
    if (live_bytes <= used_bytes && used_bytes <= committed_bytes && committed_bytes <= 2 * limit_bytes_)
      return;
    controller_.fail(
        "wrong-statistics",
        fmt::format("A metaspace of {} bytes with {} of live metadata reports {} used and {} committed.",
                    limit_bytes_, live_bytes, stats.used_bytes, stats.committed_bytes));
  }

  void check_release() {
    mutator_.settle();
    check_statistics(lasting_bytes_);
    const uint64_t used_bytes = mutator_.metaspace_stats().used_bytes;
    if (used_bytes <= lasting_bytes_ + limit_bytes_ / 4) return;
    controller_.fail(
        "wrong-statistics",
        fmt::format("With its dead loaders unloaded, the metaspace reports {} used for {} of metadata.",
                    format_bytes(used_bytes), format_bytes(lasting_bytes_)));
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const uint64_t limit_bytes_;
  uint64_t lasting_bytes_ = 0;
};

void fill_metaspace(Mutator& mutator, Controller& controller) {
  const std::optional<std::string> limit = value_of_option(controller.flags(), "MaxMetaspaceSize");
  if (!limit) controller.skip("the collector has no -XX:MaxMetaspaceSize");
  if (controller.has(HS_TABLE_HANDLES)) controller.skip("a virtual machine needs the metaspace for itself");
  if (controller.has("conservative")) controller.skip("a conservative collector may keep any loader");
  const uint64_t limit_bytes = parse_size_bytes(*limit, "MaxMetaspaceSize");
  if (limit_bytes < 2 * kMiB || limit_bytes > kGiB)
    controller.leave_untested("-XX:MaxMetaspaceSize must be from 2m to 1g for the metaspace to be filled");
  if (controller.thread_index() != 0) return;
  MetaspaceFiller filler(mutator, controller, limit_bytes);
  while (controller.next_iteration()) filler.run_round();
}

// ---- Pins ----

// Spreads pins over a third of the heap, some nested and some on large objects. Returns how many were
// granted.
uint32_t pin_widely(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kPlaces = 48, kGarbageWords = 1000;
  Random& random = controller.random();
  const uint64_t gap_bytes = std::min(controller.heap().max_heap_bytes, 64 * kMiB) / 3 / kPlaces;
  const uint32_t large_place = random.below(kPlaces);
  uint32_t granted = 0;
  for (uint32_t place = 0; place < kPlaces; ++place) {
    mutator.allocate(kPinned, 0, place == large_place ? large_array_slots(controller) : 2);
    for (uint32_t depth = random.between(1, 2); depth > 0; --depth) {
      granted += mutator.pin(2 * place + depth - 1, kPinned) && place != large_place;
    }
    mutator.churn(gap_bytes / object_bytes(0, kGarbageWords), kGarbageWords);
  }
  mutator.drop(kPinned);
  mutator.collect(random.one_in(2) ? Collection::kYoung : Collection::kFull);
  for (uint32_t number = 0; number < 2 * kPlaces; ++number) mutator.pin(number, kNull);
  mutator.collect(Collection::kFull);
  return granted;
}

// With no other pin held, so that each is granted if any would be.
void pin_one_at_a_time(Mutator& mutator, Controller& controller) {
  for (uint32_t count = 0; count < 16; ++count) {
    if (count % 4 == 0) mutator.allocate(kPinned, 0, count % 8 == 0 ? large_array_slots(controller) : 2);
    for (uint32_t depth = 0; depth <= count % 2; ++depth) mutator.pin(depth, kPinned);
    for (uint32_t depth = 0; depth <= count % 2; ++depth) mutator.pin(depth, kNull);
  }
}

// Any one pin may be refused. All of them, round after round with none held, means that old ones still count.
void take_and_release_pins(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kMostBarrenRounds = 3;
  if (controller.thread_index() != 0) return;
  bool has_granted_any = false;
  for (uint32_t barren_rounds = 0; controller.next_iteration();) {
    const uint32_t granted = pin_widely(mutator, controller);
    has_granted_any |= granted > 0;
    barren_rounds = granted == 0 ? barren_rounds + 1 : 0;
    if (has_granted_any && barren_rounds == kMostBarrenRounds)
      controller.fail("broken-pin",
                      "No object is pinned, yet every pin is refused, of a kind that was granted before.");
    controller.add("pins_granted", granted);
    pin_one_at_a_time(mutator, controller);
  }
}

const Registration kMetaspaceLimit({
    .name = "metaspace-limit",
    .summary =
        "fills the metaspace to its limit again and again, and compares its statistics with what is alive",
    .needs = {HS_TABLE_METASPACE},
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .flags =
        [](uint64_t, uint64_t seed) {
          return std::vector<std::string>{
              seed % 2 == 1 ? "-XX:MaxMetaspaceSize=12m" : "-XX:MaxMetaspaceSize=4m", "-XX:MetaspaceSize=1m"};
        },
    .run = fill_metaspace,
    .prove = [](Proof& proof) { proof.require("metaspace_exhaustions", 2); },
});

const Registration kPinLimit({
    .name = "pin-limit",
    .summary = "pins objects all over the heap and releases them, again and again",
    .needs = {HS_TABLE_PIN},
    .threads = 1,
    .heap_bytes = 16 * kMiB,
    .run = take_and_release_pins,
    .prove =
        [](Proof& proof) {
          if (proof.count("pins_granted") == 0)
            proof.leave_unconfirmed("pins on small objects", "none was granted");
        },
});

}  // namespace
}  // namespace heapstress::probes::limits
