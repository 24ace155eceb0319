#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "harness/model/finding.hpp"

namespace heapstress {

// Deeper stacks lose their outermost frames.
constexpr size_t kMaxStackDepth = 256;

struct FunctionName {
  std::string_view scope;  // empty if there is none
  std::string_view name;
};

// Splits "a::b<c::d>::run" or "java.util.List.add" before its last part.
FunctionName split_function_name(std::string_view function);

// Whether `expected` is the function's whole name or its last parts: "run", "Loop::run" and "Loop.run" all
// name "app::Loop<int>::run<4>", and "un" does not.
bool frame_matches(const Frame& frame, std::string_view expected);

enum class FrameGaps { kAllowed, kForbidden };

// Whether the stack has the expected frames in this order, innermost first.
bool stack_matches(const Stack& stack, const std::vector<std::string>& expected,
                   FrameGaps gaps = FrameGaps::kAllowed);

// A symbol as a stack shows it: demangled and qualified, without return type, parameters or clone suffix.
std::string function_name(const char* symbol);

}  // namespace heapstress
