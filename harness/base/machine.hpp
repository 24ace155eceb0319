#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

// What this process may use of the machine: the hardware's, within its control groups' limits, of either
// version. `root` is where /proc and /sys are found.
namespace heapstress {

unsigned usable_cores(const std::filesystem::path& root = "/");
uint64_t usable_memory_bytes(const std::filesystem::path& root = "/");
uint64_t free_memory_bytes(const std::filesystem::path& root = "/");

// The setting under which even a modest request for memory can fail, as "'ulimit -v'", or "". Without one,
// Linux refuses only a request for more than the machine has.
std::string memory_rationing();

}  // namespace heapstress
