#include "allocators/kit/runtime/roots.hpp"

#include <algorithm>

namespace heapstress::kit {

void RootSet::reset(const hs_host& host) {
  for (Group& group : groups_) {
    group.pieces.clear();
    group.claimed.store(0, std::memory_order_relaxed);
  }
  uint32_t count = 0;
  const hs_root_range* ranges = host.roots(&count);
  for (const hs_root_range& range : std::span(ranges, count)) {
    add(static_cast<RootKind>(range.kind), {range.slots, range.count});
  }
}

void RootSet::add(RootKind kind, std::span<hs_ref> slots) {
  for (size_t first = 0; first < slots.size(); first += kRootPieceSlots) {
    const size_t count = std::min(kRootPieceSlots, slots.size() - first);
    groups_[static_cast<size_t>(kind)].pieces.push_back(slots.subspan(first, count));
  }
}

}  // namespace heapstress::kit
