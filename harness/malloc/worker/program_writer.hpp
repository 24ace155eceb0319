#pragma once

#include <string>

#include "harness/malloc/worker/call_shrinker.hpp"

// Writes programs that exit non-zero on the library, and with zero on glibc.
namespace heapstress::malloc_worker {

struct Program {
  std::string text;  // without its heading
  bool is_cpp = false;
};

Program program_of_script(const FailingScript& script, const HostSpec& host);

// Threads that swap blocks of one size for two seconds, while the main thread may fork.
Program program_of_race(size_t size, bool forks, const shared_state& state, const HostSpec& host);

}  // namespace heapstress::malloc_worker
