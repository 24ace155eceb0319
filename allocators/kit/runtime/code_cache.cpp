#include "allocators/kit/runtime/code_cache.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <new>

namespace heapstress::kit {

struct CodeCache::Header {
  Heap* heap;
  Extent extent;
  uint64_t serial;
  bool is_method;
};

namespace {

constexpr uint64_t kSegmentBytes = 128;
constexpr uint64_t kCodePageBytes = 4 << 10;
constexpr uint64_t kDefaultCodeCacheBytes = 240 << 20;
constexpr uint64_t kLargestCodeCacheBytes = uint64_t{2} << 30;
constexpr uint64_t kDefaultNonMethodBytes = 5692 << 10;

// Both by HS_BLOB_ type.
constexpr std::array kCodeHeapNames{"CodeHeap 'non-profiled nmethods'", "CodeHeap 'profiled nmethods'",
                                    "CodeHeap 'non-nmethods'", "CodeCache"};
constexpr hs_option kCodeCacheOptions[] = {
    {"NonProfiledCodeHeapSize", HS_OPTION_SIZE, "size of the code heap for optimised methods"},
    {"ProfiledCodeHeapSize", HS_OPTION_SIZE, "size of the code heap for profiled methods"},
    {"NonNMethodCodeHeapSize", HS_OPTION_SIZE, "size of the code heap for stubs and adapters (5692k)"},
    {"ReservedCodeCacheSize", HS_OPTION_SIZE, "size of the whole code cache (240m)"},
    {"SegmentedCodeCache", HS_OPTION_SWITCH, "divide the code cache into three heaps (on from 240m up)"}};

// Zero if the flag was not given.
uint64_t given_code_bytes(const Options& options, uint32_t blob_type) {
  return options.number(kCodeCacheOptions[blob_type].name, 0, kCodePageBytes, kLargestCodeCacheBytes);
}

// Heaps whose size was not given share what the others leave.
std::array<uint64_t, 3> segment_sizes(const Options& options, uint64_t total_bytes) {
  std::array<uint64_t, 3> sizes{};
  for (uint32_t type = 0; type < sizes.size(); ++type) sizes[type] = given_code_bytes(options, type);
  auto& [non_profiled, profiled, non_method] = sizes;
  const uint64_t given_bytes = non_profiled + profiled + non_method;
  const uint64_t open_count = std::ranges::count(sizes, uint64_t{0});
  if (open_count == 0 && !options.is_set("ReservedCodeCacheSize")) return sizes;
  if (open_count == 0 ? given_bytes != total_bytes
                      : given_bytes + open_count * kCodePageBytes > total_bytes) {
    throw OptionError(fmt::format("the code heap sizes, {} in all, do not match -XX:ReservedCodeCacheSize={}",
                                  flag_size(given_bytes), flag_size(total_bytes)));
  }

  uint64_t left_bytes = total_bytes - given_bytes;
  if (non_method == 0) {
    const uint64_t share_bytes = round_down(left_bytes / open_count, kCodePageBytes);
    non_method = open_count == 1 ? left_bytes : std::min(kDefaultNonMethodBytes, share_bytes);
    left_bytes -= non_method;
  }
  if (profiled == 0) {
    profiled = non_profiled == 0 ? round_down(left_bytes / 2, kCodePageBytes) : left_bytes;
    left_bytes -= profiled;
  }
  if (non_profiled == 0) non_profiled = left_bytes;
  return sizes;
}

// The heaps that a request may use, in the order in which they are tried.
std::span<const uint32_t> overflow_order(uint32_t blob_type) {
  static constexpr std::array<uint32_t, 4> kOrder{HS_BLOB_NON_NMETHOD, HS_BLOB_NON_PROFILED, HS_BLOB_PROFILED,
                                                  HS_BLOB_NON_PROFILED};
  if (blob_type == HS_BLOB_NON_NMETHOD) return std::span(kOrder).first(3);
  return std::span(kOrder).subspan(blob_type == HS_BLOB_PROFILED ? 2 : 1, 2);
}

}  // namespace

std::span<const hs_option> CodeCache::options() { return kCodeCacheOptions; }

CodeCache::CodeCache(const hs_host& host, const Options& options) : full_event_(host, "jdk.CodeCacheFull") {
  const uint64_t given_bytes = given_code_bytes(options, HS_BLOB_ALL);
  const uint64_t total_bytes = given_bytes != 0 ? given_bytes : kDefaultCodeCacheBytes;
  if (!options.enabled("SegmentedCodeCache", total_bytes >= kDefaultCodeCacheBytes)) {
    for (uint32_t type = 0; type < HS_BLOB_ALL; ++type) {
      if (given_code_bytes(options, type) == 0) continue;
      throw OptionError(fmt::format("-XX:{} needs -XX:+SegmentedCodeCache", kCodeCacheOptions[type].name));
    }
    heaps_.emplace_back(HS_BLOB_ALL, round_down(total_bytes, kCodePageBytes));
    return;
  }
  for (const uint64_t bytes : segment_sizes(options, total_bytes)) {
    heaps_.emplace_back(heaps_.size(), round_down(bytes, kCodePageBytes));
  }
}

uint32_t CodeCache::list_heaps(std::span<hs_code_heap> heaps) const {
  const size_t count = std::min(heaps.size(), heaps_.size());
  for (size_t index = 0; index < count; ++index) {
    const Heap& heap = heaps_[index];
    heaps[index] = {kCodeHeapNames[heap.blob_type], heap.blob_type, heap.capacity_bytes};
  }
  return count;
}

hs_status CodeCache::allocate(uint32_t blob_type, uint64_t bytes, uint32_t root_count, hs_blob& blob) {
  if (blob_type > HS_BLOB_ALL || (blob_type == HS_BLOB_ALL && heaps_.size() > 1)) return HS_UNSUPPORTED;
  const std::lock_guard lock(mutex_);
  for (const uint32_t candidate : overflow_order(blob_type)) {
    if (const auto made = allocate_in(heap_for(candidate), blob_type, bytes, root_count)) {
      blob = *made;
      return HS_OK;
    }
  }
  announce_full(heap_for(blob_type));
  return HS_OUT_OF_MEMORY;
}

std::optional<hs_blob> CodeCache::allocate_in(Heap& heap, uint32_t blob_type, uint64_t bytes,
                                              uint32_t root_count) {
  assert(mutex_.is_held());
  if (heap.memory.reserved_bytes() == 0) heap.memory.add_segment(heap.capacity_bytes);
  if (bytes > heap.memory.reserved_bytes()) return std::nullopt;
  const uint64_t code_offset = round_up(sizeof(Header) + root_count * kWordBytes, alignof(std::max_align_t));
  const std::optional<Extent> extent = heap.memory.allocate(round_up(code_offset + bytes, kSegmentBytes));
  if (!extent) return std::nullopt;

  std::byte* start = heap.memory.at(extent->offset);
  const auto* header = new (start) Header{&heap, *extent, ++last_serial_, blob_type != HS_BLOB_NON_NMETHOD};
  const RootPiece roots(roots_of(address_of(header)), root_count);
  std::ranges::fill(roots, nullptr);
  if (!roots.empty()) roots_.emplace(header->serial, roots);
  ++heap.blob_count;
  if (header->is_method) ++heap.method_count;
  return hs_blob{address_of(header), start + code_offset, heap.blob_type, root_count};
}

void CodeCache::free(hs_token blob) {
  const std::lock_guard lock(mutex_);
  const Header& header = *reinterpret_cast<const Header*>(blob);
  roots_.erase(header.serial);
  --header.heap->blob_count;
  if (header.is_method) --header.heap->method_count;
  header.heap->memory.free(header.extent);
}

hs_ref* CodeCache::roots_of(hs_token blob) { return slot_at(blob + sizeof(Header)); }

void CodeCache::add_roots(RootSet& roots) {
  assert(world_is_stopped());
  for (const auto& blob : roots_) roots.add(RootKind::kCodeCache, blob.second);
}

// A heap is mapped whole, so its committed top is its reserved top.
void CodeCache::announce_full(Heap& heap) {
  assert(mutex_.is_held());
  uint64_t total_bytes = 0;
  for (const Heap& each : heaps_) total_bytes += each.capacity_bytes;
  const Address start = heap.memory.reserved_bytes() > 0 ? address_of(heap.memory.at(0)) : 0;
  const Address top = start + heap.memory.reserved_bytes();
  ++heap.full_count;
  full_event_.emit({text_field("codeBlobType", kCodeHeapNames[heap.blob_type]), field("startAddress", start),
                    field("commitedTopAddress", top), field("reservedTopAddress", top),
                    field("entryCount", heap.blob_count), field("methodCount", heap.method_count),
                    field("adaptorCount", heap.blob_count - heap.method_count),
                    field("unallocatedCapacity", heap.memory.free_bytes()),
                    field("fullCount", heap.full_count), field("codeCacheMaxCapacity", total_bytes)});
  if (heap.full_count == 1 && on_first_full_) {
    on_first_full_(kCodeHeapNames[heap.blob_type], kCodeCacheOptions[heap.blob_type].name);
  }
}

}  // namespace heapstress::kit
