#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "harness/model/event.hpp"

namespace heapstress {

// Keeps track, by gcId, of the three events that every collection has. They may come in any order.
class CollectionLedger {
 public:
  enum Part { kBefore, kAfter, kCollection, kPartCount };
  using Report = std::function<void(const std::string& kind, const std::string& message)>;

  struct Allowances {
    bool may_be_cut;      // collections at either end may lack events, as may all if a type was not recorded
    bool may_be_running;  // a concurrent collection may have begun and not ended
  };

  CollectionLedger(Allowances allowances, Report report)
      : allowances_(allowances), report_(std::move(report)) {}

  void add(const Event& event, Part part);
  // Every type that is recorded at all was enabled at this time, so no cut lies between two such times.
  void note_fully_recorded(uint64_t time_ns);
  // The collector is known to use every id, so that a gap is a collection with no events at all.
  void expect_every_id() { expects_every_id_ = true; }
  // No concurrent collection that began before this one can still be running.
  void note_finished_cycle(uint64_t id) { first_id_that_may_run_ = id + 1; }
  // Another whole collection may follow this one under the same id.
  void allow_sequel(const Event& collection);
  void finish();

  uint64_t complete_collections() const { return complete_count_; }

 private:
  struct Entry {
    std::array<bool, kPartCount> has{};
    uint64_t before_ns = 0, after_ns = 0;
    uint64_t start_ns = 0;  // zero while only the After GC is known
    uint64_t last_event_ns = 0;
  };

  bool is_closed(uint64_t id) const;
  void close(uint64_t id);
  void complete(uint64_t id, Entry entry);
  bool is_cut(uint64_t id, const Entry& entry) const;
  void close_incomplete_oldest();
  void forget_oldest_range();

  const Allowances allowances_;
  const Report report_;
  bool expects_every_id_ = false;
  std::array<bool, kPartCount> has_seen_{};
  std::map<uint64_t, Entry> open_;
  std::map<uint64_t, uint64_t> closed_ranges_;  // first id to last id
  uint64_t complete_count_ = 0;
  uint64_t lowest_complete_id_ = UINT64_MAX;
  uint64_t highest_complete_id_ = 0;
  uint64_t latest_complete_start_ns_ = 0;
  uint64_t first_id_that_may_run_ = 0;
  uint64_t id_with_sequel_ = 0;
  uint64_t sequel_from_ns_ = UINT64_MAX;
  uint64_t fully_recorded_from_ns_ = UINT64_MAX;
  uint64_t fully_recorded_until_ns_ = 0;
};

}  // namespace heapstress
