#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "harness/replay/replay_file.hpp"

namespace heapstress {

struct ShrinkRequest {
  Replay replay;
  std::filesystem::path scratch_folder;  // made, and removed again
  double budget_seconds = 60;
  uint32_t jobs = 0;  // zero for one on each core
  std::function<void(const std::string& status)> on_progress;
};

struct Shrunk {
  Replay replay;       // a script, which has failed with the same kind of finding
  std::string origin;  // a sentence on the run that its operations came from
  uint64_t original_operations = 0;
  uint64_t trials = 0;
  bool ran_out_of_time = false;
};

// Whether the case is made of operations at all. A malloc finding's reproducer is minimal as it is.
bool can_shrink(const Replay& replay);

// Empty if no run in which the threads take turns gave that kind of finding within the budget.
std::optional<Shrunk> shrink(const ShrinkRequest& request);

// One sentence for each operation, as "r0[5] = r1".
std::vector<std::string> readable_steps(const Script& script);

// A .test file for `heapstress run` that holds the script.
std::string shrunk_test(const Replay& shrunk);

}  // namespace heapstress
