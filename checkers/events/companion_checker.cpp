// HotSpot's collectors describe a collection with further events beside its jdk.GarbageCollection. Such a
// type need not be recorded at all. If it is, every collection of the right kind has exactly one, except
// where a recording begins or ends: types are not switched on and off at the same instant.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>

#include "checkers/events/event_checker.hpp"
#include "checkers/events/event_checkers.hpp"

namespace heapstress {
namespace {

// So many further collections end before one is judged. A JVM's recording is not in the order of time.
constexpr size_t kLagInRecording = 4096, kLagWhenObserved = 16;

struct Companion {
  std::string_view type;
  std::array<std::string_view, 4> collection_names;
};

constexpr std::array<Companion, 3> kCompanions = {
    {{"jdk.YoungGarbageCollection", {"G1New", "ParallelScavenge", "DefNew", "ParNew"}},
     {"jdk.OldGarbageCollection", {"G1Old", "G1Full", "ParallelOld", "SerialOld"}},
     {"jdk.G1GarbageCollection", {"G1New"}}}};

// The earliest and the latest of some moments.
struct TimeSpan {
  uint64_t first_ns = UINT64_MAX;
  uint64_t last_ns = 0;

  void add(uint64_t time_ns) { *this = {std::min(first_ns, time_ns), std::max(last_ns, time_ns)}; }
  bool is_empty() const { return first_ns > last_ns; }
};

class CompanionChecker : public EventChecker {
 public:
  using EventChecker::EventChecker;

  void finish(Counts& /*counts*/) override {
    while (!ended_ids_.empty()) judge_oldest();
  }

 private:
  struct Collection {
    std::string name;  // empty until its jdk.GarbageCollection has come
    uint64_t end_ns = 0;
    std::array<uint32_t, kCompanions.size()> companions{};
  };

  void check(const Event& event) override {
    const uint64_t end_ns = event.start_ns + event.duration_ns;
    const size_t kind = std::ranges::find(kCompanions, event.type, &Companion::type) - kCompanions.begin();
    if (kind < kCompanions.size()) {
      ++collections_[event.number("gcId")].companions[kind];
      seen_[kind].add(end_ns);
    } else if (event.is("jdk.GarbageCollection")) {
      Collection& collection = collections_[event.number("gcId")];
      collection.name = event.text("name");
      collection.end_ns = end_ns;
      ended_ids_.push_back(event.number("gcId"));
    } else if (event.is("jdk.GCConfiguration")) {
      fully_recorded_.add(event.start_ns);
    }
    if (ended_ids_.size() > (is_observed() ? kLagWhenObserved : kLagInRecording)) judge_oldest();
    if (collections_.size() > 2 * kLagInRecording) collections_.erase(collections_.begin());
  }

  bool was_recorded(size_t kind, uint64_t time_ns) const {
    if (seen_[kind].is_empty()) return false;
    return is_observed() || (std::min(seen_[kind].first_ns, fully_recorded_.first_ns) < time_ns &&
                             time_ns < std::max(seen_[kind].last_ns, fully_recorded_.last_ns));
  }

  void judge_oldest() {
    const auto oldest = collections_.extract(ended_ids_.front());
    ended_ids_.pop_front();
    if (!oldest) return;
    const Collection& collection = oldest.mapped();
    for (size_t kind = 0; kind < kCompanions.size(); ++kind) {
      const Companion& companion = kCompanions[kind];
      if (std::ranges::count(companion.collection_names, collection.name) == 0) continue;
      if (collection.companions[kind] > 1) {
        report("doubled-event", fmt::format("GC({}) has a second {}", oldest.key(), companion.type));
      } else if (collection.companions[kind] == 0 && was_recorded(kind, collection.end_ns)) {
        report("missing-event", fmt::format("GC({}) has no {}", oldest.key(), companion.type));
      }
    }
  }

  std::map<uint64_t, Collection> collections_;  // by id
  std::deque<uint64_t> ended_ids_;
  std::array<TimeSpan, kCompanions.size()> seen_;
  TimeSpan fully_recorded_;
};

}  // namespace

std::unique_ptr<Checker> make_companion_checker(const RunFacts* facts, FindingSink sink) {
  return std::make_unique<CompanionChecker>(facts, std::move(sink));
}

}  // namespace heapstress
