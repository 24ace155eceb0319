#pragma once

#include <map>
#include <string>
#include <string_view>

namespace heapstress::suites {

// The names of @requires that a JVM decides, "vm.opt.final.NAME" for each of its flags among them. `printed`
// is what it prints for -XX:+PrintFlagsFinal -XshowSettings:properties with all flags unlocked, and
// `chosen_collector` is X of the run's -XX:+UseXGC, or empty.
std::map<std::string, std::string> jvm_properties(std::string_view printed,
                                                  const std::string& chosen_collector);

}  // namespace heapstress::suites
