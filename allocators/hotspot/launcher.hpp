#pragma once

#include <heapstress/plugin.h>
#include <jni.h>

#include <filesystem>
#include <stdexcept>

#include "allocators/hotspot/jdk.hpp"

namespace heapstress::hotspot {

struct RefusedFlags : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Starts the process's one JVM, which keeps its temporary files in `temporary_folder`. No thread stays
// attached. Throws RefusedFlags with the JVM's own words if it does not start.
JavaVM& launch_jvm(const Jdk& jdk, const hs_host& host, const hs_config& config,
                   const std::filesystem::path& temporary_folder);

}  // namespace heapstress::hotspot
