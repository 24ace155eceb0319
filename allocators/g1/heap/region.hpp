#pragma once

#include <atomic>
#include <memory>

#include "allocators/g1/remset/remembered_set.hpp"
#include "allocators/kit/tracing/address.hpp"

namespace heapstress::g1 {

using kit::Address;
using kit::Range;

enum class RegionType : uint8_t { kFree, kEden, kSurvivor, kOld, kStartsHumongous, kContinuesHumongous };
inline constexpr size_t kRegionTypeCount = 6;

/// What a scan needs to know of a reference's target. Zero, for most old regions, means "nothing to do".
using RegionFlags = uint8_t;
inline constexpr RegionFlags kYoung = 1;
inline constexpr RegionFlags kTracked = 2;  // has a remembered set
// These two are set only during an evacuation pause.
inline constexpr RegionFlags kInCollectionSet = 4;
inline constexpr RegionFlags kReclaimCandidate = 8;  // a humongous object that is freed unless it is reached

/// Except for the top, a region that is in use changes only while the world is stopped.
class Region {
 public:
  uint32_t index = 0;
  Address bottom = 0, end = 0;
  Address humongous_start = 0;  // of the object that a humongous region is part of

  /// Objects below this existed when the running marking began. Those above it count as live.
  Address marking_top = 0;
  /// The same for the last marking that finished.
  Address marked_top = 0;
  /// How far the rebuilding of remembered sets has to scan.
  Address rebuild_top = 0;
  /// How far each bitmap may have bits set. Unlike the three above, these outlast the region's contents.
  Address next_marks_limit = 0, completed_marks_limit = 0;

  /// Only humongous objects and candidates for mixed collections have one.
  std::unique_ptr<RememberedSet> remembered_set;
  bool remembered_set_is_complete = false;

  RegionType type() const { return type_; }
  Address top() const { return top_.load(std::memory_order_relaxed); }
  size_t used_bytes() const { return top() - bottom; }
  bool is_pinned() const { return pins_ > 0; }
  bool is_free() const { return type_ == RegionType::kFree; }
  bool is_young() const { return type_ == RegionType::kEden || type_ == RegionType::kSurvivor; }
  bool is_humongous() const { return type_ >= RegionType::kStartsHumongous; }
  bool is_old_or_humongous() const { return type_ >= RegionType::kOld; }

 private:
  friend class RegionTable;

  RegionType type_ = RegionType::kFree;
  uint64_t pins_ = 0;
  std::atomic<Address> top_ = 0;
};

}  // namespace heapstress::g1
