#include "allocators/kit/runtime/metaspace.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace heapstress::kit {
namespace {

constexpr uint64_t kSmallestChunkBytes = 1 << 10;
// An arena's chunks double this many times, up to a granule.
constexpr size_t kChunkDoublings = 6;
constexpr uint64_t kFirstSegmentBytes = 4 << 20;
static_assert(ExtentSpace::kSegmentGapBytes % kMetaspaceGranuleBytes == 0);

// Each segment at least doubles the space, so there are few.
std::optional<Extent> allocate_or_grow(ExtentSpace& memory, uint64_t bytes) {
  if (const std::optional<Extent> extent = memory.allocate(bytes)) return extent;
  memory.add_segment(
      std::max({kFirstSegmentBytes, memory.reserved_bytes(), round_up(bytes, kMetaspaceGranuleBytes)}));
  return memory.allocate(bytes);
}

template <class Visit>
void for_each_granule(Extent extent, Visit visit) {
  const uint64_t limit = divide_up(extent.end(), kMetaspaceGranuleBytes);
  for (uint64_t granule = extent.offset / kMetaspaceGranuleBytes; granule < limit; ++granule) visit(granule);
}

void announce_request(const EventType& event, uint32_t type, uint64_t bytes) {
  const bool is_class = type == HS_METADATA_CLASS;
  event.emit({field("hiddenClassLoader", 0), field("size", bytes),
              text_field("metadataType", is_class ? "Class" : "Metadata"),
              text_field("metaspaceObjectType", is_class ? "Class" : "Method")});
}

}  // namespace

Metaspace::Metaspace(const hs_host& host, const Options& options, RuntimeHooks& hooks)
    : hooks_(hooks),
      threshold_event_(host, "jdk.MetaspaceGCThreshold"),
      failure_event_(host, "jdk.MetaspaceAllocationFailure"),
      out_of_memory_event_(host, "jdk.MetaspaceOOM"),
      threshold_(options) {}

hs_token Metaspace::create_loader(hs_ref owner) {
  const std::lock_guard lock(mutex_);
  arenas_.try_emplace(++last_token_);
  loaders_.push_back(last_token_);
  owners_.push_back(owner);
  return last_token_;
}

bool Metaspace::is_loaded(hs_token loader) const {
  const std::lock_guard lock(mutex_);
  return arenas_.contains(loader);
}

MetaspaceUsage Metaspace::usage() const {
  const std::lock_guard lock(mutex_);
  const auto sizes_of = [](const Space& space) {
    return MetaspaceSizes{space.used_bytes, space.committed_bytes, space.memory.reserved_bytes()};
  };
  const MetaspaceSizes data = sizes_of(spaces_[HS_METADATA_OTHER]);
  const MetaspaceSizes classes = sizes_of(spaces_[HS_METADATA_CLASS]);
  const MetaspaceSizes total{data.used_bytes + classes.used_bytes, committed_bytes(),
                             data.reserved_bytes + classes.reserved_bytes};
  return {total, data, classes, threshold_.bytes(), loaders_unloaded_};
}

void* Metaspace::allocate(hs_thread* thread, hs_token loader, uint32_t type, uint64_t bytes) {
  void* memory = nullptr;
  if (bytes <= threshold_.limit_bytes()) {
    const Request request{loader, type, round_up(std::max<uint64_t>(bytes, 1), kWordBytes)};
    memory = try_allocate(request, /*may_expand=*/false);
    if (memory == nullptr) memory = allocate_by_collecting(thread, request);
  }
  if (memory == nullptr) {
    announce_request(out_of_memory_event_, type, bytes);
    return nullptr;
  }
  return std::memset(memory, 0, bytes);
}

void* Metaspace::allocate_by_collecting(hs_thread* thread, const Request& request) {
  announce_request(failure_event_, request.type, request.bytes);
  hooks_.collect_for_metadata(thread, MetadataNeed::kThreshold, request.bytes);
  if (void* memory = try_allocate(request, /*may_expand=*/true)) return memory;
  // Other threads may take the room that a collection made before this one gets to it. That is no reason
  // to fail, so go on for as long as they do.
  for (;;) {
    hooks_.collect_for_metadata(thread, MetadataNeed::kLimit, request.bytes);
    if (void* memory = try_allocate(request, /*may_expand=*/true)) return memory;
    const std::lock_guard lock(mutex_);
    if (committed_bytes() <= committed_after_unloading_bytes_) return nullptr;
  }
}

void* Metaspace::try_allocate(const Request& request, bool may_expand) {
  const std::lock_guard lock(mutex_);
  Space& space = spaces_.at(request.type);
  Arena& arena = arenas_.at(request.loader)[request.type];
  if (arena.chunks.empty() || arena.chunks.back().end() - arena.cursor < request.bytes) {
    // Close to the limit, a chunk of just the size needed may fit where the usual one does not.
    const uint64_t needed_bytes = round_up(request.bytes, kSmallestChunkBytes);
    const uint64_t usual_bytes = kSmallestChunkBytes << std::min(arena.chunks.size(), kChunkDoublings);
    if (!add_chunk(space, arena, std::max(needed_bytes, usual_bytes), may_expand) &&
        !(may_expand && add_chunk(space, arena, needed_bytes, may_expand))) {
      return nullptr;
    }
  }
  arena.used_bytes += request.bytes;
  space.used_bytes += request.bytes;
  return space.memory.at(std::exchange(arena.cursor, arena.cursor + request.bytes));
}

bool Metaspace::add_chunk(Space& space, Arena& arena, uint64_t bytes, bool may_expand) {
  assert(mutex_.is_held());
  const std::optional<Extent> chunk = allocate_or_grow(space.memory, bytes);
  if (!chunk) return false;
  std::vector<uint32_t>& counts = space.chunks_in_granule;
  counts.resize(std::max(counts.size(), divide_up(chunk->end(), kMetaspaceGranuleBytes)));
  uint64_t fresh_bytes = 0;
  for_each_granule(*chunk, [&](uint64_t granule) {
    if (counts[granule] == 0) fresh_bytes += kMetaspaceGranuleBytes;
  });

  const uint64_t old_threshold_bytes = threshold_.bytes();
  if (committed_bytes() + fresh_bytes > (may_expand ? threshold_.limit_bytes() : old_threshold_bytes)) {
    space.memory.free(*chunk);
    return false;
  }
  if (committed_bytes() + fresh_bytes > old_threshold_bytes) {
    threshold_.expand_for(fresh_bytes);
    announce_threshold(old_threshold_bytes, "expand_and_allocate");
  }
  for_each_granule(*chunk, [&](uint64_t granule) { ++counts[granule]; });
  space.committed_bytes += fresh_bytes;
  arena.chunks.push_back(*chunk);
  arena.cursor = chunk->offset;
  return true;
}

void Metaspace::unload(Liveness& liveness) {
  assert(world_is_stopped());
  const std::lock_guard lock(mutex_);
  size_t kept = 0;
  for (size_t index = 0; index < loaders_.size(); ++index) {
    if (hs_ref owner = liveness.survivor(owners_[index])) {
      owners_[kept] = owner;
      loaders_[kept++] = loaders_[index];
      continue;
    }
    const auto dead = arenas_.extract(loaders_[index]);
    for (size_t type = 0; type < spaces_.size(); ++type) release(spaces_[type], dead.mapped()[type]);
    ++loaders_unloaded_;
  }
  loaders_.resize(kept);
  owners_.resize(kept);

  committed_after_unloading_bytes_ = committed_bytes();
  const uint64_t old_threshold_bytes = threshold_.bytes();
  threshold_.resize_after_unloading(committed_bytes());
  announce_threshold(old_threshold_bytes, "compute_new_size");
}

void Metaspace::release(Space& space, const Arena& arena) {
  assert(mutex_.is_held());
  space.used_bytes -= arena.used_bytes;
  for (const Extent chunk : arena.chunks) {
    space.memory.free(chunk);
    for_each_granule(chunk, [&](uint64_t granule) {
      if (--space.chunks_in_granule[granule] > 0) return;
      space.memory.discard({granule * kMetaspaceGranuleBytes, kMetaspaceGranuleBytes});
      space.committed_bytes -= kMetaspaceGranuleBytes;
    });
  }
}

void Metaspace::announce_threshold(uint64_t old_bytes, const char* updater) const {
  if (threshold_.bytes() == old_bytes) return;
  threshold_event_.emit(
      {field("oldValue", old_bytes), field("newValue", threshold_.bytes()), text_field("updater", updater)});
}

}  // namespace heapstress::kit
