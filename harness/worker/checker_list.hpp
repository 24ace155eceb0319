#pragma once

#include <string_view>

namespace heapstress {

struct CheckerSummary {
  std::string_view name, summary;
};

constexpr CheckerSummary kCheckers[] = {
    {"heap", "lost, corrupted, duplicated, overlapping and unzeroed objects; stale edges; pins and hashes"},
    {"references", "weak references, ephemerons and finalizers against the shadow graph"},
    {"reclamation", "garbage, loaders and finalizers that outlast full collections; false exhaustion"},
    {"event-counts", "events against the collector's counters and the bytes allocated"},
    {"event-stacks", "frames, thread and cause of the allocations that force collections"},
    {"mmu", "G1MMU events against the pauses and the flags"},
    {"gc-log", "each label of the GC log present at its level and absent below"},
    {"blocks", "a malloc library's blocks: overlap, alignment, contents, failure reports, footprint"},
};

}  // namespace heapstress
