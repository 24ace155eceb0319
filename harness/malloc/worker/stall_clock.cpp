#include "harness/malloc/worker/stall_clock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <fstream>

#include "harness/base/clock.hpp"

namespace heapstress::subject {
namespace {

constexpr double kLongestSampleSeconds = 0.1;
// So many spinning threads may keep the holder of their lock from a core for as long again.
constexpr double kThreadsPerDelay = 8;

int count_wakeful_threads(int process) {
  int wakeful = 0;
  std::error_code gone;
  for (std::filesystem::directory_iterator task(fmt::format("/proc/{}/task", process), gone), end;
       task != end; task.increment(gone)) {
    std::string line;
    std::getline(std::ifstream(task->path() / "stat"), line);
    const size_t name_end = line.rfind(") ");
    if (name_end == std::string::npos || line[name_end + 2] != 'S') ++wakeful;
  }
  return gone ? 1 : wakeful;
}

double cpu_seconds_of(int process) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &used);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

}  // namespace

double StallClock::advance_seconds(int process) {
  const double cpu_seconds = cpu_seconds_of(process);
  if (last_ns_ != 0) {
    const double elapsed = std::min(seconds_since(last_ns_), kLongestSampleSeconds);
    const int wakeful = count_wakeful_threads(process);
    const double running = (cpu_seconds - last_cpu_seconds_) / std::max(1.0, wakeful / kThreadsPerDelay);
    stalled_seconds_ += wakeful == 0 ? elapsed : std::clamp(running, 0.0, elapsed);
  }
  last_cpu_seconds_ = cpu_seconds;
  last_ns_ = now_ns();
  return stalled_seconds_;
}

}  // namespace heapstress::subject
