#pragma once

#include "harness/campaign/campaign.hpp"
#include "suites/selftest/fault_list.hpp"

namespace heapstress {

// Certifies a faulty allocator just as `heapstress certify` would, up to the first finding. The result has
// passed if there was one, and then holds that finding and the files of its case.
CaseResult try_to_catch(const KnownFault& fault, Campaign& campaign);

}  // namespace heapstress
