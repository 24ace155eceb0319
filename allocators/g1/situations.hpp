#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace heapstress::g1 {

/// Rare paths, counted so that a run can say which it has reached.
enum class Situation {
  kStoreDuringMarking,
  kWeakReadDuringMarking,
  kPauseDuringMarking,
  kMarkStackOverflow,
  kMarkingAborted,
  kConcurrentRefinement,
  kCoarsenedSet,
  kFailedCopy,
  kPinnedInCollectionSet,
  kSurvivorOverflow,
  kHumongousEagerReclaim,
  kHumongousMoved,
  kLostCopyRace,
  kCardDirtiedDuringRefinement,
  kLastResortCompaction,
  kCount
};

class Situations {
 public:
  static constexpr size_t kCount = static_cast<size_t>(Situation::kCount);
  static constexpr std::array<const char*, kCount> kNames{"store-during-marking",
                                                          "weak-read-during-marking",
                                                          "pause-during-marking",
                                                          "mark-stack-overflow",
                                                          "marking-aborted",
                                                          "concurrent-refinement",
                                                          "coarsened-set",
                                                          "failed-copy",
                                                          "pinned-in-collection-set",
                                                          "survivor-overflow",
                                                          "humongous-eager-reclaim",
                                                          "humongous-moved",
                                                          "lost-copy-race",
                                                          "card-dirtied-during-refinement",
                                                          "last-resort-compaction"};

  void add(Situation situation, uint64_t count = 1) {
    if (count != 0) counts_[static_cast<size_t>(situation)].fetch_add(count, std::memory_order_relaxed);
  }
  uint64_t count(size_t index) const { return counts_[index].load(std::memory_order_relaxed); }

 private:
  std::array<std::atomic<uint64_t>, kCount> counts_{};
};

}  // namespace heapstress::g1
