#include <algorithm>

#include "harness/model/finding.hpp"

namespace heapstress {
namespace {

constexpr std::string_view kOfItsCase = FindingKind::kOfItsCase;
constexpr std::string_view kNever = FindingKind::kNever;

constexpr FindingKind kFindingKinds[] = {
    // How a case ended
    {"crash", Grade::kViolation, kOfItsCase, kOfItsCase},
    {"hang", Grade::kDefect, kOfItsCase, kOfItsCase},
    {"deadlock", Grade::kDefect, kOfItsCase, kOfItsCase},
    {"thrashing", Grade::kDefect, kOfItsCase, kNever},
    {"memory-limit", Grade::kDefect, kOfItsCase, kOfItsCase},
    {"early-exit", Grade::kViolation, kOfItsCase, kOfItsCase},
    {"thread-not-run", Grade::kViolation, kOfItsCase, kNever},
    {"exception", Grade::kViolation, kOfItsCase, kNever},
    {"sanitizer", Grade::kViolation, kOfItsCase, kOfItsCase},
    // The heap of a collector
    {"lost-object", Grade::kViolation, kOfItsCase, kNever},
    {"stale-edge", Grade::kViolation, kOfItsCase, kNever},
    {"corrupted-object", Grade::kViolation, kOfItsCase, kNever},
    {"wrong-digest", Grade::kViolation, kOfItsCase, kNever},
    {"broken-ring", Grade::kViolation, kOfItsCase, kNever},
    {"broken-tree", Grade::kViolation, kOfItsCase, kNever},
    {"broken-promise", Grade::kViolation, kOfItsCase, kNever},
    {"duplicated-object", Grade::kViolation, "moving", kNever},
    {"misplaced-object", Grade::kViolation, "allocation", kNever},
    {"lost-write", Grade::kViolation, "races", kNever},
    {"wrong-weak", Grade::kViolation, "weak", kNever},
    {"wrong-ephemeron", Grade::kViolation, "ephemeron", kNever},
    {"wrong-finalizer", Grade::kViolation, "finalizer", kNever},
    {"broken-pin", Grade::kViolation, "pin", kNever},
    {"hash-changed", Grade::kViolation, "identity-hash", kNever},
    {"early-unload", Grade::kViolation, "metaspace", kNever},
    {"corrupted-metadata", Grade::kViolation, "metaspace", kNever},
    {"corrupted-code", Grade::kViolation, "code-cache", kNever},
    {"wrong-code-heap", Grade::kViolation, "code-cache", kNever},
    {"not-reclaimed", Grade::kViolation, "reclamation", kNever},
    {"wrong-statistics", Grade::kViolation, kOfItsCase, kNever},
    {"not-deterministic", Grade::kViolation, "stepping", kNever},
    {"out-of-memory", Grade::kViolation, kOfItsCase, kNever},
    // Both sorts of allocator
    {"overlap", Grade::kViolation, "allocation", kOfItsCase},
    {"not-zeroed", Grade::kViolation, "allocation", "A3 zeroing"},
    {"false-exhaustion", Grade::kViolation, "exhaustion", kOfItsCase},
    {"leak", Grade::kDefect, kOfItsCase, kOfItsCase},
    {"footprint", Grade::kDefect, kOfItsCase, kOfItsCase},
    // The schedule of an instrumented build
    {"data-race", Grade::kDefect, "races", kNever},
    {"racy-access", Grade::kNote, "races", kNever},
    {"hold", Grade::kNote, kNever, kNever},
    {"unscheduled", Grade::kNote, kOfItsCase, kNever},
    // Events and logs
    {"missing-event", Grade::kViolation, "events", kNever},
    {"doubled-event", Grade::kViolation, "events", kNever},
    {"invented-event", Grade::kViolation, "events", kNever},
    {"event-order", Grade::kViolation, "events", kNever},
    {"dropped-events", Grade::kDefect, "events", kNever},
    {"malformed-event", Grade::kViolation, "events", kNever},
    {"missing-stack", Grade::kViolation, "events", kNever},
    {"wrong-stack", Grade::kViolation, "events", kNever},
    {"wrong-thread", Grade::kViolation, "events", kNever},
    {"wrong-cause", Grade::kViolation, "events", kNever},
    {"wrong-figure", Grade::kViolation, "events", kNever},
    {"wrong-mmu", Grade::kViolation, "events", kNever},
    {"wrong-log", Grade::kViolation, kOfItsCase, kNever},
    // A malloc library
    {"foreign-symbol", Grade::kViolation, kNever, "A12 entry-points"},
    {"failure-report", Grade::kViolation, kNever, "A5 failure-reports"},
    {"errno-changed", Grade::kViolation, kNever, "A5 failure-reports"},
    {"errno-unset", Grade::kNote, kNever, "A5 failure-reports"},
    {"size-wrap", Grade::kViolation, kNever, "A4 size-arithmetic"},
    {"misaligned", Grade::kViolation, kNever, "A2 alignment"},
    {"usable-size", Grade::kViolation, kNever, "A1 no-overlap"},
    {"contents-lost", Grade::kViolation, kNever, kOfItsCase},
    {"program-failed", Grade::kViolation, kNever, kOfItsCase},
    {"fork-deadlock", Grade::kDefect, kNever, kOfItsCase},
    // What a run could not show
    {"no-stress", Grade::kNote, kOfItsCase, kNever},
    {"unconfirmed", Grade::kNote, kOfItsCase, kOfItsCase},
    {"wrong-clock", Grade::kNote, kNever, kNever},
    {"not-recorded", Grade::kNote, kNever, kNever},
    // Tests
    {"assertion", Grade::kViolation, kNever, kNever},
    {"unknown-collector", Grade::kViolation, kNever, kNever},
    {"exit-code", Grade::kDefect, kNever, kNever},
    {"compile-error", Grade::kDefect, kNever, kNever},
    {"unexpected-pass", Grade::kDefect, kNever, kNever},
};

}  // namespace

std::span<const FindingKind> finding_kinds() { return kFindingKinds; }

const FindingKind* find_finding_kind(std::string_view name) {
  const auto* found = std::ranges::find(kFindingKinds, name, &FindingKind::name);
  return found == std::end(kFindingKinds) ? nullptr : found;
}

Finding make_finding(std::string kind, std::string message) {
  const FindingKind* known = find_finding_kind(kind);
  return {.kind = std::move(kind),
          .grade = known != nullptr ? known->grade : Grade::kViolation,
          .message = std::move(message)};
}

}  // namespace heapstress
