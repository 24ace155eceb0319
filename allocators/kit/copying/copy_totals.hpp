// What a pause has copied, and has failed to.
#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include "allocators/kit/tracing/gc_word.hpp"

namespace heapstress::kit {

/// Bytes, by the number of collections that their objects have survived.
using AgeTable = std::array<uint64_t, GcWord::kMaxAge + 1>;

inline uint64_t bytes_below_age(const AgeTable& table, size_t age) {
  return std::reduce(table.begin(), table.begin() + std::min(age, table.size()));
}
inline uint64_t bytes_in(const AgeTable& table) { return bytes_below_age(table, table.size()); }

struct CopyFailures {
  uint64_t object_count = 0, first_bytes = 0, smallest_bytes = 0, total_bytes = 0;

  void add(uint64_t bytes) { merge({1, bytes, bytes, bytes}); }
  void merge(const CopyFailures& other) {
    if (other.object_count == 0) return;
    if (object_count == 0) first_bytes = other.first_bytes;
    smallest_bytes =
        object_count == 0 ? other.smallest_bytes : std::min(smallest_bytes, other.smallest_bytes);
    object_count += other.object_count;
    total_bytes += other.total_bytes;
  }
};

struct CopyTotals {
  /// Of young objects, by their age before the pause.
  AgeTable survived{}, promoted{}, failed{};
  /// Of objects that were old already.
  uint64_t moved_old_bytes = 0;
  /// Objects that another worker claimed first.
  uint64_t lost_races = 0;
  CopyFailures failures;

  uint64_t copied_bytes() const { return bytes_in(survived) + bytes_in(promoted) + moved_old_bytes; }

  void merge(const CopyTotals& other) {
    for (size_t age = 0; age < survived.size(); ++age) {
      survived[age] += other.survived[age];
      promoted[age] += other.promoted[age];
      failed[age] += other.failed[age];
    }
    moved_old_bytes += other.moved_old_bytes;
    lost_races += other.lost_races;
    failures.merge(other.failures);
  }
};

}  // namespace heapstress::kit
