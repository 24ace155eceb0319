#pragma once

#include <string>

#include "harness/malloc/worker/symptoms.hpp"

// The texts of C programs that exit non-zero with the library preloaded, and with zero on glibc.
namespace heapstress::subject {

// Whether repeating the symptom's one call could show it; the workload `one_call` tells whether it does.
bool fits_one_call(const Symptom& symptom);
size_t one_call_repeats(const struct call& call);

std::string one_call_program(const Symptom& symptom, const Spec& spec);
// How to run the short program of stressors/malloc/sketches that may show the symptom, if there is one.
std::optional<Spec> sketch_for(const Symptom& symptom, Spec spec, const MallocWorkload& workload);
std::string sketch_program(const Spec& sketch);
// For a library that fails before main().
std::string load_program(const Spec& spec);
// The workload itself with its checks, from their installed sources.
std::string workload_program(const Symptom& symptom, const Spec& spec, const MallocWorkload& workload);

// What goes above each: the finding, and how to build and run the program.
std::string program_heading(const Symptom& symptom, const Spec& spec);

}  // namespace heapstress::subject
