// Blobs in the JVM's own code cache, among its compiled methods. They hold no roots.
#include <algorithm>
#include <vector>

#include "allocators/hotspot/hotspot.hpp"
#include "allocators/hotspot/reserve.hpp"
#include "allocators/hotspot/whitebox.hpp"

namespace heapstress::hotspot {
namespace {

StaticMethod<jlong> pool_capacity("heapstress/Beans", "poolCapacity", "(Ljava/lang/String;)J");
Method<jint> int_value("java/lang/Integer", "intValue", "()I");
WhiteBoxHook<jlong> allocate_code_blob("allocateCodeBlob", "(II)J");
WhiteBoxHook<void> free_code_blob("freeCodeBlob", "(J)V");
WhiteBoxHook<Local> describe_code_blob("getCodeBlob", "(J)[Ljava/lang/Object;");

// By HS_BLOB_ type, whose numbers are the JVM's.
constexpr const char* kCodeHeapNames[] = {"CodeHeap 'non-profiled nmethods'", "CodeHeap 'profiled nmethods'",
                                          "CodeHeap 'non-nmethods'", "CodeCache"};

std::vector<hs_code_heap> code_heaps;

uint32_t list_code_heaps(hs_thread* /*thread*/, hs_code_heap* heaps, uint32_t capacity) noexcept {
  const uint32_t count = std::min<size_t>(capacity, code_heaps.size());
  std::copy_n(code_heaps.begin(), count, heaps);
  return count;
}

hs_status allocate_blob(hs_thread* /*thread*/, uint32_t type, uint64_t bytes, uint32_t /*root_count*/,
                        hs_blob* blob) noexcept {
  constexpr uint64_t kLargestBlobBytes = INT32_MAX - 4096;  // the JVM adds its header in an int
  constexpr jsize kTypeInDescription = 2;
  const bool is_segmented = code_heaps.front().blob_type != HS_BLOB_ALL;
  if (is_segmented && std::ranges::count(code_heaps, type, &hs_code_heap::blob_type) == 0)
    return HS_UNSUPPORTED;
  const jlong address = bytes <= kLargestBlobBytes ? allocate_code_blob(static_cast<jint>(bytes), type) : 0;
  if (address == 0) return HS_OUT_OF_MEMORY;
  *blob = {.token = static_cast<hs_token>(address)};
  reserve::ensure(
      [&] { blob->blob_type = int_value(element_of(describe_code_blob(address), kTypeInDescription)); });
  return HS_OK;
}

}  // namespace

void find_code_heaps() {
  for (uint32_t type = 0; type <= HS_BLOB_ALL; ++type) {
    const uint64_t capacity_bytes = pool_capacity(java_string(kCodeHeapNames[type]));
    if (capacity_bytes != 0) code_heaps.push_back({kCodeHeapNames[type], type, capacity_bytes});
  }
}

const hs_code_cache_table kCodeCacheTable = {
    .size = sizeof(hs_code_cache_table),
    .list_heaps = list_code_heaps,
    .allocate = allocate_blob,
    .free = [](hs_thread*, hs_token blob) noexcept { free_code_blob(blob); },
    .set_root = [](hs_thread*, hs_token, uint32_t, hs_ref) {},
    .get_root = [](hs_thread*, hs_token, uint32_t) -> hs_ref { return nullptr; }};

}  // namespace heapstress::hotspot
