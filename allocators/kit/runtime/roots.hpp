#pragma once

#include <heapstress/host.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

#include "allocators/kit/runtime/world.hpp"

namespace heapstress::kit {

// The host's kinds, with their HS_ROOT_ values, and then the runtime's own.
enum class RootKind : uint16_t {
  kThread,
  kStringTable,
  kUniverse,
  kJniHandles,  // includes pinned objects
  kMonitors,
  kProfiler,
  kManagement,
  kSystemDictionary,
  kLoaderGraph,
  kJvmti,
  kCodeCache,
  kFinalizerQueue,
  kLoaderOwners  // strong only for a collection that does not unload
};
inline constexpr size_t kRootKindCount = static_cast<size_t>(RootKind::kLoaderOwners) + 1;
static_assert(static_cast<int>(RootKind::kCodeCache) == HS_ROOT_KIND_COUNT);

// At most kRootPieceSlots slots, any of which may be null.
using RootPiece = std::span<hs_ref>;
inline constexpr size_t kRootPieceSlots = 1024;

// The roots of one pause, in pieces that workers claim. Filled by one thread while the world is stopped.
class RootSet {
 public:
  // Forgets all pieces and claims, and adds the host's roots.
  void reset(const hs_host& host) {
    assert(world_is_stopped());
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

  void add(RootKind kind, std::span<hs_ref> slots) {
    for (size_t first = 0; first < slots.size(); first += kRootPieceSlots) {
      const size_t count = std::min(kRootPieceSlots, slots.size() - first);
      groups_[static_cast<size_t>(kind)].pieces.push_back(slots.subspan(first, count));
    }
  }

  std::span<const RootPiece> pieces(RootKind kind) const { return of(kind).pieces; }
  bool has_unclaimed(RootKind kind) const {
    return of(kind).claimed.load(std::memory_order_relaxed) < of(kind).pieces.size();
  }
  // Each piece goes to one caller. Empty when none of that kind is left.
  RootPiece claim(RootKind kind) {
    if (!has_unclaimed(kind)) return {};
    Group& group = groups_[static_cast<size_t>(kind)];
    const size_t index = group.claimed.fetch_add(1, std::memory_order_relaxed);
    return index < group.pieces.size() ? group.pieces[index] : RootPiece{};
  }
  // Claims pieces of every kind until none is left, and calls visit(hs_ref*) for their non-null slots.
  template <class Visit>
  void claim_all(Visit&& visit) {
    for (size_t index = 0; index < kRootKindCount; ++index) {
      const auto kind = static_cast<RootKind>(index);
      for (RootPiece piece = claim(kind); !piece.empty(); piece = claim(kind)) {
        for (hs_ref& slot : piece) {
          if (slot != nullptr) visit(&slot);
        }
      }
    }
  }

 private:
  struct Group {
    std::vector<RootPiece> pieces;
    std::atomic<size_t> claimed{0};
  };
  const Group& of(RootKind kind) const { return groups_[static_cast<size_t>(kind)]; }

  std::array<Group, kRootKindCount> groups_;
};

}  // namespace heapstress::kit
