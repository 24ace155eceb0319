#pragma once

#include <elfutils/libdwfl.h>

#include <map>
#include <memory>
#include <set>
#include <unordered_map>

#include "harness/model/finding.hpp"

namespace heapstress {

// Names the code of a process, inlined frames included. For one thread at a time.
//
// A library is read when an address first lies in it, and a compilation unit likewise, since most cases are
// over before all of that could be read.
class DebugInfo {
 public:
  // Of this process, with the libraries that it has loaded so far.
  DebugInfo();
  explicit DebugInfo(pid_t other_process);

  // Null if the process cannot be read.
  Dwfl* session() const { return session_.get(); }
  // One frame, after those that were inlined into it.
  const Stack& frames_at(uint64_t address);

 private:
  template <typename Value>
  using ByStart = std::map<uint64_t, std::pair<uint64_t, Value>>;  // with the end of each range
  struct Module {
    ByStart<const char*> symbols;
    ByStart<Dwarf_Die> units, functions;
    std::set<Dwarf_Off> units_read;
    Dwarf_Addr bias = 0;
  };

  Module& read(Dwfl_Module* module);
  static Stack source_frames(Module& module, uint64_t address);

  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  std::map<Dwfl_Module*, Module> modules_;
  std::unordered_map<uint64_t, Stack> frames_by_address_;
};

}  // namespace heapstress
