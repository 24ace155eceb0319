#pragma once

#include <heapstress/plugin.h>

#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace heapstress {

std::span<const hs_option> declared_options(const hs_plugin& plugin);
std::string spelling_of(const hs_option& option);  // as "-XX:MaxGCPauseMillis=N"

// What the last of `flags` that sets this option gives it: "true" or "false" for a switch.
std::optional<std::string> value_of_option(const std::vector<std::string>& flags, const std::string& name);

// The -Xmx of `flags`; without one, `usual_bytes` or as much more as -Xms, -Xmn and a region size need.
uint64_t max_heap_bytes_for(const std::vector<std::string>& flags, uint64_t usual_bytes);

// The user's flags after those of a workload's preferences that the plugin knows and the user has not
// overruled.
std::vector<std::string> merge_flags(const hs_plugin& plugin, const std::vector<std::string>& preferred,
                                     const std::vector<std::string>& users);

// -X flags, read against the options that a plugin declares.
class HeapFlags {
 public:
  // Throws a UsageError that names the flag at fault.
  HeapFlags(const hs_plugin& plugin, const std::vector<std::string>& flags);

  const hs_option_value* values() const { return values_.data(); }
  // X of -XX:+UseXGC, or empty.
  const std::string& requested_collector() const { return requested_collector_; }

 private:
  void read(const hs_plugin& plugin, const std::string& flag);

  std::vector<hs_option_value> values_;
  std::deque<std::string> texts_;
  std::string requested_collector_;
};

}  // namespace heapstress
