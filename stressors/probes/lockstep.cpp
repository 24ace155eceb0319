// Gives a race in any of a collector's tables a partner. The threads meet at a barrier, and then all make a
// short burst of the same kind of request, or half of them one kind and half another. So wherever one thread
// is delayed, the others are about to enter the same code.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "harness/model/case_spec.hpp"
#include "stressors/support.hpp"

namespace heapstress::probes::lockstep {
namespace {

constexpr Reg kTable = r0, kShared = r1, kNeighbours = r2, kFresh = r3, kOther = r4, kLarge = r5;
constexpr uint32_t kEntries = 32, kSlotsInACard = 64, kSharedSlots = 2;

class Requests {
 public:
  using Request = void (Requests::*)(uint32_t entry);

  Requests(Mutator& mutator, Controller& controller)
      : mutator_(mutator), controller_(controller), random_(controller.random()) {}

  std::vector<Request> offered() const {
    std::vector<Request> requests = {
        &Requests::allocate_buffers, &Requests::allocate_large, &Requests::store,
        &Requests::move_entries,     &Requests::collect,        &Requests::collect_in_turn};
    const auto add = [&](const char* capability, Request request) {
      if (controller_.has(capability)) requests.push_back(request);
    };
    add(HS_TABLE_WEAK, &Requests::use_weak_reference);
    add(HS_TABLE_EPHEMERON, &Requests::use_ephemeron);
    add(HS_TABLE_FINALIZER, &Requests::add_finalizer);
    add(HS_TABLE_PIN, &Requests::pin);
    add(HS_TABLE_HASH, &Requests::hash);
    add(HS_TABLE_ATOMIC, &Requests::exchange);
    add(HS_TABLE_METASPACE, &Requests::define_class);
    add(HS_TABLE_CODE_CACHE, &Requests::replace_blob);
    add("string-dedup", &Requests::allocate_string);
    return requests;
  }

  void keep_fresh_object(uint32_t entry, uint32_t payload_words = 1) {
    mutator_.allocate(kFresh, 1, payload_words);
    mutator_.store(kTable, entry * kSlotsInACard, kFresh);
  }

 private:
  // All threads get the same object, unless its owner has just replaced it.
  void load_common_object(Reg to, uint32_t entry) {
    mutator_.acquire(kNeighbours, 1 % controller_.thread_count());
    mutator_.load(to, kNeighbours, entry * kSlotsInACard);
  }

  void allocate_buffers(uint32_t entry) {
    const uint64_t most_words = std::min<uint64_t>(controller_.live_share_bytes() / 4 / kEntries / 8, 1024);
    mutator_.churn(16, random_.below(most_words + 1));
    keep_fresh_object(entry, random_.skewed(most_words));
  }

  void allocate_large(uint32_t entry) {
    if (random_.one_in(2)) allocate_buffers(entry);
    const uint64_t large_bytes = controller_.heap().large_object_bytes;
    const uint64_t most_bytes = controller_.live_share_bytes() / 8;
    mutator_.allocate(kLarge, 1, std::min(large_bytes != 0 ? large_bytes : 32 * kKiB, most_bytes) / 8);
  }

  void store(uint32_t entry) {
    keep_fresh_object(entry);
    load_common_object(kOther, entry);
    for (uint32_t count = 0; count < 3; ++count) keep_fresh_object(random_.below(kEntries));
  }

  // Only the barriers tell a running cycle about these.
  void move_entries(uint32_t entry) {
    const uint32_t other = random_.below(kEntries);
    mutator_.load(kFresh, kTable, entry * kSlotsInACard);
    mutator_.load(kOther, kTable, other * kSlotsInACard);
    mutator_.store(kTable, entry * kSlotsInACard, kOther);
    mutator_.store(kTable, other * kSlotsInACard, kFresh);
  }

  void collect(uint32_t /*entry*/) {
    if (random_.one_in(8)) mutator_.collect(random_.one_in(2) ? Collection::kYoung : Collection::kCycle);
    mutator_.stats();
  }

  // Each thread asks again just as its own pause is over, while the next one's begins.
  void collect_in_turn(uint32_t entry) {
    if (entry % 8 < 2) collect_young(mutator_);
  }

  void use_weak_reference(uint32_t entry) {
    mutator_.get_weak(kOther, entry);
    keep_fresh_object(entry);
    mutator_.set_weak(entry, kFresh);
  }

  void use_ephemeron(uint32_t entry) {
    mutator_.get_ephemeron(kOther, entry);
    keep_fresh_object(entry);
    mutator_.allocate(kOther, 0);
    mutator_.set_ephemeron(entry, kFresh, kOther);
  }

  void add_finalizer(uint32_t entry) {
    keep_fresh_object(entry);
    mutator_.add_finalizer(kFresh);
    if (random_.one_in(2)) mutator_.drop_finalized();
    if (random_.one_in(32)) mutator_.run_finalizers(kOther, 2);
  }

  // Few pins, since each may hold a whole region.
  void pin(uint32_t entry) {
    mutator_.get_pinned(kOther, 0);
    load_common_object(kOther, entry);
    mutator_.pin(0, kOther);
    if (!random_.one_in(4)) mutator_.pin(0, kNull);
  }

  void hash(uint32_t entry) {
    load_common_object(kOther, entry);
    mutator_.identity_hash(kOther);
  }

  void exchange(uint32_t entry) {
    mutator_.load(kOther, kShared, entry % kSharedSlots);
    mutator_.allocate(kFresh, 0);
    if (random_.one_in(2)) return mutator_.exchange(kShared, entry % kSharedSlots, kFresh);
    mutator_.compare_exchange(kShared, entry % kSharedSlots, kOther, kFresh);
  }

  void define_class(uint32_t entry) {
    keep_fresh_object(entry);
    for (uint32_t count = 0; count < 2; ++count)
      mutator_.define_class(kFresh, 64 + random_.skewed(16 * kKiB));
    mutator_.metaspace_stats();
  }

  void replace_blob(uint32_t entry) {
    const std::vector<hs_code_heap> heaps = mutator_.code_heaps();
    if (std::exchange(has_blob_[entry], false)) {
      mutator_.get_blob_root(kOther, entry, 0);
      mutator_.free_blob(entry);
    }
    if (heaps.empty() || !mutator_.allocate_blob(entry, heaps.front().blob_type, 64 + random_.skewed(2048)))
      return;
    has_blob_[entry] = true;
    mutator_.allocate(kFresh, 0);
    mutator_.set_blob_root(entry, 0, kFresh);
  }

  void allocate_string(uint32_t entry) {
    mutator_.allocate_string(kFresh, entry);
    mutator_.store(kTable, entry * kSlotsInACard + 1, kFresh);
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  std::array<bool, kEntries> has_blob_{};
};

void run_in_lockstep(Mutator& mutator, Controller& controller) {
  constexpr uint32_t kRoundsInIteration = 8;
  Requests requests(mutator, controller);
  mutator.allocate(kTable, kEntries * kSlotsInACard);
  for (uint32_t entry = 0; entry < kEntries; ++entry) requests.keep_fresh_object(entry);
  if (controller.thread_index() == 0) mutator.allocate_contended(kShared, kSharedSlots);
  mutator.publish(controller.thread_index() == 0 && controller.thread_count() > 1 ? kShared : kTable);
  controller.barrier();
  if (controller.thread_count() > 1) mutator.acquire(kShared, 0);

  const std::vector<Requests::Request> offered = requests.offered();
  Random common(derive_seed(controller.seed(), 2 * kMaxThreads + 14));
  while (controller.next_iteration()) {
    for (uint32_t round = 0; round < kRoundsInIteration; ++round) {
      const uint32_t kind = common.below(offered.size());
      const uint32_t other_kind = common.one_in(3) ? common.below(offered.size()) : kind;
      const Requests::Request request = offered[controller.thread_index() % 2 == 0 ? kind : other_kind];
      const uint32_t first_entry = common.below(kEntries);
      const uint32_t length = 1 + common.skewed(7);
      controller.barrier();
      for (uint32_t step = 0; step < length; ++step) (requests.*request)((first_entry + step) % kEntries);
    }
    if (controller.thread_index() == 0 && controller.iteration() % 4 == 0) collect_young(mutator);
    controller.add("bursts", kRoundsInIteration);
  }
}

std::vector<std::string> flags(uint64_t heap_bytes, uint64_t seed) {
  Random random(derive_seed(seed, 2 * kMaxThreads + 15));
  std::vector<std::string> flags = {"-XX:G1HeapRegionSize=64k",
                                    fmt::format("-XX:MaxTenuringThreshold={}", random.below(4)),
                                    fmt::format("-XX:G1UpdateBufferSize={}", random.between(1, 4)),
                                    fmt::format("-XX:G1SATBBufferSize={}", random.between(1, 4)),
                                    "-XX:G1ConcRefinementGreenZone=0",
                                    "-XX:G1ConcRefinementThreads=2",
                                    "-XX:+UseStringDeduplication"};
  // With a tiny eden and one cycle after another, the pauses of allocations race with those of cycles.
  if (random.one_in(2)) {
    flags.insert(flags.end(), {"-XX:G1NewSizePercent=0", "-XX:G1MaxNewSizePercent=1",
                               "-XX:InitiatingHeapOccupancyPercent=0", "-XX:-G1UseAdaptiveIHOP"});
  } else {
    flags.push_back(young_flag(heap_bytes, 16));
  }
  return flags;
}

const Registration kRegistration({
    .name = "lockstep",
    .summary = "all threads make the same kind of request at the same moment, for every kind in turn",
    .threads = 3,
    .heap_bytes = 32 * kMiB,
    .flags = flags,
    .run = run_in_lockstep,
    .prove =
        [](Proof& proof) {
          proof.require("bursts");
          proof.require("collections");
        },
});

}  // namespace
}  // namespace heapstress::probes::lockstep
