// Judges a collector's memory by what the kernel says of the process, and never by its own statistics.
//
// The footprint is the resident and swapped memory that no file backs, less what there was before the heap
// was made, and less what the harness has mapped or asked for since. The limit follows from the -Xmx that was
// asked for. It is generous, since side tables and a copy reserve may lie outside a sound collector's heap;
// a leak passes any limit in time.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "harness/model/finding.hpp"

namespace heapstress {

struct ProcessMemory {
  uint64_t bytes = 0;
  uint64_t threads = 0;

  static ProcessMemory read();
  static ProcessMemory parse(std::string_view proc_status);
};

// A sanitizer or valgrind keeps memory that cannot be told from the collector's.
bool is_memory_instrumented();

struct FootprintLimit {
  uint64_t heap_bytes = 0;  // as asked for
  bool is_virtual_machine = false;

  uint64_t bytes(uint64_t threads) const;
  std::optional<Finding> judge(uint64_t footprint_bytes, uint64_t threads, uint64_t collections) const;
};

}  // namespace heapstress
