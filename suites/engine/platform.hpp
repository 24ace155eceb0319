#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "harness/model/catalogue.hpp"
#include "suites/engine/description.hpp"

namespace heapstress::suites {

// X of the last -XX:+UseXGC, or "".
std::string collector_in(const std::vector<std::string>& flags);

// The values that @requires and ${name} read: the machine, the run's flags and the allocator.
class Platform {
 public:
  // Asked only when an expression needs the answer.
  using Describe = std::function<AllocatorInfo(const std::string& allocator)>;
  // Gives the `printed` of jvm_properties.
  using AskJvm = std::function<std::string(const std::string& jdk_home)>;

  // With no `allocator`, the collector flags of the run or of a test choose a bundled one.
  Platform(std::string allocator, std::vector<std::string> flags, Describe describe, AskJvm ask_jvm = {});

  static std::vector<std::string> names();
  static bool defines(const std::string& name);

  // "null" for a name that has no value.
  std::string value(const std::string& name, const TestDescription& test) const;

 private:
  const std::map<std::string, std::string>& jvm_values() const;  // empty unless the allocator is a JVM
  AllocatorInfo allocator_of(const TestDescription& test) const;
  bool offers_collector(const std::string& collector) const;
  std::string option_value(std::string_view option) const;
  bool is_flagless() const;

  std::string allocator_;
  std::vector<std::string> flags_;
  Describe describe_;
  AskJvm ask_jvm_;
  mutable std::optional<std::map<std::string, std::string>> jvm_values_;
};

// The spellings by which a problem list may name this machine, as "linux-x64".
std::set<std::string> host_platforms();

}  // namespace heapstress::suites
