#pragma once

#include <heapstress/plugin.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace heapstress::kit {

// A flag's value that cannot be honoured. The text is one line for the user.
struct OptionError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A size as a flag would give it, such as "32m".
std::string flag_size(uint64_t bytes);

// Joins unterminated groups of options into the list that hs_plugin.options needs.
std::vector<hs_option> join_options(std::initializer_list<std::span<const hs_option>> groups);

// The values of declared options, by name. A name that was not declared throws std::logic_error.
// The values last only as long as the call to create_heap.
class Options {
 public:
  Options(const hs_option* declared, const hs_config& config) : declared_(declared), values_(config.values) {}

  bool is_set(std::string_view name) const { return find(name).is_set != 0; }
  bool enabled(std::string_view name, bool fallback = false) const { return number(name, fallback) != 0; }
  // A number or a size. A value that was given outside [least, most] throws OptionError.
  uint64_t number(std::string_view name, uint64_t fallback, uint64_t least = 0,
                  uint64_t most = UINT64_MAX) const;
  std::string_view text(std::string_view name, std::string_view fallback = {}) const;

 private:
  size_t index_of(std::string_view name) const;
  const hs_option_value& find(std::string_view name) const { return values_[index_of(name)]; }

  const hs_option* declared_;
  const hs_option_value* values_;
};

// Runs the body of create_heap. OptionError becomes HS_BAD_OPTION, and any other exception HS_FAILED.
hs_status guard_creation(char* error, size_t error_capacity, const std::function<void()>& create);

}  // namespace heapstress::kit
