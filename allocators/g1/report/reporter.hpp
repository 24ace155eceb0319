#pragma once

#include <array>
#include <deque>
#include <memory>

#include "allocators/g1/report/records.hpp"
#include "allocators/kit/report/reporter.hpp"

namespace heapstress::g1 {

class Events;

// Pause time within a sliding window. Pauses arrive in order and do not overlap; any one clock will do.
class MmuTracker {
 public:
  explicit MmuTracker(uint64_t window_ns) : window_ns_(window_ns) {}

  // Returns the pause time in the window that ends with this pause. One across its edge counts in part.
  uint64_t add_pause(uint64_t start_ns, uint64_t end_ns);

 private:
  struct Pause {
    uint64_t start_ns, end_ns;
  };

  uint64_t window_ns_;
  std::deque<Pause> pauses_;
  uint64_t total_ns_ = 0;  // of pauses_
};

// Pauses are reported with the world stopped. A cycle and its phases are reported by one thread at a time,
// and may overlap pauses.
class Reporter : public kit::Reporter {
 public:
  // Announces the configuration. Throws OptionError for a log that cannot be written.
  Reporter(const hs_host& host, const kit::Options& options, kit::Runtime& runtime,
           const kit::Configuration& configuration);
  ~Reporter();

  void begin(PauseRecord& pause);
  void end(PauseRecord& pause);
  void begin(FullRecord& full);
  void end(FullRecord& full);

  // Call `begin` after the end of the pause that starts the cycle. An aborted cycle is announced as a
  // collection like any other.
  void begin(CycleRecord& cycle);
  void end(CycleRecord& cycle);
  void begin(const CycleRecord& cycle, ConcurrentPhase phase);
  void end(const CycleRecord& cycle, ConcurrentPhase phase);
  void begin(const CycleRecord& cycle, CyclePauseRecord& pause);
  void end(CycleRecord& cycle, CyclePauseRecord& pause);

  // From any thread. The types are "Free", "Eden", "Survivor", "Old", "Starts Humongous" and
  // "Continues Humongous".
  void region_changed(uint32_t index, const char* from, const char* to, uintptr_t start, uint64_t used_bytes);

 private:
  void report_mmu(const kit::Stamp& stamp);
  void write_jdk8(const PauseRecord& pause);
  void write_jdk8(const FullRecord& full);
  void write_jdk8(const CyclePauseRecord& pause);

  std::unique_ptr<Events> events_;
  MmuTracker mmu_;
  std::array<uint64_t, static_cast<size_t>(ConcurrentPhase::kCount)> phase_start_ns_{};
};

}  // namespace heapstress::g1
