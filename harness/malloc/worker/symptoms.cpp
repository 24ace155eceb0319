#include "harness/malloc/worker/symptoms.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <span>

#include "harness/base/random.hpp"
#include "harness/base/units.hpp"
#include "harness/model/finding.hpp"
#include "harness/supervise/process.hpp"

namespace heapstress::malloc_worker {
namespace {

struct FaultDescription {
  const char* kind;
  bool differs_by_family = false;  // otherwise it lies beneath all entries, and which one showed it is chance
  const char* variety = "";
};

constexpr FaultDescription kFaults[FAULT_COUNT] = {{"overlap"},
                                                   {"misaligned", true},
                                                   {"not-zeroed"},
                                                   {"contents-lost"},
                                                   {"size-wrap", true},
                                                   {"usable-size"},
                                                   {"failure-report", true},
                                                   {"failure-report", false, "-new"},
                                                   {"failure-report", false, "-realloc-of-null"},
                                                   {"errno-changed"},
                                                   {"leak"},
                                                   {"leak", false, "-across-threads"},
                                                   {"leak", false, "-for-each-thread"},
                                                   {"footprint"},
                                                   {"false-exhaustion", true},
                                                   {"program-failed"},
                                                   {"assertion"},
                                                   {"errno-unset"}};

constexpr const char* kFamilyNames[FAMILY_COUNT] = {"malloc",  "calloc", "realloc",
                                                    "aligned", "valloc", "free"};

// The family whose fault explains that of `family`: all entries build on malloc, and valloc on memalign.
int root_family(const sighting* sightings, int family, bool differs_by_family) {
  if (!differs_by_family) {
    return static_cast<int>(
        std::find_if(sightings, sightings + family, [](auto& each) { return each.written; }) - sightings);
  }
  if (sightings[FAMILY_PLAIN].written) return FAMILY_PLAIN;
  return family == FAMILY_PAGES && sightings[FAMILY_ALIGNED].written ? FAMILY_ALIGNED : family;
}

std::string repeats_text(enum entry first, uint64_t entries, uint64_t hits) {
  std::set<std::string_view> named{entry_points[first].name};
  std::string others;
  for (int entry = 0; entry < ENTRY_COUNT; ++entry) {
    if ((entries >> entry & 1) != 0 && named.insert(entry_points[entry].name).second) {
      others += fmt::format("{}{}", others.empty() ? ", also through " : ", ", entry_points[entry].name);
    }
  }
  return hits > 1 ? fmt::format(" (seen {} times{})", hits, others) : "";
}

void add_sightings(const shared_state& state, enum fault fault, std::vector<Symptom>& symptoms) {
  const FaultDescription& description = kFaults[fault];
  const sighting* sightings = state.sightings[fault];
  for (int root = 0; root < FAMILY_COUNT; ++root) {
    uint64_t hits = 0;
    uint64_t entries = 0;
    for (int family = 0; family < FAMILY_COUNT; ++family) {
      if (!sightings[family].written || root_family(sightings, family, description.differs_by_family) != root)
        continue;
      hits += sightings[family].hits;
      entries |= sightings[family].entries;
    }
    if (hits == 0) continue;
    const sighting& first = sightings[root];
    std::string identity = std::string(description.kind) + description.variety;
    if (description.differs_by_family) identity += fmt::format("-{}", kFamilyNames[root]);
    symptoms.push_back({.finding = make_finding(description.kind,
                                                first.text + repeats_text(first.call.entry, entries, hits)),
                        .identity = identity,
                        .fault = fault,
                        .call = first.call,
                        .first_seen = &first,
                        .foreign_entry = first.foreign_entry});
  }
}

// The thread that crashed, or else the last one that is in the middle of something.
const actor* actor_to_blame(const shared_state& state) {
  if (state.crash.actor >= 0) return &state.actors[state.crash.actor];
  const actor* blamed = nullptr;
  for (const actor& each : state.actors) {
    if (each.activity != IDLE) blamed = &each;
  }
  return blamed;
}

std::string whereabouts(const shared_state& state, const actor* blamed, const HostSpec& spec) {
  if (state.stage == LOADING) return "at load, or in the first calls to malloc(n) and free(p)";
  if (state.command[0] != '\0') return fmt::format("in the command {}", state.command);
  if (state.stage == FINISHED) return "at the exit of the process, after the last free(p)";
  if (blamed == nullptr || blamed->activity == IDLE) {
    return fmt::format(
        "between calls to malloc(n) and free(p), as in fork() or a thread's start or exit, in {}",
        spec.workload);
  }
  char text[CALL_TEXT_BYTES];
  return fmt::format("{} {}", blamed->activity == CALLING ? "in" : "on touching the block from",
                     call_text(&blamed->call, text));
}

// The line in which a sanitizer, an assertion or the library says why it gave up.
std::string last_words(std::string_view errors) {
  constexpr size_t kLongest = 200;
  size_t start = std::min(errors.rfind("SUMMARY: "), errors.rfind("runtime error: "));
  errors = errors.substr(0, errors.find_last_not_of('\n') + 1);
  if (start == std::string_view::npos) start = errors.rfind('\n') + 1;
  return std::string(errors.substr(start, std::min(errors.find('\n', start) - start, kLongest)));
}

Finding ending_finding(const Outcome& outcome, const HostSpec& spec, const std::string& where) {
  const bool in_child = outcome.state->in_threaded_child;
  // POSIX does not promise a working malloc in the child of a threaded process.
  const Grade grade = in_child ? Grade::kDefect : Grade::kViolation;
  const std::string place = where + (in_child ? ", in the child after fork() among threads" : "");
  const std::string words = last_words(outcome.errors);
  const bool is_sanitizers = words.starts_with("SUMMARY: ") || words.starts_with("runtime error: ");
  switch (outcome.ending) {
    case HostEnding::kCrashed:
    case HostEnding::kExitedEarly:
      return {
          is_sanitizers ? "sanitizer" : "crash", grade,
          fmt::format("{} {}{}{}",
                      outcome.ending == HostEnding::kCrashed ? signal_name(outcome.code)
                                                             : fmt::format("exit with code {}", outcome.code),
                      place, words.empty() ? "" : "; ", words)};
    case HostEnding::kStalled:
      return {in_child ? "fork-deadlock" : "hang", grade, "stuck " + place};
    default:
      return make_finding("leak", fmt::format("resident memory passed {} with {} live, {}",
                                              format_bytes(spec.resident_limit_bytes),
                                              format_bytes(live_bytes(*outcome.state)), place));
  }
}

// A stray access is known by its instruction. Every failed check may end in the same few frames, so an abort
// is known by the whole way there.
std::string crash_identity(const crash& crash, bool is_deliberate) {
  uint64_t way = 0;
  for (const uintptr_t offset :
       std::span(crash.offsets, std::min<size_t>(crash.frame_count, CRASH_FRAME_COUNT)))
    way = mix(way + offset);
  return fmt::format("crash-at-{:x}{}", crash.offsets[0],
                     is_deliberate ? fmt::format("-{:04x}", way & 0xffff) : "");
}

Symptom ending_symptom(const Outcome& outcome, const HostSpec& spec) {
  const shared_state& state = *outcome.state;
  const actor* blamed = actor_to_blame(state);
  Symptom symptom{.finding = ending_finding(outcome, spec, whereabouts(state, blamed, spec)),
                  .ending = outcome.ending,
                  .signal = outcome.ending == HostEnding::kCrashed ? outcome.code : 0,
                  .foreign_entry = state.stage == RUNNING ? state.settings.foreign_entry : MALLOC};
  symptom.finding.stacks = outcome.stacks;
  symptom.identity = symptom.finding.kind;
  if (outcome.ending == HostEnding::kOverMemory) return symptom;
  if (blamed != nullptr && blamed->activity == CALLING) symptom.call = blamed->call;
  if (symptom.finding.kind == "fork-deadlock") return symptom;  // which call meets the lock is chance
  symptom.identity += fmt::format(
      "-{}", symptom.call ? kFamilyNames[entry_points[symptom.call->entry].family] : "outside-calls");
  if (state.crash.frame_count > 0)
    symptom.identity = crash_identity(state.crash, symptom.is_deliberate_crash());

  const bool new_had_to_fail = symptom.call && is_operator(symptom.call->entry) &&
                               symptom.call->entry < FREE &&
                               (symptom.call->handler != NO_HANDLER || symptom.call->size >> 57 != 0);
  if (new_had_to_fail && symptom.signal == SIGABRT && symptom.finding.kind == "crash") {
    char text[CALL_TEXT_BYTES];
    symptom.finding =
        make_finding(kFaults[WRONG_NEW_FAILURE].kind,
                     fmt::format("{} aborted, but must {}", call_text(&*symptom.call, text),
                                 throws(symptom.call->entry) ? "throw std::bad_alloc" : "return null"));
    symptom.identity = symptom.finding.kind + kFaults[WRONG_NEW_FAILURE].variety;
  }
  return symptom;
}

// Whatever goes wrong once another library's entry is mixed in has that one cause.
void blame_foreign_entry(Symptom& symptom) {
  symptom.finding = make_finding(
      "foreign-symbol", fmt::format("{} is left to glibc, and does not mix with the library's entries: {}",
                                    entry_points[symptom.foreign_entry].name, symptom.finding.message));
  symptom.identity = symptom.finding.kind;
}

}  // namespace

bool Symptom::is_growth() const {
  return fault == LEAK || fault == REMOTE_LEAK || fault == THREAD_LEAK || fault == FOOTPRINT ||
         ending == HostEnding::kOverMemory;
}

bool Symptom::is_corruption() const { return fault == OVERLAP || fault == CONTENTS_LOST; }

bool Symptom::is_deliberate_crash() const {
  return (signal == SIGABRT || signal == SIGILL || signal == SIGTRAP) &&
         (finding.kind == "crash" || finding.kind == "sanitizer");
}

std::vector<Symptom> symptoms_of(const Outcome& outcome, const HostSpec& spec) {
  std::vector<Symptom> symptoms;
  for (int index = 0; index < FAULT_COUNT; ++index)
    add_sightings(*outcome.state, static_cast<enum fault>(index), symptoms);
  // Other threads may trip over a broken heap while one reports it.
  const bool is_aftermath = outcome.state->was_stopped && !symptoms.empty();
  if (outcome.ending != HostEnding::kFinished && outcome.ending != HostEnding::kKilledFromOutside &&
      !is_aftermath) {
    symptoms.push_back(ending_symptom(outcome, spec));
  }
  for (Symptom& symptom : symptoms) {
    if (symptom.foreign_entry != MALLOC) blame_foreign_entry(symptom);
  }
  return symptoms;
}

}  // namespace heapstress::malloc_worker
