#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>

namespace heapstress::kit {

template <class... Args>
void append(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
  text += fmt::format(format, std::forward<Args>(args)...);
}

}  // namespace heapstress::kit
