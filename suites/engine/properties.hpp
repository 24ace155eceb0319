#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heapstress::suites {

struct Property {
  std::string name;
  std::vector<std::string> words;
  int line = 0;
};

// Reads the syntax of Java properties, which TEST.ROOT, TEST.properties and group files share.
std::vector<Property> parse_properties(std::string_view text);

}  // namespace heapstress::suites
