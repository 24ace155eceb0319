#pragma once

#include <dlfcn.h>

#include "harness/instrumented/runtime_interface.hpp"
#include "harness/model/finding.hpp"

namespace heapstress {

// Null unless the runtime was loaded before all else, so that it stands in for the C library's waits.
inline const instrumented::Runtime* find_runtime() {
  using Entry = const instrumented::Runtime* (*)();
  const auto entry = reinterpret_cast<Entry>(dlsym(RTLD_DEFAULT, instrumented::kRuntimeSymbol));
  return entry != nullptr ? entry() : nullptr;
}

// As opposed to code from a header that the allocator includes, the system's or ours.
inline bool is_allocators_own(const Frame& frame) {
  return !frame.file.starts_with("/usr/") && frame.file.find("/include/c++/") == std::string::npos &&
         !frame.file.ends_with("heapstress/object.h");
}

}  // namespace heapstress
