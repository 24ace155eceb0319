// What the runtime learns by reading the instrumented libraries in memory.
#pragma once

#include <array>
#include <cstdint>

#include "harness/instrumented/runtime_interface.hpp"

// The functions that compilers call stand together, so that a call to one can be told from any other call.
#define HS_HOOK extern "C" [[gnu::visibility("default"), gnu::section("heapstress_hooks")]]

namespace heapstress::instrumented {

// A site is a call to the runtime, numbered by its place in the library. Calls are over four bytes long, so
// sites share a number only beyond 16 MiB of code.
constexpr uint32_t kSiteCount = 1 << 22;
extern constinit uintptr_t first_library_address;
inline uint32_t site_of(uintptr_t return_address) {
  return ((return_address - first_library_address) >> 2) % kSiteCount;
}

extern std::array<bool, kSiteCount> reached_edges;

// Finds the libraries that are linked to the runtime.
void note_loaded_libraries();
bool is_in_instrumented_library(uintptr_t address);
extern constinit uintptr_t main_code_start, main_code_bytes;
inline bool is_in_main_program(uintptr_t address) { return address - main_code_start < main_code_bytes; }

// What a thread may do between a return address and its next hook.
struct Continuation {
  bool may_synchronize = false;  // by inline assembly, or in some way that cannot be followed
  uintptr_t call_return = 0;     // it may call one function, which returns here
};
Continuation continuation_at(uintptr_t return_address);

void visit_functions(void (*visit)(const FunctionCoverage&, void* data), void* data);

}  // namespace heapstress::instrumented
