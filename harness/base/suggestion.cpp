#include "harness/base/suggestion.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace heapstress {
namespace {

size_t edit_distance_ignoring_case(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(to[column - 1]));
      const size_t best = std::min({diagonal + (same ? 0 : 1), row[column] + 1, row[column - 1] + 1});
      diagonal = std::exchange(row[column], best);
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view typed, const std::vector<std::string>& valid_names) {
  const std::string* nearest = nullptr;
  size_t nearest_distance = std::max<size_t>(2, typed.size() / 3) + 1;
  for (const std::string& name : valid_names) {
    const bool abbreviates = typed.size() >= 3 && name.starts_with(typed);
    const size_t distance = std::min(edit_distance_ignoring_case(typed, name), abbreviates ? 2 : SIZE_MAX);
    if (distance < nearest_distance) {
      nearest = &name;
      nearest_distance = distance;
    }
  }
  return nearest != nullptr ? "; did you mean '" + *nearest + "'?" : "";
}

}  // namespace heapstress
