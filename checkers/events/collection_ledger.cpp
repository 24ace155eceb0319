// An id is open from its first event until it has all three. It then joins a set of closed ranges, where any
// further event shows as doubled. A sound stream keeps both tiny; a broken one has its oldest entries judged
// and dropped early.
#include "checkers/events/collection_ledger.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace heapstress {
namespace {

constexpr size_t kMaxLedgerEntries = 4096;
// Generational ZGC runs a minor and a major collection at once.
constexpr int kMaxRunningCollections = 2;

constexpr std::array kPartNames{"jdk.GCHeapSummary (Before GC)", "jdk.GCHeapSummary (After GC)",
                                "jdk.GarbageCollection"};

}  // namespace

void CollectionLedger::add(const Event& event, Part part) {
  const uint64_t id = event.number("gcId");
  const auto open = open_.find(id);
  const bool is_sequel = part == kBefore && id == id_with_sequel_ && event.start_ns > sequel_from_ns_;
  if (open == open_.end() ? is_closed(id) && !is_sequel : open->second.has[part]) {
    return report_("doubled-event", fmt::format("GC({}) has a second {}", id, kPartNames[part]));
  }
  Entry& entry = open_[id];
  entry.has[part] = has_seen_[part] = true;
  if (part == kBefore) entry.before_ns = event.start_ns;
  (part == kAfter ? entry.after_ns : entry.start_ns) = event.start_ns;
  entry.last_event_ns = std::max(entry.last_event_ns, event.start_ns + event.duration_ns);
  if (std::ranges::count(entry.has, true) == kPartCount) complete(id, entry);
  if (open_.size() > kMaxLedgerEntries) close_incomplete_oldest();
}

void CollectionLedger::allow_sequel(const Event& collection) {
  id_with_sequel_ = collection.number("gcId");
  sequel_from_ns_ = collection.start_ns + collection.duration_ns;
}

void CollectionLedger::note_fully_recorded(uint64_t time_ns) {
  fully_recorded_from_ns_ = std::min(fully_recorded_from_ns_, time_ns);
  fully_recorded_until_ns_ = std::max(fully_recorded_until_ns_, time_ns);
}

bool CollectionLedger::is_closed(uint64_t id) const {
  const auto next = closed_ranges_.upper_bound(id);
  return next != closed_ranges_.begin() && id <= std::prev(next)->second;
}

void CollectionLedger::close(uint64_t id) {
  open_.erase(id);
  if (is_closed(id)) return;
  auto range = closed_ranges_.emplace(id, id).first;
  if (range != closed_ranges_.begin() && std::prev(range)->second + 1 == id) {
    range = std::prev(closed_ranges_.erase(range));
    range->second = id;
  }
  if (const auto next = std::next(range); next != closed_ranges_.end() && next->first == id + 1) {
    range->second = next->second;
    closed_ranges_.erase(next);
  }
  if (closed_ranges_.size() > kMaxLedgerEntries) forget_oldest_range();
}

void CollectionLedger::complete(uint64_t id, Entry entry) {
  if (entry.after_ns < entry.before_ns)
    report_("event-order", fmt::format("GC({}) has its After GC before its Before GC", id));
  ++complete_count_;
  lowest_complete_id_ = std::min(lowest_complete_id_, id);
  highest_complete_id_ = std::max(highest_complete_id_, id);
  latest_complete_start_ns_ = std::max(latest_complete_start_ns_, entry.before_ns);
  close(id);
}

// It is cut unless each side of it has a whole collection, or a time at which all was recorded.
bool CollectionLedger::is_cut(uint64_t id, const Entry& entry) const {
  const bool has_clear_start = id > lowest_complete_id_ || entry.start_ns > fully_recorded_from_ns_;
  const bool has_clear_end =
      entry.last_event_ns < std::max(latest_complete_start_ns_, fully_recorded_until_ns_);
  return !has_clear_start || !has_clear_end;
}

void CollectionLedger::close_incomplete_oldest() {
  const auto [id, entry] = *open_.begin();
  for (const Part part : {kBefore, kAfter, kCollection}) {
    const bool is_recorded = part == kCollection ? has_seen_[part] : has_seen_[kBefore] || has_seen_[kAfter];
    const bool is_excused = allowances_.may_be_cut && (!is_recorded || is_cut(id, entry));
    if (!entry.has[part] && !is_excused)
      report_("missing-event", fmt::format("GC({}) has no {}", id, kPartNames[part]));
  }
  close(id);
}

void CollectionLedger::forget_oldest_range() {
  const uint64_t gap_start = closed_ranges_.begin()->second + 1;
  const uint64_t gap_end = closed_ranges_.erase(closed_ranges_.begin())->first;
  if (expects_every_id_ && gap_start > lowest_complete_id_ && gap_end <= highest_complete_id_ &&
      !open_.contains(gap_start)) {
    report_("missing-event", fmt::format("GC({}) has no events, but GC({}) and GC({}) have", gap_start,
                                         gap_start - 1, gap_end));
  }
}

void CollectionLedger::finish() {
  int running = 0;
  while (!open_.empty()) {
    const auto [id, entry] = *open_.begin();
    const bool has_only_begun = !entry.has[kAfter] && !entry.has[kCollection];
    if (has_only_begun && allowances_.may_be_running && id >= first_id_that_may_run_ &&
        ++running <= kMaxRunningCollections) {
      close(id);
    } else {
      close_incomplete_oldest();
    }
  }
  while (closed_ranges_.size() > 1) forget_oldest_range();
}

}  // namespace heapstress
