#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heapstress {

// "; did you mean 'NAME'?" for the valid name nearest to a mistyped one, or "" if none is close.
std::string suggestion(std::string_view typed, const std::vector<std::string>& valid_names);

}  // namespace heapstress
