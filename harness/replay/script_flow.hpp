#pragma once

#include <array>

#include "harness/model/operation.hpp"

namespace heapstress {

// Which object each operation of a script works on, as far as that follows from the script alone. An object
// is named by the place of the operation that made it, plus one. This only guides edits, which are all tried.
struct OperationFlow {
  static constexpr uint32_t kNullObject = 0, kUnknownObject = UINT32_MAX;

  std::array<uint32_t, 5> inputs{};  // the object in each register argument, before the operation
  int result_argument = -1;          // the argument that names the register it writes
  uint32_t result = kNullObject;
  bool reads_result_register = false;  // an exchange does
  bool is_idle = false;                // it changes nothing

  bool reads_argument(int index) const { return index != result_argument || reads_result_register; }
};

std::vector<OperationFlow> trace_flow(const Script& script);

bool makes_object(OpCode code);

}  // namespace heapstress
