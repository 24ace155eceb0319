// Takes one number after another past the width that a collector might keep it in: referrers of one object,
// queued finalizers, roots, logged stores and shared strings past 2^16, pins of one object past 2^8, and
// allocated bytes past 2^32. Each iteration is one of these trials. `many-collections` does the same for the
// number of collections.

#include <algorithm>

#include "stressors/probes/canaries.hpp"

namespace heapstress::probes::large_counts {
namespace {

constexpr Reg kTable = r0, kObject = r1, kShared = r2, kOtherTable = r3;
constexpr uint32_t kPastSixteenBits = 1 << 16;
constexpr uint64_t kBytesForEach = 160;

class LargeCounts {
 public:
  LargeCounts(Mutator& mutator, Controller& controller)
      : mutator_(mutator),
        controller_(controller),
        random_(controller.random()),
        count_(std::clamp<uint64_t>(controller.live_share_bytes() / kBytesForEach, 1,
                                    controller.option("count"))) {
    trials_ = {&LargeCounts::share_one_object, &LargeCounts::fill_roots};
    if (controller.has(HS_TABLE_FINALIZER)) trials_.push_back(&LargeCounts::queue_finalizers);
    if (controller.has("concurrent")) trials_.push_back(&LargeCounts::move_during_marking);
    if (controller.has(HS_TABLE_PIN)) trials_.push_back(&LargeCounts::nest_pins);
    if (controller.has("string-dedup")) trials_.push_back(&LargeCounts::share_strings);
    trials_.push_back(&LargeCounts::allocate_much);
  }

  // A collector with fewer trials than kTrialCount rests for the remaining iterations, so that a run of so
  // many does each once.
  void run_trial() {
    constexpr uint64_t kTrialCount = 7;
    const uint64_t index = controller_.iteration() % kTrialCount;
    if (index >= trials_.size()) return;
    (this->*trials_[index])();
    for (const Reg reg : {kTable, kObject, kShared, kOtherTable}) mutator_.drop(reg);
    run_on_first_thread(controller_, [&] { mutator_.settle(); });
    controller_.add("trials_past_16_bits", count_ > kPastSixteenBits ? 1 : 0);
  }

 private:
  void fill_table(uint32_t slots_in_each) {
    mutator_.allocate(kTable, count_);
    for (uint32_t index = 0; index < count_; ++index) {
      mutator_.allocate(kObject, slots_in_each);
      mutator_.store(kTable, index, kObject);
    }
  }

  void collect_and_check() {
    collect_young(mutator_);
    overwrite_freed_canaries(mutator_, controller_, 64 * kKiB);
    mutator_.check();
  }

  // Then exactly 2^16 referrers go, which takes a count that wrapped back to zero.
  void share_one_object() {
    fill_table(1);
    promote(mutator_, kObject);
    allocate_canary(mutator_, kShared);
    for (const uint32_t holders : {count_, count_ - std::min(count_, kPastSixteenBits)}) {
      for (uint32_t index = 0; index < count_; ++index) {
        mutator_.load(kObject, kTable, index);
        if (holders == count_ || index >= holders)
          mutator_.store(kObject, 0, index < holders ? kShared : kNull);
      }
      mutator_.drop(kShared);
      collect_and_check();
    }
  }

  void fill_roots() {
    const uint32_t kind = random_.below(HS_ROOT_KIND_COUNT);
    for (uint32_t index = 0; index < count_; ++index) {
      mutator_.allocate(kObject, 0);
      mutator_.set_root(kind, index, kObject);
    }
    collect_and_check();
    if (!run_cycle(mutator_, controller_)) mutator_.collect(Collection::kFull);
    mutator_.check();
    for (uint32_t index = 0; index < count_; ++index) mutator_.set_root(kind, index, kNull);
  }

  void queue_finalizers() {
    fill_table(0);
    const bool has_hashes = controller_.has(HS_TABLE_HASH);
    for (uint32_t index = 0; index < count_; ++index) {
      mutator_.load(kObject, kTable, index);
      mutator_.add_finalizer(kObject);
      if (has_hashes) mutator_.identity_hash(kObject);
    }
    collect_and_check();
    for (uint32_t index = 0; index < count_; ++index) mutator_.store(kTable, index, kNull);
    mutator_.collect(Collection::kFull);
    collect_and_check();
  }

  // The new table is younger than the cycle, so only the barrier's log leads to the objects.
  void move_during_marking() {
    fill_table(1);
    promote(mutator_, kObject);
    const bool leads = controller_.thread_index() == 0;
    const CollectionCounts before = controller_.collections();
    if (leads) mutator_.cycle_phases().empty() ? mutator_.collect(Collection::kCycle) : mutator_.run_to(0);
    mutator_.allocate(kOtherTable, count_);
    for (uint32_t index = 0; index < count_; ++index) {
      mutator_.load(kObject, kTable, index);
      mutator_.store(kTable, index, kNull);
      mutator_.store(kOtherTable, index, kObject);
    }
    if (leads) await_cycle(mutator_, controller_, before);
    collect_young(mutator_);
    collect_and_check();
  }

  void nest_pins() {
    allocate_canary(mutator_, kObject);
    for (uint32_t number = 0; number < kReferenceCount; ++number) mutator_.pin(number, kObject);
    mutator_.drop(kObject);
    for (const uint32_t pins_left : {kReferenceCount, 1U, 0U}) {
      for (uint32_t number = pins_left; number < kReferenceCount; ++number) mutator_.pin(number, kNull);
      collect_and_check();
      mutator_.collect(Collection::kFull);
    }
  }

  // Contents that are multiples of 96 have the shortest values.
  void share_strings() {
    constexpr uint32_t kContentsStride = 96;
    mutator_.allocate(kTable, count_);
    for (uint32_t index = 0; index < count_; ++index) {
      mutator_.allocate_string(kObject, index % (kPastSixteenBits + 64) * kContentsStride);
      mutator_.store(kTable, index, kObject);
    }
    promote(mutator_, kObject);
    collect_and_check();
  }

  void allocate_much() {
    constexpr uint64_t kSteps = 64;
    const uint32_t words = std::min(1000U, large_array_slots(controller_) / 4);
    const uint64_t bytes = controller_.option("garbage") / controller_.thread_count();
    mutator_.allocate(kTable, kSteps);
    for (uint32_t step = 0; step < kSteps; ++step) {
      mutator_.churn(bytes / kSteps / object_bytes(0, words) + 1, words + 1);
      allocate_canary(mutator_, kObject);
      mutator_.store(kTable, step, kObject);
    }
    collect_and_check();
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const uint32_t count_;
  std::vector<void (LargeCounts::*)()> trials_;
};

void pass_narrow_widths(Mutator& mutator, Controller& controller) {
  LargeCounts probe(mutator, controller);
  while (controller.next_iteration()) probe.run_trial();
}

void prove(Proof& proof) {
  proof.require("collections");
  if (proof.count("trials_past_16_bits") == 0)
    proof.leave_unconfirmed("counts past 2^16 work", "the heap or the options allowed only smaller ones");
}

const Registration kLargeCounts({
    .name = "large-counts",
    .summary = "more than 2^16 referrers, finalizers, roots and logged stores, and more than 2^32 bytes",
    .options = {{"count", 66'000, "objects in a trial, if the heap has room", 1, 1 << 24},
                {"garbage", 4 * kGiB + 64 * kMiB, "bytes allocated in a row", 0, 64 * kGiB}},
    .threads = 1,
    .heap_bytes = 48 * kMiB,
    .flags =
        [](uint64_t heap_bytes, uint64_t) {
          return std::vector<std::string>{young_flag(heap_bytes, 8), "-XX:MaxTenuringThreshold=1",
                                          "-XX:+UseStringDeduplication",
                                          "-XX:StringDeduplicationAgeThreshold=1"};
        },
    .run = pass_narrow_widths,
    .prove = prove,
});

// One object outlives them all, and gets a young one before each.
void collect_often(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kCollectionsInIteration = 256;
  mutator.allocate(kTable, 2);
  allocate_canary(mutator, kObject);
  mutator.store(kTable, 1, kObject);
  while (controller.next_iteration()) {
    for (uint32_t count = 0; count < kCollectionsInIteration; ++count) {
      allocate_canary(mutator, kObject);
      mutator.store(kTable, 0, kObject);
      mutator.drop(kObject);
      collect_young(mutator);
      mutator.load(kObject, kTable, 0);
    }
  }
}

void prove_many_collections(Proof& proof) {
  proof.require("collections");
  proof.hope_for("collections", kPastSixteenBits + 1);
  if (proof.count("collections") <= kPastSixteenBits)
    proof.leave_unconfirmed("more than 2^16 collections work", "the time allowed only fewer");
}

const Registration kManyCollections({
    .name = "many-collections",
    .summary = "collects a nearly empty heap more than 2^16 times",
    .threads = 1,
    .heap_bytes = 8 * kMiB,
    .flags = [](uint64_t, uint64_t) { return std::vector<std::string>{"-XX:ParallelGCThreads=1"}; },
    .run = collect_often,
    .prove = prove_many_collections,
});

}  // namespace
}  // namespace heapstress::probes::large_counts
