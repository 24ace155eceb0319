// The ABI's tables for the runtime's parts. A plugin supplies one function that leads from its own
// hs_thread to its References or Runtime, and calls one of these from find_table.
#pragma once

#include <heapstress/tables.h>

#include <string_view>

#include "allocators/kit/runtime/runtime.hpp"

namespace heapstress::kit {

// The work of either function of hs_counters_table.
inline uint32_t hand_over(std::span<const hs_counter> all, hs_counter* counters, uint32_t capacity) {
  return std::copy_n(all.begin(), std::min<size_t>(all.size(), capacity), counters) - counters;
}

// HS_TABLE_WEAK, HS_TABLE_EPHEMERON, HS_TABLE_FINALIZER and HS_TABLE_PIN, or null for any other name.
template <References& (*kReferencesOf)(hs_thread*)>
const void* find_reference_table(std::string_view name) {
  static constexpr hs_weak_table kWeak{
      sizeof(hs_weak_table),
      [](hs_thread* thread, hs_ref target) { return kReferencesOf(thread).create_weak(target); },
      [](hs_thread* thread, hs_token weak) { return kReferencesOf(thread).get_weak(thread, weak); },
      [](hs_thread* thread, hs_token weak) { kReferencesOf(thread).destroy_weak(weak); }};
  static constexpr hs_ephemeron_table kEphemeron{
      sizeof(hs_ephemeron_table),
      [](hs_thread* thread, hs_ref key, hs_ref value) {
        return kReferencesOf(thread).create_ephemeron(key, value);
      },
      [](hs_thread* thread, hs_token token) {
        return kReferencesOf(thread).get_ephemeron_value(thread, token);
      },
      [](hs_thread* thread, hs_token token) { kReferencesOf(thread).destroy_ephemeron(token); }};
  static constexpr hs_finalizer_table kFinalizer{
      sizeof(hs_finalizer_table),
      [](hs_thread* thread, hs_ref object) { kReferencesOf(thread).register_finalizer(object); },
      [](hs_thread* thread) { return kReferencesOf(thread).take_finalizable(thread); }};
  static constexpr hs_pin_table kPin{
      sizeof(hs_pin_table),
      [](hs_thread* thread, hs_ref object) -> int { return kReferencesOf(thread).pin(thread, object); },
      [](hs_thread* thread, hs_ref object) { kReferencesOf(thread).unpin(thread, object); }};

  if (name == HS_TABLE_WEAK) return &kWeak;
  if (name == HS_TABLE_EPHEMERON) return &kEphemeron;
  if (name == HS_TABLE_FINALIZER) return &kFinalizer;
  if (name == HS_TABLE_PIN) return &kPin;
  return nullptr;
}

template <Runtime& (*kRuntimeOf)(hs_thread*)>
References& references_in_runtime(hs_thread* thread) {
  return kRuntimeOf(thread).references;
}

// The four above, HS_TABLE_METASPACE and HS_TABLE_CODE_CACHE, or null for any other name.
template <Runtime& (*kRuntimeOf)(hs_thread*)>
const void* find_runtime_table(std::string_view name) {
  static constexpr hs_metaspace_table kMetaspace{
      sizeof(hs_metaspace_table),
      [](hs_thread* thread, hs_ref owner) { return kRuntimeOf(thread).metaspace.create_loader(owner); },
      [](hs_thread* thread, hs_token loader, uint32_t type, uint64_t bytes, void** memory) -> hs_status {
        *memory = kRuntimeOf(thread).metaspace.allocate(thread, loader, type, bytes);
        return *memory != nullptr ? HS_OK : HS_OUT_OF_MEMORY;
      },
      [](hs_thread* thread, hs_token loader) -> int {
        return kRuntimeOf(thread).metaspace.is_loaded(loader);
      },
      [](hs_thread* thread, hs_metaspace_stats* stats) {
        const MetaspaceUsage usage = kRuntimeOf(thread).metaspace.usage();
        stats->used_bytes = usage.total.used_bytes;
        stats->committed_bytes = usage.total.committed_bytes;
        stats->threshold_bytes = usage.threshold_bytes;
        stats->loaders_unloaded = usage.loaders_unloaded;
      }};
  static constexpr hs_code_cache_table kCodeCache{
      sizeof(hs_code_cache_table),
      [](hs_thread* thread, hs_code_heap* heaps, uint32_t capacity) {
        return kRuntimeOf(thread).code_cache.list_heaps({heaps, capacity});
      },
      [](hs_thread* thread, uint32_t blob_type, uint64_t bytes, uint32_t root_count, hs_blob* blob) {
        return kRuntimeOf(thread).code_cache.allocate(blob_type, bytes, root_count, *blob);
      },
      [](hs_thread* thread, hs_token blob) { kRuntimeOf(thread).code_cache.free(blob); },
      [](hs_thread*, hs_token blob, uint32_t index, hs_ref value) {
        CodeCache::roots_of(blob)[index] = value;
      },
      [](hs_thread*, hs_token blob, uint32_t index) { return CodeCache::roots_of(blob)[index]; }};

  if (name == HS_TABLE_METASPACE) return &kMetaspace;
  if (name == HS_TABLE_CODE_CACHE) return &kCodeCache;
  return find_reference_table<references_in_runtime<kRuntimeOf>>(name);
}

}  // namespace heapstress::kit
