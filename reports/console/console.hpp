#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>

#include "harness/model/run_result.hpp"

namespace heapstress {

// Standard output during a run. Any thread may call.
class Console {
 public:
  Console();
  ~Console();

  // One line that is redrawn on a terminal; when piped, a plain line every few seconds.
  void status(std::string_view line);

  void print(std::string_view text);  // as it is, above the progress line
  // One line, and then its findings with their stacks, its seed and its rerun command.
  void print_case(const CaseResult& result, const std::filesystem::path& result_folder);

 private:
  std::mutex mutex_;
  const bool on_terminal_;
  bool status_shown_ = false;
  std::atomic<bool> mid_line_ = false;
  const uint64_t start_ns_;
  uint64_t last_line_ns_;
};

// As jtreg's: "Test results: passed: 3; failed: 1".
std::string summary_line(const std::vector<CaseResult>& cases);

}  // namespace heapstress
