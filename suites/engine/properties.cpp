#include "suites/engine/properties.hpp"

#include <algorithm>

#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

bool continues_on_next_line(std::string_view line) {
  const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
  return backslashes % 2 == 1;
}

Property parse_property(std::string_view entry, int line) {
  const size_t name_end = std::min(entry.find_first_of("=: \t"), entry.size());
  std::string_view value = trim(entry.substr(name_end));
  if (value.starts_with('=') || value.starts_with(':')) value.remove_prefix(1);
  return {std::string(entry.substr(0, name_end)), split_escaped_words(value), line};
}

}  // namespace

std::vector<Property> parse_properties(std::string_view text) {
  std::vector<Property> properties;
  const std::vector<std::string_view> lines = split(text, '\n');
  for (size_t index = 0; index < lines.size(); ++index) {
    std::string_view line = trim(lines[index]);
    if (line.empty() || line.starts_with('#') || line.starts_with('!')) continue;
    const int first_line = static_cast<int>(index) + 1;
    std::string entry;
    while (continues_on_next_line(line)) {
      entry.append(line.substr(0, line.size() - 1));
      line = ++index < lines.size() ? trim(lines[index]) : "";
    }
    properties.push_back(parse_property(entry.append(line), first_line));
  }
  return properties;
}

}  // namespace heapstress::suites
