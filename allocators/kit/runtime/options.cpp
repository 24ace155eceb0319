#include "allocators/kit/runtime/options.hpp"

#include <fmt/format.h>

#include <cstdio>

namespace heapstress::kit {

std::string flag_size(uint64_t bytes) {
  std::string_view suffix;
  for (const std::string_view larger : {"k", "m", "g"}) {
    if (bytes == 0 || bytes % 1024 != 0) break;
    bytes /= 1024;
    suffix = larger;
  }
  return fmt::format("{}{}", bytes, suffix);
}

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
  if (value.number >= least && value.number <= most) return value.number;
  const auto spell = [&](uint64_t amount) {
    return declared_[index_of(name)].type == HS_OPTION_SIZE ? flag_size(amount) : std::to_string(amount);
  };
  const bool is_small = value.number < least;
  throw OptionError(fmt::format("-XX:{}={} is too {} is {}", name, spell(value.number),
                                is_small ? "small: the least" : "large: the most",
                                spell(is_small ? least : most)));
}

std::string_view Options::text(std::string_view name, std::string_view fallback) const {
  const hs_option_value& value = find(name);
  return value.is_set != 0 ? value.text : fallback;
}

size_t Options::index_of(std::string_view name) const {
  for (size_t index = 0; declared_[index].name != nullptr; ++index) {
    if (name == declared_[index].name) return index;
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
