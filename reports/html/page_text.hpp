#pragma once

#include <string>
#include <string_view>

#include "harness/model/model_json.hpp"

// How text from tests and allocators gets onto the page.
namespace heapstress::html {

constexpr size_t kNameBytes = 200;

// Valid UTF-8 with control characters made visible. Beyond `most_bytes`, the middle gives way to an ellipsis.
std::string readable(std::string_view bytes, size_t most_bytes);

// The same for the first line alone, which loses its end instead.
std::string readable_start(std::string_view bytes, size_t most_bytes);

// JSON that can stand in a script element, as it has no '<'.
std::string script_json(const Json& json);

// What is left of a share of the page.
class Room {
 public:
  explicit Room(size_t bytes) : bytes_left_(bytes) {}

  // False, with nothing taken, if `json` does not fit.
  bool take(const Json& json);
  // This room with `bytes` more.
  Room& widen(size_t bytes);

 private:
  size_t bytes_left_;
};

}  // namespace heapstress::html
