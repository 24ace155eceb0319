#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <set>

#include "harness/model/run_result.hpp"

namespace heapstress {

// The order of a night's runs. Seeds that have failed come first. After them round follows round, each giving
// every case a fresh seed. Shard K of N takes every Nth run of a round, shifted by one each round: the shards
// are disjoint and complete, and each meets every case.
class Rotation {
 public:
  struct Run {
    size_t case_index;
    uint64_t seed;
  };

  Rotation(size_t cases, const Shard& shard, uint64_t rounds, uint64_t seed, uint64_t next_run);

  // Those are the cases that a shard must run for its part of the night to be whole.
  static bool is_in_first_round(size_t case_index, const Shard& shard) {
    return shard.count == 0 || case_index % shard.count == shard.index - 1;
  }

  void run_first(const Run& run) { first_.push_back(run); }
  void retire(size_t case_index) { retired_.insert(case_index); }

  std::optional<Run> next();  // empty after the last round, or once every case has retired
  uint64_t next_run() const { return next_run_; }

 private:
  const size_t cases_;
  const uint64_t shard_index_;  // from 0
  const uint64_t shard_count_;
  const uint64_t rounds_;
  const uint64_t seed_;
  uint64_t next_run_;
  std::deque<Run> first_;
  std::set<size_t> retired_;
};

}  // namespace heapstress
