#include "allocators/parallel/heap.hpp"

namespace heapstress::parallel {
namespace {

constexpr size_t kMaxTlabBytes = 256 << 10;
constexpr size_t kTlabsPerThread = 16;
// A TLAB is given up only when less than this share of it is left.
constexpr size_t kWasteDivisor = 8;

}  // namespace

Heap::Heap(const hs_host& host, const kit::Options& options, const Settings& settings)
    : host_(host),
      settings_(settings),
      generations_(settings.heap_bytes),
      runtime_(host, options, *this),
      collector_(host, options, settings, generations_, runtime_),
      tlabs_(settings.mutators) {}

void Heap::describe(hs_heap_info& info) const {
  info.collector = "Parallel";
  info.max_heap_bytes = settings_.heap_bytes;
  info.max_live_bytes = settings_.heap_bytes / 2;
  info.max_young_bytes = settings_.max_young_bytes;
  info.large_object_bytes = settings_.large_object_bytes;
  info.start = generations_.whole().start;
  info.end = generations_.whole().end;
  if (!runtime_.dedup.enabled()) info.capabilities &= ~uint32_t{HS_DEDUPLICATES};
}

void Heap::run_thread(const hs_thread_config& config, hs_thread_body body, void* data) {
  hs_fast_paths& paths = *config.fast_paths;
  hs_thread thread{*this, kit::Tlab(paths), kit::IdentityHasher(config.index)};
  paths.store_path = HS_STORE_CARD;
  paths.load_path = HS_LOAD_PLAIN;
  paths.dirty_card = kit::CardTable::kDirty;
  paths.card_base = generations_.cards.biased_base();
  paths.card_shift = kit::kCardShift;
  paths.poll_flag = world().stop_requested;
  world().join();
  tlabs_[config.index] = &thread.tlab;
  body(&thread, data);
  tlabs_[config.index] = nullptr;
  thread.tlab.retire();
  world().leave();
}

hs_ref Heap::allocate(hs_thread& thread, hs_shape shape) {
  const size_t bytes = hs_shape_bytes(shape);
  Address address = try_allocate(thread.tlab, bytes);
  while (address == 0) {
    if (bytes > settings_.heap_bytes) return nullptr;
    collector_.reporter().allocation_requires_gc(bytes);
    const kit::WorldStop stop(world());
    // Allocating before the others resume means that a failure is real, and no lost race.
    address = stop ? collect_and_allocate(thread.tlab, bytes) : try_allocate(thread.tlab, bytes);
    if (stop && address == 0) return nullptr;
  }
  kit::object_at(address)->shape = shape;
  return kit::object_at(address);
}

Address Heap::try_allocate(kit::Tlab& tlab, size_t bytes) {
  if (const Address start = tlab.allocate(bytes)) return start;
  return bytes >= settings_.large_object_bytes ? allocate_in_old(bytes) : allocate_in_eden(tlab, bytes);
}

Address Heap::allocate_in_eden(kit::Tlab& tlab, size_t bytes) {
  const size_t wanted_bytes = tlab_bytes();
  const bool keeps_tlab = bytes > wanted_bytes / 2 || tlab.free_bytes() > wanted_bytes / kWasteDivisor;
  const Range taken = generations_.eden.allocate_between(bytes, keeps_tlab ? bytes : wanted_bytes);
  if (!taken) return 0;
  if (!keeps_tlab) {
    tlab.refill(taken);
    return tlab.allocate(bytes);
  }
  kit::zero(taken);
  collector_.reporter().allocation_outside_tlab(bytes);
  return taken.start;
}

Address Heap::allocate_in_old(size_t bytes) {
  const Address start = generations_.allocate_old(bytes);
  if (start == 0) return 0;
  kit::zero({start, start + bytes});
  collector_.reporter().allocation_outside_tlab(bytes);
  return start;
}

Address Heap::collect_and_allocate(kit::Tlab& tlab, size_t bytes) {
  retire_tlabs();
  for (bool was_full = collector_.collect_for_allocation(bytes);; was_full = true) {
    if (const Address address = try_allocate(tlab, bytes)) return address;
    // Eden has shrunk below this size. If it has gone altogether, the heap is exhausted.
    if (const Address address = generations_.eden.range().bytes() > 0 ? allocate_in_old(bytes) : 0)
      return address;
    if (was_full) return 0;
    collector_.collect_fully(kit::cause::kAllocationFailure, bytes);
  }
}

size_t Heap::tlab_bytes() const {
  const size_t share_bytes = generations_.eden.range().bytes() / kTlabsPerThread / settings_.mutators;
  return std::min(kMaxTlabBytes, kit::round_down(share_bytes, kit::kWordBytes));
}

void Heap::retire_tlabs() {
  assert(kit::world_is_stopped());
  for (kit::Tlab* tlab : tlabs_) {
    if (tlab != nullptr) tlab->retire();
  }
}

hs_status Heap::collect(uint32_t kind) {
  if (kind != HS_COLLECT_FULL && kind != HS_COLLECT_YOUNG) return HS_UNSUPPORTED;
  kit::with_world_stopped(world(), [&] {
    retire_tlabs();
    kind == HS_COLLECT_FULL ? collector_.collect_fully(kit::cause::kSystemGc)
                            : collector_.scavenge(kit::cause::kRequestedYoung);
  });
  return HS_OK;
}

// Only a full collection unloads, so both needs are met by one, be it this thread's or another's.
void Heap::collect_for_metadata(hs_thread*, kit::MetadataNeed, uint64_t bytes) {
  collector_.reporter().allocation_requires_gc(bytes);
  const uint64_t earlier_collections = collector_.counts().full_collections;
  while (collector_.counts().full_collections == earlier_collections) {
    const kit::WorldStop stop(world());
    if (!stop) continue;
    retire_tlabs();
    collector_.collect_for_metadata();
  }
}

}  // namespace heapstress::parallel
