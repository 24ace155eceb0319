#include "allocators/semispace/heap.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "allocators/semispace/copier.hpp"

namespace heapstress::semispace {

using kit::Address;
using kit::field;
using kit::text_field;

namespace {

// Small enough that the buffers of all threads take at most an eighth of a half.
size_t buffer_size(size_t half_bytes, uint32_t threads) {
  constexpr size_t kLargestBytes = 32 << 10;
  return std::min(kLargestBytes, kit::round_down(half_bytes / 8 / threads, kit::kWordBytes));
}

}  // namespace

Heap::Heap(const hs_host& host, const hs_config& config, bool poison)
    : host_(host),
      poison_(poison),
      half_bytes_(kit::round_down(config.max_heap_bytes / 2, kit::kWordBytes)),
      buffer_bytes_(buffer_size(half_bytes_, config.mutator_threads)),
      memory_(2 * half_bytes_),
      current_half_(memory_.start()),
      fast_paths_(config.mutator_threads),
      collection_event_(host, "jdk.GarbageCollection"),
      summary_event_(host, "jdk.GCHeapSummary"),
      requiring_gc_event_(host, "jdk.AllocationRequiringGC") {}

void Heap::describe(hs_heap_info& info) const {
  info.max_heap_bytes = memory_.bytes();
  info.max_young_bytes = half_bytes_;
  info.start = memory_.start();
  info.end = memory_.end();
}

void Heap::read_stats(hs_stats& stats) const {
  stats.full = collections_;
  stats.used_bytes = used_bytes_;
  stats.committed_bytes = memory_.bytes();
}

hs_ref Heap::allocate(hs_fast_paths& paths, hs_shape shape) {
  const size_t bytes = hs_shape_bytes(shape);
  if (bytes > half_bytes_) return nullptr;
  Address address = try_allocate(paths, bytes);
  while (address == 0) {
    requiring_gc_event_.emit({field("gcId", collections_), field("size", bytes)});
    const kit::WorldStop stop(world());
    if (stop) collect("Allocation Failure");
    // Trying before the others resume means that a failure is real, and no lost race.
    address = try_allocate(paths, bytes);
    if (stop && address == 0) return nullptr;
  }
  kit::object_at(address)->shape = shape;
  return kit::object_at(address);
}

Address Heap::try_allocate(hs_fast_paths& paths, size_t bytes) {
  if (paths.limit - paths.cursor < bytes) {
    const Address buffer = bytes <= buffer_bytes_ / 4 ? take_zeroed(buffer_bytes_) : 0;
    if (buffer == 0) return take_zeroed(bytes);
    paths.cursor = buffer;
    paths.limit = buffer + buffer_bytes_;
  }
  return std::exchange(paths.cursor, paths.cursor + bytes);
}

Address Heap::take_zeroed(size_t bytes) {
  size_t offset = used_bytes_;
  do {
    if (half_bytes_ - offset < bytes) return 0;
  } while (!used_bytes_.compare_exchange_weak(offset, offset + bytes));
  return kit::address_of(std::memset(kit::object_at(current_half_ + offset), 0, bytes));
}

void Heap::collect_now() {
  kit::with_world_stopped(world(), [&] { collect("System.gc()"); });
}

void Heap::collect(const char* cause) {
  const uint64_t start_ns = host_.now_ns();
  announce_summary("Before GC");
  for (hs_fast_paths* paths : fast_paths_) {
    if (paths != nullptr) paths->cursor = paths->limit = 0;
  }

  const Address other_half = memory_.start() + (current_half_ == memory_.start() ? half_bytes_ : 0);
  Copier copier(other_half);
  roots_.reset(host_);
  references_.add_roots(roots_);
  roots_.claim_all([&](hs_ref* root) { copier.keep_alive(root); });
  copier.drain();
  references_.process(copier);
  references_.enqueue_revived();

  if (poison_) kit::poison(current_half_, current_half_ + used_bytes_);
  current_half_ = other_half;
  used_bytes_ = copier.copied_bytes();

  announce_summary("After GC");
  const uint64_t pause_ns = host_.now_ns() - start_ns;
  collection_event_.emit(
      start_ns, pause_ns,
      {field("gcId", collections_), text_field("name", "Semispace"), text_field("cause", cause),
       field("sumOfPauses", pause_ns), field("longestPause", pause_ns)});
  ++collections_;
}

void Heap::announce_summary(const char* when) const {
  summary_event_.emit(
      {field("gcId", collections_), text_field("when", when), field("heapSpace.start", memory_.start()),
       field("heapSpace.committedEnd", memory_.end()), field("heapSpace.committedSize", memory_.bytes()),
       field("heapSpace.reservedEnd", memory_.end()), field("heapSpace.reservedSize", memory_.bytes()),
       field("heapUsed", used_bytes_)});
}

}  // namespace heapstress::semispace
