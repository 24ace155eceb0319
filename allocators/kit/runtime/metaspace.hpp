// Memory that is charged to loaders. Each loader has an arena for class data and one for all else; an arena
// bumps through chunks of growing size, which return to their space when the loader is unloaded. A granule
// is committed while any chunk touches it.
#pragma once

#include <heapstress/tables.h>

#include <array>
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "allocators/kit/runtime/collector.hpp"
#include "allocators/kit/runtime/event_type.hpp"
#include "allocators/kit/runtime/extent_space.hpp"
#include "allocators/kit/runtime/metaspace_threshold.hpp"
#include "allocators/kit/runtime/roots.hpp"

namespace heapstress::kit {

struct MetaspaceSizes {
  uint64_t used_bytes = 0, committed_bytes = 0, reserved_bytes = 0;
};

struct MetaspaceUsage {
  MetaspaceSizes total, data, classes;
  uint64_t threshold_bytes = 0;
  uint64_t loaders_unloaded = 0;
};

class Metaspace {
 public:
  Metaspace(const hs_host& host, const Options& options, RuntimeHooks& hooks);

  // ---- From any thread. ----
  hs_token create_loader(hs_ref owner);
  // A safepoint. Null if the request cannot be met even after a full collection.
  void* allocate(hs_thread* thread, hs_token loader, uint32_t type, uint64_t bytes);
  bool is_loaded(hs_token loader) const;
  MetaspaceUsage usage() const;

  // ---- With the world stopped. ----
  void add_roots(RootSet& roots) { roots.add(RootKind::kLoaderOwners, owners_); }
  // After References::process in a trace of the whole heap. Releases the loaders of dead owners, leaves the
  // other owners at their survivors, and resizes the threshold.
  void unload(Liveness& liveness);

 private:
  struct Space {
    ExtentSpace memory;
    std::vector<uint32_t> chunks_in_granule;
    uint64_t used_bytes = 0, committed_bytes = 0;
  };
  struct Arena {
    std::vector<Extent> chunks;
    uint64_t cursor = 0;  // an offset within the last chunk's extent
    uint64_t used_bytes = 0;
  };
  struct Request {
    hs_token loader;
    uint32_t type;
    uint64_t bytes;
  };
  using Arenas = std::array<Arena, 2>;  // by HS_METADATA_ type

  void* try_allocate(const Request& request, bool may_expand);
  void* allocate_by_collecting(hs_thread* thread, const Request& request);
  bool add_chunk(Space& space, Arena& arena, uint64_t bytes, bool may_expand);
  void release(Space& space, const Arena& arena);
  uint64_t committed_bytes() const { return spaces_[0].committed_bytes + spaces_[1].committed_bytes; }
  void announce_threshold(uint64_t old_bytes, const char* updater) const;

  RuntimeHooks& hooks_;
  EventType threshold_event_, failure_event_, out_of_memory_event_;
  mutable Mutex mutex_;
  MetaspaceThreshold threshold_;
  std::array<Space, 2> spaces_;  // by HS_METADATA_ type
  std::unordered_map<hs_token, Arenas> arenas_;
  std::vector<hs_token> loaders_;  // in order of creation
  std::vector<hs_ref> owners_;     // one for each of loaders_
  hs_token last_token_ = 0;
  uint64_t loaders_unloaded_ = 0;
  uint64_t committed_after_unloading_bytes_ = 0;
};

}  // namespace heapstress::kit
