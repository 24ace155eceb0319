#include "allocators/kit/runtime/options.hpp"

#include <fmt/core.h>

#include <cstdio>

namespace heapstress::kit {

std::vector<hs_option> join_options(std::initializer_list<std::span<const hs_option>> groups) {
  std::vector<hs_option> list;
  for (const auto group : groups) {
    for (const hs_option& option : group) list.push_back(option);
  }
  list.push_back({});
  return list;
}

uint64_t Options::number(std::string_view name, uint64_t fallback, uint64_t least, uint64_t most) const {
  const hs_option_value& value = find(name);
  if (value.is_set == 0) return fallback;
  if (value.number < least) {
    throw OptionError(fmt::format("-XX:{}={} is too small: the least is {}", name, value.number, least));
  }
  if (value.number > most) {
    throw OptionError(fmt::format("-XX:{}={} is too large: the most is {}", name, value.number, most));
  }
  return value.number;
}

std::string_view Options::text(std::string_view name, std::string_view fallback) const {
  const hs_option_value& value = find(name);
  return value.is_set != 0 ? value.text : fallback;
}

const hs_option_value& Options::find(std::string_view name) const {
  for (size_t index = 0; declared_[index].name != nullptr; ++index) {
    if (name == declared_[index].name) return values_[index];
  }
  throw std::logic_error(fmt::format("the option {} is read but not declared", name));
}

hs_status guard_creation(char* error, size_t error_capacity, const std::function<void()>& create) {
  try {
    create();
    return HS_OK;
  } catch (const std::exception& failure) {
    std::snprintf(error, error_capacity, "%s", failure.what());
    return dynamic_cast<const OptionError*>(&failure) != nullptr ? HS_BAD_OPTION : HS_FAILED;
  }
}

}  // namespace heapstress::kit
