#pragma once

#include <span>
#include <string_view>

#include "harness/model/finding.hpp"

namespace heapstress {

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
