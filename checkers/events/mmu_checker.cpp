// A jdk.G1MMU belongs to the latest jdk.GCPhasePause that began before it. Either may arrive first, so a
// pause is settled when the next one arrives. gcTime must then equal the time in pauses, full collections
// apart, within the timeSlice that ends with this pause.
//
// HotSpot tracks only an inner part of each pause, and at most 64 pauses. For its events, and so for any bare
// recording, the recomputed time is only a ceiling. It also writes the pauses of a marking cycle only when
// the cycle ends, which may be in a later chunk or after the recording. JDK 8 stamps a jdk.G1MMU with the id
// that the next collection will get; the first event that lies within its pause shows whether that is so.
//
// gcTime is by the system's clock, and pauses are timed in ticks. Where a recording shows that the two
// disagree, nothing tells which is right, so gcTime may fit either.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <deque>
#include <utility>

#include "checkers/events/event_checker.hpp"
#include "checkers/events/event_checkers.hpp"
#include "harness/trace/event_types.hpp"

namespace heapstress {
namespace {

constexpr uint64_t kMillisecondNs = 1'000'000;
constexpr size_t kMaxPausesInWindow = 1'000'000;
constexpr size_t kMaxUnsettled = 16;

struct PauseSpan {
  uint64_t id, start_ns, end_ns;
};

struct MmuClaim {
  uint64_t id, time_ns, slice_ns, gc_time_ns;
};

// Sums pauses from an edge that only moves forward.
class PauseWindow {
 public:
  void add(const PauseSpan& pause) {
    if (pauses_.size() == kMaxPausesInWindow) forget();
    if (known_from_ns_ == UINT64_MAX) known_from_ns_ = pause.start_ns;
    pauses_.push_back(pause);
    total_ns_ += pause.end_ns - pause.start_ns;
  }

  // The edge is at most the end of the last pause.
  uint64_t time_since(uint64_t edge_ns) {
    for (; pauses_.size() > 1 && pauses_.front().end_ns < edge_ns; pauses_.pop_front()) {
      total_ns_ -= pauses_.front().end_ns - pauses_.front().start_ns;
    }
    const uint64_t oldest_ns = pauses_.front().start_ns;
    return total_ns_ - (std::max(edge_ns, oldest_ns) - oldest_ns);
  }

  // The same without moving the edge, for one that lies further on.
  uint64_t peek_since(uint64_t edge_ns) const {
    uint64_t time_ns = total_ns_;
    for (auto pause = pauses_.begin(); pause != pauses_.end() && pause->start_ns < edge_ns; ++pause) {
      time_ns -= std::min(pause->end_ns, edge_ns) - pause->start_ns;
    }
    return time_ns;
  }

  bool knows_all_since(uint64_t edge_ns) const { return edge_ns >= known_from_ns_; }
  void note_no_earlier_pauses() { known_from_ns_ = 0; }
  void forget() { *this = {}; }

 private:
  std::deque<PauseSpan> pauses_;
  uint64_t total_ns_ = 0;
  uint64_t known_from_ns_ = UINT64_MAX;
};

std::optional<uint64_t> flag_in_ns(const RunFacts* facts, std::string_view prefix) {
  std::optional<uint64_t> value;
  if (facts == nullptr) return value;
  for (const std::string_view flag : facts->flags) {
    if (!flag.starts_with(prefix)) continue;
    uint64_t millis = 0;
    const auto [end, error] = std::from_chars(flag.begin() + prefix.size(), flag.end(), millis);
    value = error == std::errc() && end == flag.end() ? std::optional(millis * kMillisecondNs) : std::nullopt;
  }
  return value;
}

double as_millis(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) / kMillisecondNs; }

uint64_t scaled(uint64_t nanoseconds, double factor) {
  return static_cast<uint64_t>(std::min(static_cast<double>(nanoseconds) * factor, 1e18));
}

// JDK 9 and 10 give seconds.
uint64_t span_ns(const Event& event, std::string_view name) {
  const auto field = std::ranges::find(event.fields, name, &EventField::name);
  const double* seconds = field == event.fields.end() ? nullptr : std::get_if<double>(&field->value);
  return seconds != nullptr && *seconds >= 0 && *seconds < 1e9 ? std::llround(*seconds * 1e9)
                                                               : event.number(name);
}

class MmuChecker : public EventChecker {
 public:
  MmuChecker(const RunFacts* facts, FindingSink sink) : EventChecker(facts, std::move(sink)) {
    if (is_observed()) window_.note_no_earlier_pauses();
  }

  void finish(Counts& counts) override {
    // The claim of a pause that is cut off would seem to belong to the pause before it.
    if (is_observed() || (pause_ && pause_->end_ns < fully_recorded_until_ns_)) {
      settle(is_observed() ? UINT64_MAX : pause_->end_ns + 1);
    }
    if (paired_ > 0 && (is_observed() || unclaimed_end_ns_ < fully_recorded_until_ns_)) report_unclaimed();
    if (has_claims_) counts["mmu_events_recomputed"] = recomputed_;
  }

 private:
  void check(const Event& event) override {
    if (event.is("jdk.G1MMU")) {
      check_goal(event);
      claims_.push_back(
          {event.number("gcId"), event.start_ns, span_ns(event, "timeSlice"), span_ns(event, "gcTime")});
      if (claims_.size() > kMaxUnsettled) claims_.pop_front();
    } else if (event.is("jdk.GCPhasePause")) {
      if (!is_observed() && pause_ && event.start_ns < pause_->start_ns) return;
      settle(event.start_ns);
      pause_ = {event.number("gcId"), event.start_ns, event.start_ns + event.duration_ns};
    } else if (event.is("jdk.GarbageCollection") && event.text("name") == "G1New") {
      young_ids_.push_back(event.number("gcId"));
      if (young_ids_.size() > kMaxUnsettled) young_ids_.pop_front();
    } else if (event.is("jdk.GCConfiguration")) {
      // A JVM writes it after enabling the other types, and again before disabling them.
      fully_recorded_from_ns_ = std::min(fully_recorded_from_ns_, event.start_ns);
      fully_recorded_until_ns_ = std::max(fully_recorded_until_ns_, event.start_ns);
    } else if (event.is(kClocksDisagreeType)) {
      wall_time_per_tick_time_ = std::clamp(
          as_millis(event.number("byWallClock")) / as_millis(std::max<uint64_t>(1, event.number("byTicks"))),
          1e-3, 1e3);
    }
  }

  // What the flags leave open, the first event decides.
  void check_goal(const Event& event) {
    const uint64_t target_ns = span_ns(event, "pauseTarget");
    const uint64_t slice_ns = span_ns(event, "timeSlice");
    if (!has_claims_) {
      target_ns_ = flag_in_ns(facts_, "-XX:MaxGCPauseMillis=").value_or(target_ns);
      slice_ns_ = flag_in_ns(facts_, "-XX:GCPauseIntervalMillis=").value_or(slice_ns);
      has_claims_ = true;
    }
    const auto wrong = [&](const std::string& what) {
      report("wrong-mmu",
             fmt::format("the jdk.G1MMU of GC({}) has a pauseTarget of {} ms and a timeSlice of {} ms; {}",
                         event.number("gcId"), as_millis(target_ns), as_millis(slice_ns), what));
    };
    if (target_ns != target_ns_ || slice_ns != slice_ns_) {
      wrong(fmt::format("they should be {} ms and {} ms", as_millis(target_ns_), as_millis(slice_ns_)));
    } else if (slice_ns <= target_ns) {
      wrong("the slice must be the longer");
    }
  }

  bool is_young(uint64_t id) const { return std::ranges::count(young_ids_, id) > 0; }

  bool is_of_pause(const MmuClaim& claim, const PauseSpan& pause) {
    const bool is_within = claim.time_ns >= pause.start_ns && claim.time_ns <= pause.end_ns;
    if (facts_ == nullptr && is_within && !stamps_next_id_) stamps_next_id_ = claim.id > pause.id;
    return stamps_next_id_ == true ? is_within && claim.id > pause.id : claim.id == pause.id;
  }

  void report_unclaimed() {
    if (unclaimed_id_) report("missing-event", fmt::format("GC({}) has no jdk.G1MMU", *unclaimed_id_));
    unclaimed_id_.reset();
  }

  void settle(uint64_t next_pause_ns) {
    bool is_claimed = false;
    for (; !claims_.empty() && claims_.front().time_ns < next_pause_ns; claims_.pop_front()) {
      const MmuClaim& claim = claims_.front();
      if (!pause_) continue;
      if (!is_of_pause(claim, *pause_)) {
        if (is_observed() || (is_young(claim.id) && stamps_next_id_ != true)) {
          report("missing-event", fmt::format("GC({}) has a jdk.G1MMU, but no jdk.GCPhasePause", claim.id));
        }
        window_.forget();
      } else if (is_claimed) {
        report("doubled-event", fmt::format("a pause of GC({}) has a second jdk.G1MMU", claim.id));
      } else {
        is_claimed = true;
        recompute(*pause_, claim);
      }
    }
    if (!pause_ || is_claimed || !is_young(pause_->id)) return;
    // Whether the event is missing, or its type is no longer recorded, shows at the next claim.
    if (paired_ > 0 || is_observed() || pause_->start_ns > fully_recorded_from_ns_) {
      unclaimed_id_ = pause_->id;
      unclaimed_end_ns_ = pause_->end_ns;
    }
    window_.forget();
  }

  void recompute(const PauseSpan& pause, const MmuClaim& claim) {
    ++paired_;
    report_unclaimed();

    window_.add(pause);
    const uint64_t window_end_ns = is_observed() ? pause.end_ns : pause.start_ns;
    const uint64_t edge_ns = window_end_ns - std::min(window_end_ns, claim.slice_ns);
    const uint64_t earliest_edge_ns =
        std::min(edge_ns, window_end_ns -
                              std::min(window_end_ns, scaled(claim.slice_ns, 1 / wall_time_per_tick_time_)));
    const uint64_t by_either_clock_ns =
        std::min(scaled(window_.time_since(earliest_edge_ns), std::max(1.0, wall_time_per_tick_time_)),
                 claim.slice_ns);
    const uint64_t expected_ns = std::min(window_.peek_since(edge_ns), claim.slice_ns);
    if (!window_.knows_all_since(earliest_edge_ns)) return;
    ++recomputed_;
    // The JDK counts whole milliseconds, by another clock than that of its events.
    const auto is_above = [&](uint64_t time_ns) {
      return claim.gc_time_ns > time_ns + kMillisecondNs + (is_observed() ? 0 : time_ns / 50);
    };
    if (is_above(expected_ns) && !is_above(by_either_clock_ns)) {
      note_wrong_clock();
    } else if (is_above(expected_ns) || (is_observed() && claim.gc_time_ns + kMillisecondNs < expected_ns)) {
      report("wrong-mmu",
             fmt::format("the jdk.G1MMU of GC({}) has a gcTime of {:.3f} ms, but the pauses of the last "
                         "{} ms took {:.3f} ms",
                         claim.id, as_millis(claim.gc_time_ns), as_millis(claim.slice_ns),
                         as_millis(expected_ns)));
    }
  }

  void note_wrong_clock() {
    if (std::exchange(has_noted_clock_, true)) return;
    sink_(
        {.kind = "wrong-clock",
         .grade = Grade::kNote,
         .message = fmt::format("A second of the recording's ticks lasts {:.3f} s by its wall clock, so the "
                                "durations of its events may be wrong. -XX:-UseFastUnorderedTimeStamps makes "
                                "a JVM use the system's clock.",
                                wall_time_per_tick_time_)});
  }

  double wall_time_per_tick_time_ = 1;
  bool has_noted_clock_ = false;
  std::optional<bool> stamps_next_id_;
  uint64_t fully_recorded_from_ns_ = UINT64_MAX;
  uint64_t fully_recorded_until_ns_ = 0;
  bool has_claims_ = false;
  uint64_t target_ns_ = 0;
  uint64_t slice_ns_ = 0;
  std::optional<PauseSpan> pause_;  // the latest, not yet settled
  std::deque<MmuClaim> claims_;
  std::deque<uint64_t> young_ids_;
  std::optional<uint64_t> unclaimed_id_;
  uint64_t unclaimed_end_ns_ = 0;
  PauseWindow window_;
  uint64_t paired_ = 0;
  uint64_t recomputed_ = 0;
};

}  // namespace

std::unique_ptr<Checker> make_mmu_checker(const RunFacts* facts, FindingSink sink) {
  return std::make_unique<MmuChecker>(facts, std::move(sink));
}

}  // namespace heapstress
