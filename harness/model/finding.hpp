#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heapstress {

struct Frame {
  std::string function;  // qualified, without parameters
  std::string file;
  int line = 0;
  bool inlined = false;

  bool operator==(const Frame&) const = default;
};

using Stack = std::vector<Frame>;  // innermost first

struct ThreadStack {
  std::string thread;
  Stack frames;
};

enum class Grade {
  kViolation,  // breaks the plugin ABI, C, POSIX or the function's manual
  kDefect,     // a real fault that breaks no clause
  kNote,       // a permitted difference; never fails a run
};

struct Finding {
  std::string kind;  // as "stale-edge"
  Grade grade = Grade::kViolation;
  std::string message;
  std::string reproducer;  // a file: relative to the case's folder in a worker, to the result folder after
  std::vector<ThreadStack> stacks;
  std::vector<std::string> steps;  // of the shrunk case, for a person to read
  std::string signature;           // of its failure group, in a nightly run
};

// What a kind of finding means for a verdict. Tests and outside checkers may report further kinds.
struct FindingKind {
  // In place of a requirement: the one whose case reports the finding is broken.
  static constexpr std::string_view kOfItsCase = "*";
  // In place of a requirement: that sort of allocator never gets the finding.
  static constexpr std::string_view kNever = "";

  std::string_view name;
  Grade grade;  // the usual one
  // The requirement of a certificate that the finding breaks, in whichever case it turns up.
  std::string_view collector_requirement = kOfItsCase;
  std::string_view malloc_requirement = kNever;
};

std::span<const FindingKind> finding_kinds();
const FindingKind* find_finding_kind(std::string_view name);  // null if it is not one of ours

// A finding with the usual grade of its kind; a violation if the kind is not one of ours.
Finding make_finding(std::string kind, std::string message);

}  // namespace heapstress
