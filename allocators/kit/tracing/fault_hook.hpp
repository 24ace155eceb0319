// Hooks for the deliberate faults under tests/faulty: `if (HS_FAULT("name"))` guards the faulty step.
// In a shipped plugin the condition is the constant false, and the step is compiled out.
#pragma once

#ifdef HEAPSTRESS_FAULTS

namespace heapstress::kit {
/// Defined by the faulty build.
bool is_chosen_fault(const char* name);
}  // namespace heapstress::kit

#define HS_FAULT(name)                                                   \
  ([] {                                                                  \
    static const bool chosen = ::heapstress::kit::is_chosen_fault(name); \
    return chosen;                                                       \
  }())

#else
#define HS_FAULT(name) false
#endif
