#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/malloc/worker/subject_process.hpp"
#include "harness/model/finding.hpp"
#include "stressors/malloc/catalogue.hpp"

namespace heapstress::subject {

// One fault of the library, with all its repeats folded in.
struct Symptom {
  Finding finding;
  // The same for repeats of this fault, in any workload. The reproducer is named after it.
  std::string identity;
  enum fault fault = FAULT_COUNT;   // FAULT_COUNT if it is the way that the subject ended
  std::optional<struct call> call;  // the one to blame
};

std::vector<Symptom> symptoms_of(const Outcome& outcome, const Spec& spec, const MallocWorkload& workload);

}  // namespace heapstress::subject
