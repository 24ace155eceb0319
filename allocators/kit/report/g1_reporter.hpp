#pragma once

#include <array>
#include <memory>

#include "allocators/kit/report/mmu_tracker.hpp"
#include "allocators/kit/report/reporter.hpp"

namespace heapstress::kit {

class G1Events;

// Pauses are reported with the world stopped. A cycle and its phases are reported by one thread at a time,
// and may overlap pauses.
class G1Reporter : public Reporter {
 public:
  // Announces the configuration. Throws OptionError for a log that cannot be written.
  G1Reporter(const hs_host& host, const Options& options, Runtime& runtime,
             const Configuration& configuration);
  ~G1Reporter();

  void begin(G1Pause& pause);
  void end(G1Pause& pause);
  void begin(G1Full& full);
  void end(G1Full& full);

  // Call `begin` after the end of the pause that starts the cycle. An aborted cycle is announced as a
  // collection like any other.
  void begin(G1Cycle& cycle);
  void end(G1Cycle& cycle);
  void begin(const G1Cycle& cycle, ConcurrentPhase phase);
  void end(const G1Cycle& cycle, ConcurrentPhase phase);
  void begin(const G1Cycle& cycle, G1CyclePause& pause);
  void end(G1Cycle& cycle, G1CyclePause& pause);

  // From any thread. The types are "Free", "Eden", "Survivor", "Old", "Starts Humongous" and
  // "Continues Humongous".
  void region_changed(uint32_t index, const char* from, const char* to, uintptr_t start, uint64_t used_bytes);

 private:
  void report_mmu(const Stamp& stamp);

  std::unique_ptr<G1Events> events_;
  MmuTracker mmu_;
  std::array<uint64_t, static_cast<size_t>(ConcurrentPhase::kCount)> phase_start_ns_{};
};

}  // namespace heapstress::kit
