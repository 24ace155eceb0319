#pragma once

#include <vector>

#include "allocators/kit/report/records.hpp"
#include "allocators/kit/runtime/string_dedup.hpp"
#include "allocators/kit/tracing/gc_word.hpp"
#include "allocators/kit/tracing/work_queues.hpp"
#include "allocators/parallel/generations.hpp"

namespace heapstress::parallel {

struct ScavengePlan {
  uint32_t tenuring_threshold = 0;
  uint64_t forced_failure_interval = 0;  // every so many copies fail; zero for none
};

struct ScavengeOutcome {
  size_t survived_bytes = 0, promoted_bytes = 0, overflow_bytes = 0;
  kit::CopyFailures failures;
  kit::ReferenceCounts references;
};

// One thread's part of a scavenge.
class alignas(kit::kCacheLineBytes) ScavengeWorker {
 public:
  ScavengeWorker(unsigned index, unsigned workers, Generations& heap, kit::WorkQueues& queues,
                 kit::StringDedup& dedup)
      : index_(index),
        workers_(workers),
        heap_(heap),
        queues_(queues),
        queue_(queues.of(index)),
        dedup_(dedup) {}

  void begin(const ScavengePlan& plan);
  // Points the slot at the copy of its object, if that is being scavenged.
  void update(hs_ref* slot) {
    if (scavenged_.contains(*slot)) forward(slot);
  }
  // Queues the slots that refer to scavenged objects.
  void scan(std::span<hs_ref> slots);
  // Works until it has nothing left of its own.
  void drain_own();
  // Works, and steals, until all workers are idle.
  void drain_all();
  // After every worker has drained: returns buffers, dirties cards, and adds to `outcome`.
  void end(ScavengeOutcome& outcome);

 private:
  void queue_young(std::span<hs_ref> slots);
  void forward(hs_ref* slot);
  hs_ref copy(hs_ref object, kit::GcWord word);
  hs_ref leave_in_place(hs_ref object, kit::GcWord word);
  bool claim(hs_ref object, kit::GcWord& word, kit::GcWord claimed) const;
  Address allocate_survivor(size_t bytes);
  Address allocate_survivor_slowly(size_t bytes);
  Address allocate_old(size_t bytes);
  Address allocate_old_slowly(size_t bytes);
  void undo_allocation(Address start, size_t bytes);
  void fill_old(Range range);
  void retire_old_buffer();

  const unsigned index_, workers_;
  Generations& heap_;
  kit::WorkQueues& queues_;
  kit::WorkQueue& queue_;
  kit::StringDedup& dedup_;

  ScavengePlan plan_;
  Range scavenged_, old_;
  Range survivor_buffer_;
  Range old_buffer_;  // stops short of its true end by the size of a filler
  bool survivor_is_full_ = false;
  uint64_t copies_until_forced_failure_ = 0;
  ScavengeOutcome outcome_;
  std::vector<kit::Card> cards_to_dirty_;
  std::vector<hs_ref> left_in_place_;
};

}  // namespace heapstress::parallel
