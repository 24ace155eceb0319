#pragma once

#include "harness/app/result_folder.hpp"
#include "suites/selftest/fault_list.hpp"

namespace heapstress {

// Certifies a faulty allocator just as `heapstress certify` would, up to the first finding. The result has
// passed if there was one, and then holds that finding and the files of its case.
CaseResult try_to_catch(const KnownFault& fault, uint64_t seed, uint64_t jobs, ResultFolder& results);

}  // namespace heapstress
