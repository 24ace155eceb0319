#include "harness/run/limits.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <string>
#include <thread>

#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/base/units.hpp"
#include "harness/model/finding.hpp"

namespace heapstress {
namespace {

// Under the schedule of an instrumented build, this is the one clock that is not virtual.
uint64_t real_now_ns() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * uint64_t{1'000'000'000} + now.tv_nsec;
}

double real_seconds_since(uint64_t start_ns) { return static_cast<double>(real_now_ns() - start_ns) / 1e9; }

}  // namespace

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
  return dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes") != nullptr ||
         environment_variable("LD_PRELOAD").find("vgpreload") != std::string::npos;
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

void RunLimit::start_clock() {
  uint64_t unset = 0;
  if (start_ns_.compare_exchange_strong(unset, real_now_ns())) start_processor_ticks_ = std::clock();
}

bool RunLimit::grants_iteration(uint64_t done_by_thread, const std::function<Proof()>& prove) {
  const CaseSpec& spec = plan_.spec;
  if (expired_ || has_done_enough(done_by_thread, prove)) return false;
  if ((spec.total_iterations != 0 && iterations_ >= spec.total_iterations) || is_time_up(prove)) {
    expired_ = true;
    return false;
  }
  ++iterations_;
  return true;
}

bool RunLimit::has_done_enough(uint64_t done_by_thread, const std::function<Proof()>& prove) {
  constexpr uint64_t kMostTimesOver = 16, kMostTimesOverForHopes = 6;
  const uint64_t wanted = plan_.spec.iterations;
  if (wanted == 0 || done_by_thread < wanted) return false;
  if (!plan_.spec.modes.until_proved || is_proved_ || done_by_thread / kMostTimesOver >= wanted) return true;
  if (done_by_thread % wanted != 0) return false;
  const Proof proof = prove();
  if (done_by_thread / wanted < kMostTimesOverForHopes ? proof.is_all_seen() : proof.missing().empty())
    is_proved_ = true;
  return is_proved_;
}

double RunLimit::processor_seconds() const {
  return static_cast<double>(std::clock() - start_processor_ticks_) / CLOCKS_PER_SEC;
}

// Processor time too, so that neither a busy machine nor a suspended job counts against the workload.
bool RunLimit::is_stuck_in_set_up() const {
  constexpr double kLongestSetUpSeconds = 30;
  if (iterations_ != 0 || start_ns_ == 0 || plan_.spec.kind != CaseKind::kStressor) return false;
  const double allowed_seconds = plan_.spec.seconds + kLongestSetUpSeconds;
  return real_seconds_since(start_ns_) > allowed_seconds && processor_seconds() > allowed_seconds;
}

// Whether the stress happens must not depend on what else the machine is doing. So a run with a time limit
// may go on until it has had the processor time that an idle machine would have given it.
bool RunLimit::may_run_over(double seconds) const {
  constexpr double kLongestSecondsOver = 30;
  if (seconds > plan_.spec.seconds + kLongestSecondsOver) return false;
  if (plan_.runs_until_proved) return true;
  const uint32_t processors = std::min(plan_.spec.threads, std::thread::hardware_concurrency());
  return processor_seconds() < plan_.spec.seconds * processors;
}

bool RunLimit::is_time_up(const std::function<Proof()>& prove) {
  constexpr uint64_t kNsBetweenProofs = 250'000'000;
  if (plan_.spec.seconds == 0) return false;
  const double seconds = real_seconds_since(start_ns_);
  if (seconds < plan_.spec.seconds) return false;
  if (!may_run_over(seconds)) return true;
  uint64_t due_ns = next_proof_ns_;
  if (real_now_ns() < due_ns ||
      !next_proof_ns_.compare_exchange_strong(due_ns, real_now_ns() + kNsBetweenProofs))
    return false;
  return plan_.runs_until_proved || plan_.spec.modes.until_proved ? prove().is_all_seen()
                                                                  : prove().missing().empty();
}

}  // namespace heapstress
