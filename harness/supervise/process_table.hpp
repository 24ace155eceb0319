#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace heapstress {

// A process or a thread, as /proc shows it.
struct ProcessEntry {
  pid_t id = 0;
  pid_t parent = 0;
  char state = '?';
  uint64_t resident_bytes = 0;
  std::string name;
};

std::optional<ProcessEntry> read_process(pid_t process);
std::vector<ProcessEntry> threads_of(pid_t process);
std::vector<ProcessEntry> descendants_of(pid_t ancestor);  // each after its parent

}  // namespace heapstress
