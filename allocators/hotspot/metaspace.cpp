// A loader of the ABI is a real class loader. Its owner is an array, with no field to keep it in, so the
// plugin holds the loader until it sees that the owner has died. Unloading therefore takes two collections.
#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "allocators/hotspot/class_file.hpp"
#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/reserve.hpp"
#include "allocators/hotspot/whitebox.hpp"

namespace heapstress::hotspot {
namespace {

Constructor new_loader("heapstress/Loader", "()V");
StaticMethod<jlong> metaspace_used("heapstress/Beans", "metaspaceUsed", "()J");
WhiteBoxHook<jlong> allocate_metadata("allocateMetaspace", "(Ljava/lang/ClassLoader;J)J");
WhiteBoxHook<jlong> largest_metadata_bytes("maxMetaspaceAllocationSize", "()J");
WhiteBoxHook<jlong> metaspace_threshold("metaspaceCapacityUntilGC", "()J");

// JNI's weak references are cleared only after finalization, so an owner that is revived keeps its loader.
struct LoaderRecord {
  jweak owner = nullptr;
  jobject held_loader = nullptr;  // null once the owner has died
  jweak loader = nullptr;
  uint32_t classes = 0;
};

std::mutex loaders_mutex;
std::unordered_map<hs_token, LoaderRecord> loaders;
hs_token last_loader_token = 0;
uint64_t loaders_unloaded = 0;
uint64_t collections_at_last_release = 0;

bool is_cleared(jweak reference) { return env().IsSameObject(reference, nullptr); }

// True once the record is no longer needed.
bool follow_owner(LoaderRecord& record) {
  if (record.held_loader != nullptr && is_cleared(record.owner)) {
    env().DeleteGlobalRef(std::exchange(record.held_loader, nullptr));
  }
  if (!is_cleared(record.loader)) return false;
  env().DeleteWeakGlobalRef(record.owner);
  env().DeleteWeakGlobalRef(record.loader);
  return true;
}

// Remark also clears weak references, and is counted with the cleanup that follows it.
void follow_owners(bool even_if_nothing_was_counted) {
  const std::lock_guard lock(loaders_mutex);
  const hs_stats logged = finished_collections();
  const uint64_t collections = logged.young + logged.mixed + logged.full + logged.marking_cycles;
  if (std::exchange(collections_at_last_release, collections) == collections && !even_if_nothing_was_counted)
    return;
  for (auto entry = loaders.begin(); entry != loaders.end();) {
    const bool is_unloaded = follow_owner(entry->second);
    loaders_unloaded += is_unloaded ? 1 : 0;
    entry = is_unloaded ? loaders.erase(entry) : std::next(entry);
  }
}

hs_token create_loader(hs_thread* /*thread*/, hs_ref owner) noexcept {
  LoaderRecord record{.owner = env().NewWeakGlobalRef(object_of(owner))};
  reserve::ensure([&] { record.held_loader = env().NewGlobalRef(new_loader()); });
  record.loader = env().NewWeakGlobalRef(record.held_loader);
  const std::lock_guard lock(loaders_mutex);
  loaders[++last_loader_token] = record;
  return last_loader_token;
}

// The record stays where it is, since the caller holds the owner.
LoaderRecord& record_of(hs_token loader) {
  const std::lock_guard lock(loaders_mutex);
  return loaders.at(loader);
}

// Only defining a class takes class space, and the JVM decides how much.
bool try_to_charge(LoaderRecord& record, uint32_t type, uint64_t bytes) {
  follow_owners(false);
  const cycle_control::PossibleStall stall;
  try {
    reserve::restore();
    if (type == HS_METADATA_CLASS) {
      define_class(record.held_loader, "Class" + std::to_string(++record.classes), "method");
      return true;
    }
    // Half, because the JVM adds a header and aborts beyond its limit.
    const uint64_t piece_bytes = largest_metadata_bytes() / 2;
    for (uint64_t done = 0; done < bytes; done += piece_bytes) {
      allocate_metadata(record.held_loader, std::min(piece_bytes, bytes - done));
    }
    return true;
  } catch (const OutOfMemory&) {
    return false;
  }
}

// The collections of a first failure may have found dead owners, whose loaders only a second try can unload.
hs_status charge(hs_thread* /*thread*/, hs_token loader, uint32_t type, uint64_t bytes,
                 void** memory) noexcept {
  *memory = nullptr;
  LoaderRecord& record = record_of(loader);
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (try_to_charge(record, type, bytes)) return HS_OK;
  }
  return HS_OUT_OF_MEMORY;
}

int is_loaded(hs_thread* /*thread*/, hs_token loader) noexcept {
  const std::lock_guard lock(loaders_mutex);
  const auto entry = loaders.find(loader);
  return entry != loaders.end() && !is_cleared(entry->second.loader) ? 1 : 0;
}

void read_metaspace_stats(hs_thread* /*thread*/, hs_metaspace_stats* stats) noexcept {
  reserve::ensure([&] {
    stats->used_bytes = metaspace_used();
    stats->committed_bytes = metaspace_committed();
  });
  stats->threshold_bytes = metaspace_threshold();
  follow_owners(true);
  const std::lock_guard lock(loaders_mutex);
  stats->loaders_unloaded = loaders_unloaded;
}

}  // namespace

void release_loaders_of_dead_owners() { follow_owners(true); }

const hs_metaspace_table kMetaspaceTable = {.size = sizeof(hs_metaspace_table),
                                            .create_loader = create_loader,
                                            .allocate = charge,
                                            .is_loaded = is_loaded,
                                            .read_stats = read_metaspace_stats};

}  // namespace heapstress::hotspot
