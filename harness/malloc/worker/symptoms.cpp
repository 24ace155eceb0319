#include "harness/malloc/worker/symptoms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <set>
#include <span>

#include "harness/base/units.hpp"

namespace heapstress::subject {
namespace {

struct FaultDescription {
  const char* kind;
  Grade grade;
  bool differs_by_family;  // otherwise it lies beneath all entries, and which one showed it is chance
  const char* variety = "";
};

constexpr FaultDescription kFaults[FAULT_COUNT] = {{"overlap", Grade::kViolation, false},
                                                   {"misaligned", Grade::kViolation, true},
                                                   {"not-zeroed", Grade::kViolation, false},
                                                   {"contents-lost", Grade::kViolation, false},
                                                   {"size-wrap", Grade::kViolation, true},
                                                   {"usable-size", Grade::kViolation, false},
                                                   {"failure-report", Grade::kViolation, true},
                                                   {"foreign-symbol", Grade::kViolation, false},
                                                   {"leak", Grade::kDefect, false},
                                                   {"leak", Grade::kDefect, false, "-across-threads"},
                                                   {"leak", Grade::kDefect, false, "-for-each-thread"},
                                                   {"false-exhaustion", Grade::kDefect, false},
                                                   {"errno-unset", Grade::kNote, false}};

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

void add_sightings(const subject_state& state, enum fault fault, std::vector<Symptom>& symptoms) {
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
    symptoms.push_back(
        {{description.kind, description.grade, first.text + repeats_text(first.call.entry, entries, hits)},
         identity,
         fault,
         first.call});
  }
}

// The thread that crashed, or else the last one that is in the middle of something.
const actor* actor_to_blame(const subject_state& state) {
  if (state.crash.actor >= 0) return &state.actors[state.crash.actor];
  const actor* blamed = nullptr;
  for (const actor& each : state.actors) {
    if (each.activity != IDLE) blamed = &each;
  }
  return blamed;
}

std::string whereabouts(const subject_state& state, const actor* blamed, const MallocWorkload& workload) {
  if (state.stage == LOADING) return "at load, or in the first calls to malloc(n) and free(p)";
  if (state.stage == FINISHED) return "at the exit of the process, after the last free(p)";
  if (blamed == nullptr || blamed->activity == IDLE) {
    return fmt::format(
        "between calls to malloc(n) and free(p), as in fork() or a thread's start or exit, in {}",
        workload.name);
  }
  char text[CALL_TEXT_BYTES];
  return fmt::format("{} {}", blamed->activity == CALLING ? "in" : "on touching the block from",
                     call_text(&blamed->call, text));
}

void add_crash_stack(const crash& crash, Symptom& symptom) {
  Stack stack;
  bool located = false;
  for (const auto& frame : std::span(crash.frames, crash.frame_count)) {
    const std::string_view library = frame.library;
    if (library.starts_with("heapstress-malloc")) break;
    const std::string place = fmt::format("{}+{:#x}", library, frame.offset);
    stack.push_back({frame.function[0] != '\0' ? fmt::format("{} ({})", frame.function, place) : place});
    // An abort or a bad copy ends in libc; the fault is known by the code that went there.
    if (!located && !library.starts_with("libc.so"))
      symptom.identity = fmt::format("crash-at-{:x}", frame.offset);
    located |= !library.starts_with("libc.so");
  }
  if (!stack.empty()) symptom.finding.stacks = {{"the crashing thread", stack}};
}

Finding ending_finding(const Outcome& outcome, const Spec& spec, const std::string& where) {
  const bool in_forked_child = outcome.state->forked_among_threads && outcome.state->child != 0;
  // POSIX does not promise a working malloc in the child of a threaded process.
  const Grade grade = in_forked_child ? Grade::kDefect : Grade::kViolation;
  const std::string place = where + (in_forked_child ? ", in the child after fork() among threads" : "");
  switch (outcome.ending) {
    case Ending::kCrashed:
      return {"crash", grade,
              fmt::format("SIG{} {}", outcome.code < SIGRTMIN ? sigabbrev_np(outcome.code) : "RT", place)};
    case Ending::kExitedEarly:
      return {"crash", grade, fmt::format("exit with code {} {}", outcome.code, place)};
    case Ending::kStalled:
      return {in_forked_child ? "fork-deadlock" : "hang", grade, "stuck " + place};
    case Ending::kOverTime:
      return {"hang", Grade::kDefect,
              fmt::format("still running after {:g} s, {}", spec.longest_seconds, place)};
    default:
      return {
          "leak", Grade::kDefect,
          fmt::format("resident memory passed {} with {} live, {}", format_bytes(spec.resident_limit_bytes),
                      format_bytes(live_bytes(*outcome.state)), place)};
  }
}

Symptom ending_symptom(const Outcome& outcome, const Spec& spec, const MallocWorkload& workload) {
  const actor* blamed = actor_to_blame(*outcome.state);
  Symptom symptom{ending_finding(outcome, spec, whereabouts(*outcome.state, blamed, workload))};
  symptom.identity = symptom.finding.kind;
  if (outcome.ending == Ending::kOverMemory || outcome.ending == Ending::kOverTime) return symptom;
  if (blamed != nullptr && blamed->activity == CALLING) symptom.call = blamed->call;
  if (symptom.finding.kind == "fork-deadlock") return symptom;  // which call meets the lock is chance
  symptom.identity += fmt::format(
      "-{}", symptom.call ? kFamilyNames[entry_points[symptom.call->entry].family] : "outside-calls");
  add_crash_stack(outcome.state->crash, symptom);
  return symptom;
}

}  // namespace

std::vector<Symptom> symptoms_of(const Outcome& outcome, const Spec& spec, const MallocWorkload& workload) {
  std::vector<Symptom> symptoms;
  for (int index = 0; index < FAULT_COUNT; ++index) {
    add_sightings(*outcome.state, static_cast<enum fault>(index), symptoms);
  }
  if (outcome.ending != Ending::kFinished) symptoms.push_back(ending_symptom(outcome, spec, workload));
  return symptoms;
}

}  // namespace heapstress::subject
