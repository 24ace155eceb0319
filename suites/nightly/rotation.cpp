#include "suites/nightly/rotation.hpp"

#include <algorithm>

#include "harness/base/random.hpp"

namespace heapstress {

Rotation::Rotation(size_t cases, const Shard& shard, uint64_t rounds, uint64_t seed, uint64_t next_run)
    : cases_(cases),
      shard_index_(shard.count == 0 ? 0 : shard.index - 1),
      shard_count_(std::max(shard.count, 1U)),
      rounds_(rounds),
      seed_(seed),
      next_run_(next_run) {}

std::optional<Rotation::Run> Rotation::next() {
  if (!first_.empty()) {
    const Run run = first_.front();
    first_.pop_front();
    return run;
  }
  while (retired_.size() < cases_ && next_run_ / cases_ < rounds_) {
    const uint64_t run = next_run_++;
    const uint64_t round = run / cases_;
    const uint64_t place = run % cases_;
    // Nights too short for a round start at different cases. Shards must agree, whatever their seeds.
    const size_t case_index = (place + (shard_count_ == 1 ? mix(seed_) % cases_ : 0)) % cases_;
    if ((place + round) % shard_count_ == shard_index_ && !retired_.contains(case_index)) {
      return Run{case_index, derive_seed(seed_, run)};
    }
  }
  return std::nullopt;
}

}  // namespace heapstress
