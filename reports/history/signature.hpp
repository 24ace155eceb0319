#pragma once

#include <string>

#include "harness/model/case_result.hpp"

namespace heapstress {

// The finding that a failed case is grouped by. A case without one gets one, made of its verdict and reason.
Finding& principal_finding(CaseResult& result);

// What the hits of one bug have in common: "g1: crash in copy_object < scan_card < evacuate".
std::string signature_of(const Finding& finding, const std::string& allocator, const std::string& test);

}  // namespace heapstress
