// Holds the figures in the events of a G1 or Parallel collector against each other.
//
// The events of one collection are gathered by their id, and judged at its jdk.GarbageCollection. A relation
// counts only if all its terms were sent, and a term that several events carry is their sum. Mutators change
// the heap while a concurrent cycle describes it, so of a cycle only the times and the room are judged.
//
// Other events tell a story: each must begin where the one before it left off.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <cctype>
#include <unordered_map>

#include "checkers/events/event_checker.hpp"
#include "checkers/events/event_checkers.hpp"

namespace heapstress {
namespace {

constexpr size_t kMaxOpenCollections = 64;

// Each is a row of sums that must not fall. A term is a number, or TYPE(WHEN).FIELD, where @ stands for both
// Before and After.
constexpr const char* kGeneralRelations[] = {
    "GarbageCollection.longestPause <= GarbageCollection.sumOfPauses <= GarbageCollection.duration",
    "GCPhasePause.duration <= GarbageCollection.sumOfPauses <= GCPhasePause.duration",
    "GCPhasePauseLevel1.duration <= GarbageCollection.sumOfPauses",
    "GCPhaseConcurrent.duration <= GarbageCollection.duration",
    "1 <= GCHeapSummary(@).heapSpace.reservedSize",
    "GCHeapSummary(@).heapSpace.committedSize <= GCHeapSummary(@).heapSpace.reservedSize"};
constexpr const char* kPauseRelations[] = {
    "GCHeapSummary(@).heapUsed <= GCHeapSummary(@).heapSpace.committedSize",
    "YoungGarbageCollection.tenuringThreshold <= 16",

    "MetaspaceSummary(@).metaspace.used <= MetaspaceSummary(@).metaspace.committed <= "
    "MetaspaceSummary(@).metaspace.reserved",
    "MetaspaceSummary(@).metaspace.committed <= MetaspaceSummary(@).gcThreshold",
    "MetaspaceSummary(@).dataSpace.used <= MetaspaceSummary(@).dataSpace.committed",
    "MetaspaceSummary(@).classSpace.used <= MetaspaceSummary(@).classSpace.committed",
    "MetaspaceSummary(@).dataSpace.used + MetaspaceSummary(@).classSpace.used <= "
    "MetaspaceSummary(@).metaspace.used",

    "G1HeapSummary(@).edenUsedSize <= G1HeapSummary(@).edenTotalSize",
    "G1HeapSummary(@).edenUsedSize + G1HeapSummary(@).survivorUsedSize <= GCHeapSummary(@).heapUsed",
    "G1HeapSummary(After).edenUsedSize <= 0",
    "G1HeapSummary(Before).edenUsedSize + G1HeapSummary(Before).survivorUsedSize <= "
    "EvacuationInformation.cSetUsedBefore <= GCHeapSummary(Before).heapUsed",
    "EvacuationInformation.regionsFreed <= EvacuationInformation.cSetRegions",
    "EvacuationInformation.cSetUsedAfter <= EvacuationInformation.cSetUsedBefore",
    "EvacuationInformation.cSetUsedAfter + EvacuationInformation.bytesCopied <= "
    "GCHeapSummary(After).heapUsed",
    "EvacuationInformation.allocationRegionsUsedBefore + EvacuationInformation.bytesCopied <= "
    "EvacuationInformation.allocationRegionsUsedAfter <= GCHeapSummary(After).heapUsed",
    "TenuringDistribution.size <= EvacuationInformation.bytesCopied <= EvacuationInformation.cSetUsedBefore",
    "TenuringDistribution.size <= G1HeapSummary(After).survivorUsedSize",
    "1 <= EvacuationFailed.evacuationFailed.objectCount <= EvacuationFailed.evacuationFailed.totalSize",
    "16 <= EvacuationFailed.evacuationFailed.smallestSize <= EvacuationFailed.evacuationFailed.firstSize <= "
    "EvacuationFailed.evacuationFailed.totalSize <= EvacuationInformation.cSetUsedAfter",

    "PSHeapSummary(@).edenSpace.used <= PSHeapSummary(@).edenSpace.size",
    "PSHeapSummary(@).fromSpace.used <= PSHeapSummary(@).fromSpace.size",
    "PSHeapSummary(@).toSpace.used <= PSHeapSummary(@).toSpace.size",
    "PSHeapSummary(@).oldObjectSpace.used <= PSHeapSummary(@).oldObjectSpace.size <= "
    "PSHeapSummary(@).oldSpace.committedSize <= PSHeapSummary(@).oldSpace.reservedSize",
    "PSHeapSummary(@).edenSpace.size + PSHeapSummary(@).fromSpace.size + PSHeapSummary(@).toSpace.size <= "
    "PSHeapSummary(@).youngSpace.committedSize <= PSHeapSummary(@).youngSpace.reservedSize",
    "PSHeapSummary(@).oldObjectSpace.used + PSHeapSummary(@).edenSpace.used + "
    "PSHeapSummary(@).fromSpace.used <= GCHeapSummary(@).heapUsed",
    "1 <= PromotionFailed.promotionFailed.objectCount <= PromotionFailed.promotionFailed.totalSize",
    "16 <= PromotionFailed.promotionFailed.smallestSize <= PromotionFailed.promotionFailed.firstSize <= "
    "PromotionFailed.promotionFailed.totalSize <= GCHeapSummary(Before).heapUsed"};

// Only an allocation that failed brings about a young collection with one of these causes.
constexpr std::string_view kAllocationCauses[] = {"G1 Evacuation Pause", "G1 Humongous Allocation",
                                                  "Allocation Failure", "Metadata GC Threshold"};

class FigureChecker : public EventChecker {
 public:
  FigureChecker(const RunFacts* facts, FindingSink sink) : EventChecker(facts, std::move(sink)) {
    for (const char* text : kGeneralRelations) add_relations(text, false);
    for (const char* text : kPauseRelations) add_relations(text, true);
  }

  void finish(Counts& counts) override {
    counts["event_relations_checked"] = judged_relations_;
    if (failed_allocations_ >= collections_for_allocations_) return;
    report(
        "missing-event",
        fmt::format("allocations caused {} young collections, but only {} have a jdk.AllocationRequiringGC",
                    collections_for_allocations_, failed_allocations_));
  }

 private:
  using Values = std::vector<std::optional<uint64_t>>;  // by term
  struct Source {
    std::string when, field;
    size_t term;
  };
  struct Sum {
    std::string text;
    std::vector<size_t> terms;
  };
  struct Relation {
    std::vector<Sum> sums;
    bool is_for_pauses;
  };
  struct Collection {
    Values values;
    uint64_t phases_start_ns = UINT64_MAX, phases_end_ns = 0;
  };

  void add_relations(const std::string& text, bool is_for_pauses) {
    add_relation(boost::replace_all_copy(text, "@", "Before"), is_for_pauses);
    if (text.find('@') != std::string::npos)
      add_relation(boost::replace_all_copy(text, "@", "After"), is_for_pauses);
  }

  void add_relation(const std::string& text, bool is_for_pauses) {
    Relation& relation = relations_.emplace_back(Relation{.is_for_pauses = is_for_pauses});
    std::vector<std::string> sums, terms;
    for (const std::string& sum : boost::iter_split(sums, text, boost::first_finder(" <= "))) {
      relation.sums.push_back({sum});
      for (const std::string& term : boost::iter_split(terms, sum, boost::first_finder(" + ")))
        relation.sums.back().terms.push_back(number_of_term(term));
    }
  }

  size_t number_of_term(const std::string& term) {
    const auto [entry, is_new] = terms_.try_emplace(term, terms_.size());
    if (!is_new) return entry->second;
    const bool is_constant = std::isdigit(term.front()) != 0;
    constants_.push_back(is_constant ? std::optional(std::stoull(term)) : std::nullopt);
    const size_t type_end = term.find_first_of("(."), dot = term.find('.');
    if (!is_constant) {
      const std::string when = type_end == dot ? "" : term.substr(type_end + 1, dot - type_end - 2) + " GC";
      sources_["jdk." + term.substr(0, type_end)].push_back({when, term.substr(dot + 1), entry->second});
    }
    return entry->second;
  }

  void check(const Event& event) override {
    if (event.is("jdk.AllocationRequiringGC")) ++failed_allocations_;
    if (event.is("jdk.G1HeapRegionTypeChange")) follow_region(event);
    if (event.is("jdk.MetaspaceGCThreshold")) follow_threshold(event);
    const auto sources = sources_.find(event.type);
    const bool is_phase = event.type.starts_with("jdk.GCPhase");
    if ((sources == sources_.end() && !is_phase) || !event.has("gcId")) return;

    const uint64_t id = event.number("gcId");
    Collection& collection = open_[id];
    if (collection.values.empty()) collection.values = constants_;
    if (sources != sources_.end()) gather(event, sources->second, collection.values);
    if (is_phase) {
      collection.phases_start_ns = std::min(collection.phases_start_ns, event.start_ns);
      collection.phases_end_ns = std::max(collection.phases_end_ns, event.start_ns + event.duration_ns);
    }
    if (event.is("jdk.GarbageCollection")) judge(event, open_.extract(id).mapped());
    if (open_.size() > kMaxOpenCollections) open_.erase(open_.begin());
  }

  static void gather(const Event& event, const std::vector<Source>& sources, Values& values) {
    const std::string_view when = event.has("when") ? std::string_view(event.text("when")) : "";
    for (const Source& source : sources) {
      if (source.when != when || (source.field != "duration" && !event.has(source.field))) continue;
      const uint64_t value = source.field == "duration" ? event.duration_ns : event.number(source.field);
      values[source.term] = (when.empty() ? values[source.term].value_or(0) : 0) + value;
    }
  }

  void judge(const Event& event, const Collection& collection) {
    const uint64_t id = event.number("gcId");
    const bool is_pause = !is_concurrent_collection(event);
    for (const Relation& relation : relations_) {
      if (is_pause || !relation.is_for_pauses) judge(id, relation, collection.values);
    }
    if (collection.phases_start_ns < event.start_ns ||
        collection.phases_end_ns > event.start_ns + event.duration_ns) {
      report("wrong-figure", fmt::format("a phase of GC({}) lies outside the time of that collection", id));
    }
    const bool is_young = event.text("name") == "G1New" || event.text("name") == "ParallelScavenge";
    if (is_young && event.has("cause"))
      collections_for_allocations_ += std::ranges::count(kAllocationCauses, event.text("cause"));
  }

  void judge(uint64_t id, const Relation& relation, const Values& values) {
    const auto total = [&](const Sum& sum) -> std::optional<uint64_t> {
      uint64_t result = 0;
      for (const size_t term : sum.terms) {
        if (!values[term]) return std::nullopt;
        result += *values[term];
      }
      return result;
    };
    for (size_t index = 1; index < relation.sums.size(); ++index) {
      const Sum &lower = relation.sums[index - 1], &higher = relation.sums[index];
      const std::optional<uint64_t> low = total(lower), high = total(higher);
      if (!low || !high) continue;
      ++judged_relations_;
      if (*low <= *high) continue;
      report("wrong-figure", fmt::format("in GC({}), {} must be at most {}, but they are {} and {}", id,
                                         lower.text, higher.text, *low, *high));
    }
  }

  void follow_region(const Event& event) {
    const auto [known, is_first] = region_types_.try_emplace(event.number("index"), event.text("from"));
    if (known->second != event.text("from")) {
      report("missing-event",
             fmt::format("region {} changes from '{}', but its last jdk.G1HeapRegionTypeChange was to '{}'",
                         known->first, event.text("from"), known->second));
    }
    known->second = event.text("to");
  }

  void follow_threshold(const Event& event) {
    const uint64_t old_bytes = event.number("oldValue");
    if (threshold_bytes_.value_or(old_bytes) != old_bytes) {
      report("missing-event",
             fmt::format(
                 "the metaspace threshold moves from {}, but its last jdk.MetaspaceGCThreshold was to {}",
                 old_bytes, threshold_bytes_.value_or(0)));
    }
    threshold_bytes_ = event.number("newValue");
  }

  std::vector<Relation> relations_;
  std::map<std::string, size_t> terms_;
  Values constants_;
  std::unordered_map<std::string, std::vector<Source>> sources_;  // by the type of event

  std::map<uint64_t, Collection> open_;  // by id
  std::unordered_map<uint64_t, std::string> region_types_;
  std::optional<uint64_t> threshold_bytes_;
  uint64_t failed_allocations_ = 0, collections_for_allocations_ = 0, judged_relations_ = 0;
};

}  // namespace

std::unique_ptr<Checker> make_figure_checker(const RunFacts* facts, FindingSink sink) {
  return std::make_unique<FigureChecker>(facts, std::move(sink));
}

}  // namespace heapstress
