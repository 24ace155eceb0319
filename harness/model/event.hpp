#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "harness/model/finding.hpp"

namespace heapstress {

struct EventField {
  std::string name;                                   // members of a struct are named with a dot
  std::variant<uint64_t, double, std::string> value;  // spans of time are nanoseconds
};

// One event, from a plugin or from any .jfr file.
struct Event {
  std::string type;  // as "jdk.GarbageCollection"
  uint64_t start_ns = 0;
  uint64_t duration_ns = 0;
  std::string thread;
  std::shared_ptr<const Stack> stack;  // null if it has none
  std::vector<EventField> fields;

  bool is(std::string_view of_type) const { return std::string_view(type) == of_type; }
  bool has(std::string_view name) const;
  // Both throw std::out_of_range, naming event and field, if there is no such field of that type.
  uint64_t number(std::string_view name) const;
  const std::string& text(std::string_view name) const;
};

}  // namespace heapstress
