#pragma once

#include <string>

#include "harness/model/case_spec.hpp"

namespace heapstress {

// For a case with the flags of a header from OpenJDK. Takes out each flag of HotSpot's that the allocator
// does not know and that asks for what happens anyway. Returns why the case must be skipped if one asks for
// something else, and otherwise "". A flag that HotSpot does not have either stays, to be refused.
std::string adapt_hotspot_flags(CaseSpec& spec);

}  // namespace heapstress
