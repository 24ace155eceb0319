#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "harness/base/units.hpp"
#include "harness/model/catalogue.hpp"
#include "harness/run/checker.hpp"

namespace heapstress {

class Controller;
class Mutator;
class Proof;

// A stressor that asks for more touches little of its heap. It collects before its first iteration, which
// shows what an empty heap of that size costs.
constexpr uint64_t kVastHeapBytes = 4 * kGiB;

// A workload: plain functions that fit any plugin.
struct Stressor {
  std::string name;
  std::string summary;
  std::vector<std::string> needs;  // capabilities, without which the case is skipped
  std::vector<StressorOption> options;

  uint32_t threads = 4;
  uint64_t heap_bytes = 64 * kMiB;
  // Flags that sharpen the stress. Those that the plugin lacks or the user overrules are left out.
  std::vector<std::string> (*flags)(uint64_t heap_bytes, uint64_t seed) = nullptr;
  ExpectedTrigger trigger;
  // Whether it calls Mutator::on_new_thread under these options, which the plugin must be told of beforehand.
  bool (*starts_threads)(const std::map<std::string, uint64_t>& options) = nullptr;

  // Runs on every thread.
  void (*run)(Mutator& mutator, Controller& controller) = nullptr;
  // States what the counts must show if the stress happened.
  void (*prove)(Proof& proof) = nullptr;

  StressorRequirement requirement;  // only for --load; the profile places ours
};

}  // namespace heapstress
