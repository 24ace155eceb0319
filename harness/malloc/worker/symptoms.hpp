#pragma once

#include <optional>
#include <string>
#include <vector>

#include "harness/malloc/worker/host_process.hpp"
#include "harness/model/finding.hpp"

namespace heapstress::malloc_worker {

// One fault of the library, with all its repeats folded in.
struct Symptom {
  Finding finding;
  // The same for repeats of this fault, in any workload. The reproducer is named after it.
  std::string identity;
  enum fault fault = FAULT_COUNT;             // FAULT_COUNT if it is the way that the host ended
  HostEnding ending = HostEnding::kFinished;  // kFinished if it is not
  int signal = 0;
  std::optional<struct call> call;       // the one to blame
  const sighting* first_seen = nullptr;  // within the outcome's state; null for an ending
  enum entry foreign_entry = MALLOC;     // as in the settings

  bool is_growth() const;
  bool is_corruption() const;  // which shows in one way or another by chance
  bool is_deliberate_crash() const;
};

std::vector<Symptom> symptoms_of(const Outcome& outcome, const HostSpec& spec);

}  // namespace heapstress::malloc_worker
