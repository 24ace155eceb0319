#include "harness/run/footprint.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <cstring>
#include <string>

#include "harness/base/files.hpp"
#include "harness/base/units.hpp"
#include "harness/model/finding_kinds.hpp"

namespace heapstress {

ProcessMemory ProcessMemory::read() { return parse(read_file("/proc/self/status")); }

ProcessMemory ProcessMemory::parse(std::string_view proc_status) {
  const auto number_after = [&](std::string_view label) -> uint64_t {
    const size_t place = proc_status.find(label);
    return place == std::string_view::npos
               ? 0
               : std::stoull(std::string(proc_status.substr(place + label.size())));
  };
  return {kKiB * (number_after("\nRssAnon:") + number_after("\nRssShmem:") + number_after("\nVmSwap:")),
          number_after("\nThreads:")};
}

bool is_memory_instrumented() {
  const char* preloaded = std::getenv("LD_PRELOAD");
  return dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes") != nullptr ||
         (preloaded != nullptr && std::strstr(preloaded, "vgpreload") != nullptr);
}

uint64_t FootprintLimit::bytes(uint64_t threads) const {
  // For fixed tables, and for the harness's event queue, symbols and checkers, which are not measured apart.
  constexpr uint64_t kFixedBytes = 64 * kMiB;
  // For its compilers, classes and recorder.
  constexpr uint64_t kVirtualMachineBytes = 384 * kMiB;
  // A stack or a malloc arena can get a huge page.
  constexpr uint64_t kThreadBytes = 2 * kMiB;
  return 2 * heap_bytes + kFixedBytes + threads * kThreadBytes +
         (is_virtual_machine ? kVirtualMachineBytes : 0);
}

std::optional<Finding> FootprintLimit::judge(uint64_t footprint_bytes, uint64_t threads,
                                             uint64_t collections) const {
  if (footprint_bytes <= bytes(threads)) return std::nullopt;
  return make_finding(
      "footprint",
      fmt::format("After {} collections, {} are resident besides the harness's own memory. For a heap of {} "
                  "the limit is {}, so the collector leaks memory or does not keep to -Xmx.",
                  collections, format_bytes(footprint_bytes), format_bytes(heap_bytes),
                  format_bytes(bytes(threads))));
}

}  // namespace heapstress
