// String deduplication. Pauses queue strings that come of age; `deduplicate` later points each at the first
// value seen with the same contents. Queue and table are both weak, so every collection that frees or moves
// objects must fix both up.
#pragma once

#include <heapstress/plugin.h>

#include <array>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "allocators/kit/runtime/collector.hpp"
#include "allocators/kit/runtime/options.hpp"

namespace heapstress::kit {

struct DedupResult {
  uint64_t inspected_strings = 0;
  uint64_t inspected_bytes = 0;  // of values that were not yet in the table
  uint64_t shared_bytes = 0;     // the part of those that is now garbage

  double shared_percent() const {
    return inspected_bytes == 0
               ? 0
               : 100 * static_cast<double>(shared_bytes) / static_cast<double>(inspected_bytes);
  }
};

class StringDedup {
 public:
  static std::span<const hs_option> options();
  explicit StringDedup(const Options& options);

  bool enabled() const { return enabled_; }

  // For a young object that is being copied: `age` is the number of collections that it had survived before.
  bool is_candidate(hs_shape shape, uint32_t age, bool promoted) const {
    if ((shape & HS_SHAPE_STRING) == 0 || !enabled_) return false;
    return promoted ? age < age_threshold_ : age + 1 == age_threshold_;
  }
  // From any worker of a pause, before the fix-up. Either the old address or the copy's will do.
  void enqueue(uint32_t worker, hs_ref string);

  // With the world stopped, after References::process. Each of `workers` threads calls with its own index.
  void fix_queue(Liveness& liveness, uint32_t worker = 0, uint32_t workers = 1);
  void fix_table(Liveness& liveness, uint32_t worker = 0, uint32_t workers = 1);
  void for_each_slot(const SlotVisitor& visit);

  // Swaps slot 0 of `string` from `expected` to `shared` with all the barriers of a compare-and-swap. Both
  // `string` and `shared` come from weak tables, so a concurrent marker must keep `shared` alive.
  using Replace = std::function<bool(hs_ref string, hs_ref expected, hs_ref shared)>;
  // Both are for one thread at a time, either joined to the world or at the end of a pause.
  bool has_work() const;
  DedupResult deduplicate(uint64_t most_strings, const Replace& replace);

 private:
  static constexpr size_t kShards = 16;
  struct alignas(64) Shard {
    std::mutex queue_mutex;
    std::vector<hs_ref> queue;
    std::unordered_multimap<uint64_t, hs_ref> values;  // by the hash of their contents
  };

  hs_ref find_or_add(hs_ref value, bool& is_new);
  void deduplicate_one(hs_ref string, const Replace& replace, DedupResult& result);

  bool enabled_;
  uint32_t age_threshold_;
  std::array<Shard, kShards> shards_;
};

}  // namespace heapstress::kit
