// Holds what a collector says of its heap against what the workload knows. Each round builds a known amount
// of live data, drops a known number of weakly held objects, and asks for one full collection.
//
// A number that a plugin always leaves at zero, or an event that it does not send, is not judged. Only half
// of the live data must show as used, since a virtual machine's references may be half as wide.

#include <fmt/format.h>

#include <algorithm>

#include "harness/trace/event_stream.hpp"
#include "stressors/support.hpp"

namespace heapstress::probes::accounting {
namespace {

constexpr Reg kChain = r0, kLink = r1;

// The events of the stretch that it lives for.
class EventLog {
 public:
  explicit EventLog(Controller& controller) : controller_(controller) {
    controller.flush_events();
    subscription_ = controller.events().subscribe([this](const Event& event) { events_.push_back(event); });
  }
  EventLog(const EventLog&) = delete;
  EventLog& operator=(const EventLog&) = delete;
  ~EventLog() { controller_.events().unsubscribe(subscription_); }

  std::vector<Event> finish() {
    controller_.flush_events();
    controller_.events().unsubscribe(subscription_);
    return std::move(events_);
  }

 private:
  Controller& controller_;
  std::vector<Event> events_;
  uint64_t subscription_ = 0;
};

class Accountant {
 public:
  Accountant(Mutator& mutator, Controller& controller)
      : mutator_(mutator), controller_(controller), random_(controller.random()), heap_(controller.heap()) {}

  void run_round() {
    mutator_.drop(kChain);
    build_live_data();
    knows_used_bytes_ |= mutator_.stats().used_bytes != 0;
    mutator_.fail_copies(random_.one_in(3) ? random_.between(1, 50) : 0);
    collect_young(mutator_);
    mutator_.fail_copies(0);
    if (random_.one_in(2)) complete_cycle(mutator_, controller_);

    // A virtual machine's recording takes a second to read.
    std::optional<EventLog> log;
    if (controller_.has("events") && !controller_.has(HS_TABLE_HANDLES)) log.emplace(controller_);
    const uint32_t dead_referents = controller_.has(HS_TABLE_WEAK) ? random_.between(1, 100) : 0;
    for (uint32_t number = 0; number < dead_referents; ++number) {
      mutator_.allocate(kLink, 0);
      mutator_.set_weak(number, kLink);
    }
    mutator_.drop(kLink);
    mutator_.collect(Collection::kFull);
    const hs_stats stats = mutator_.stats();
    check_sizes("read_stats", knows_used_bytes_ ? std::optional(stats.used_bytes) : std::nullopt,
                stats.committed_bytes);
    if (log) check_events(log->finish(), dead_referents);
    check_placement();
    controller_.add("accounts_checked");
  }

 private:
  // Small objects, and in some rounds large ones among them.
  void build_live_data() {
    const uint64_t wanted_bytes = std::min(heap_.max_live_bytes, 16 * kMiB) / random_.between(2, 8);
    const uint32_t most_words = random_.one_in(2) ? 200 : wanted_bytes / 8 / 3;
    for (live_bytes_ = 0; live_bytes_ < wanted_bytes;) {
      const uint32_t words = random_.skewed(most_words);
      mutator_.allocate(kLink, 1, words);
      mutator_.store(kLink, 0, kChain);
      mutator_.move(kChain, kLink);
      live_bytes_ += object_bytes(1, words);
    }
  }

  void check_sizes(const char* source, std::optional<uint64_t> used_bytes, uint64_t committed_bytes) {
    const uint64_t least_bytes = live_bytes_ / 2, most_bytes = 2 * heap_.max_heap_bytes;
    const uint64_t used = used_bytes.value_or(least_bytes);
    const uint64_t committed = committed_bytes != 0 ? committed_bytes : most_bytes;
    if (least_bytes <= used && used <= committed && committed <= most_bytes) return;
    controller_.fail(
        "wrong-statistics",
        fmt::format("After a full collection, with {} bytes alive in a heap of at most {}, {} "
                    "reports {} used and {} committed.",
                    live_bytes_, heap_.max_heap_bytes, source, used_bytes.value_or(0), committed_bytes));
  }

  void check_events(const std::vector<Event>& events, uint32_t dead_referents) {
    const auto number = [](const Event& event, const char* name) {
      return event.has(name) ? event.number(name) : 0;
    };
    const auto says = [](const Event& event, const char* name, std::string_view text) {
      return event.has(name) && event.text(name) == text;
    };
    bool has_cause = false;
    std::optional<uint64_t> weak_count;
    const Event* last_summary = nullptr;
    for (const Event& event : events) {
      if (event.type == "jdk.GCHeapSummary" && says(event, "when", "After GC")) last_summary = &event;
      if (event.type == "jdk.GarbageCollection") has_cause |= says(event, "cause", "System.gc()");
      if (event.type == "jdk.GCReferenceStatistics" && says(event, "type", "Weak reference"))
        weak_count = weak_count.value_or(0) + number(event, "count");
    }
    if (last_summary != nullptr && last_summary->has("heapUsed"))
      check_sizes("jdk.GCHeapSummary", number(*last_summary, "heapUsed"),
                  number(*last_summary, "heapSpace.committedSize"));

    // The rest has a meaning only where a collector claims to be one of HotSpot's.
    const std::string_view family = heap_.collector != nullptr ? heap_.collector : "";
    if (family != "G1" && family != "Parallel") return;
    if (!has_cause)
      controller_.fail("wrong-cause", "A requested full collection lacks the cause System.gc().");
    if (weak_count && *weak_count < dead_referents && !controller_.has("conservative")) {
      controller_.fail(
          "wrong-statistics",
          fmt::format("{} weak references lost their targets, but jdk.GCReferenceStatistics counts {}.",
                      dead_referents, *weak_count));
    }
  }

  // Any one object may be born old, but not all that are allocated in a heap with room.
  void check_placement() {
    if (!controller_.has("generational") || !controller_.has(HS_TABLE_PLACEMENT)) return;
    for (int count = 0; count < 1000; ++count) {
      mutator_.allocate(kLink, 0);
      const uint32_t space = mutator_.space(kLink);
      if (space == HS_SPACE_YOUNG || space == HS_SPACE_UNKNOWN) return;
    }
    controller_.fail("wrong-statistics", "Of 1000 new small objects, the placement table calls none young.");
  }

  Mutator& mutator_;
  Controller& controller_;
  Random& random_;
  const hs_heap_info& heap_;
  uint64_t live_bytes_ = 0;
  bool knows_used_bytes_ = false;
};

void keep_accounts(Mutator& mutator, Controller& controller) {
  if (controller.thread_index() != 0) return;
  Accountant accountant(mutator, controller);
  while (controller.next_iteration()) accountant.run_round();
}

const Registration kRegistration({
    .name = "accounting",
    .summary =
        "compares the sizes, counts and causes that a collector reports with what is known to be alive",
    .threads = 1,
    .heap_bytes = 32 * kMiB,
    .run = keep_accounts,
    .prove = [](Proof& proof) { proof.require("accounts_checked"); },
});

}  // namespace
}  // namespace heapstress::probes::accounting
