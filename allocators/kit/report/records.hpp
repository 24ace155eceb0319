// What a collector tells its reporter. Events and logs are two views of these records. Strings must last as
// long as the process.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "allocators/kit/copying/copy_totals.hpp"
#include "allocators/kit/runtime/metaspace.hpp"
#include "allocators/kit/runtime/references.hpp"

namespace heapstress::kit {

namespace cause {
inline constexpr const char* kSystemGc = "System.gc()";
inline constexpr const char* kAllocationFailure = "Allocation Failure";
inline constexpr const char* kErgonomics = "Ergonomics";
inline constexpr const char* kMetadataThreshold = "Metadata GC Threshold";
inline constexpr const char* kRequestedYoung = "WhiteBox Initiated Young GC";
}  // namespace cause

inline constexpr uint64_t kNanosPerMilli = 1'000'000;

// Time that may be spent in several stretches.
struct Span {
  uint64_t start_ns = 0;  // of the first stretch; zero if there was none
  uint64_t duration_ns = 0;

  void add(uint64_t stretch_start_ns, uint64_t stretch_ns) {
    if (start_ns == 0) start_ns = stretch_start_ns;
    duration_ns += stretch_ns;
  }
  // Adds the stretch between two readings of the clock.
  void add_between(uint64_t from_ns, uint64_t to_ns) { add(from_ns, to_ns - from_ns); }
  bool recorded() const { return start_ns != 0; }
  uint64_t end_ns() const { return start_ns + duration_ns; }
};

// Adds its own lifetime to a span.
class ScopedSpan {
 public:
  ScopedSpan(const hs_host& host, Span& span) : host_(host), span_(span), start_ns_(host.now_ns()) {}
  ~ScopedSpan() { span_.add_between(start_ns_, host_.now_ns()); }
  ScopedSpan(const ScopedSpan&) = delete;
  ScopedSpan& operator=(const ScopedSpan&) = delete;

 private:
  const hs_host& host_;
  Span& span_;
  uint64_t start_ns_;
};

struct NamedSpan {
  const char* name;
  Span span;
};

struct Configuration {
  uint64_t initial_heap_bytes = 0, max_heap_bytes = 0;
  uint32_t parallel_threads = 0, concurrent_threads = 0;
  uint64_t pause_target_ms = 0;    // zero if there is none
  uint64_t pause_interval_ms = 0;  // zero if there is none
  uint64_t region_bytes = 0;       // zero if there is none
  uint32_t gc_time_ratio = 0;
};

// The names that logs and recordings give.
struct Collectors {
  const char* family;
  const char* young;
  const char* old;
  bool has_chosen_pause_target = false;  // a JVM's recording leaves out a default one
};

struct VirtualSpace {
  uintptr_t start = 0;
  uint64_t committed_bytes = 0, reserved_bytes = 0;
};

struct CpuTimes {
  uint64_t user_ns = 0, system_ns = 0;
};

// The part of a record that the reporter fills in: `begin` starts it and `end` completes it.
struct Stamp {
  uint32_t id = 0;
  Span time;
  CpuTimes cpu;
  MetaspaceUsage metaspace_before, metaspace_after;
};

// The collector sets `cause` and `before` ahead of `begin`, and all else ahead of `end`.
template <class Heap>
struct Collection {
  const char* cause = "No GC";
  Heap before, after;
  ReferenceCounts references;
  Stamp stamp;
};

}  // namespace heapstress::kit
