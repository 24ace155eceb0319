// Makes a std::pmr::memory_resource certifiable, in C++20:
//
//   HEAPSTRESS_RESOURCE(std::pmr::unsynchronized_pool_resource, .single_threaded = true)
//
// The type is constructed without arguments; derive from it to give it some. What follows the type sets the
// limits of hs_pool. Its release(), if it has one, is the pool's reset.
#pragma once

#include <heapstress/pool.h>

#include <memory_resource>
#include <new>

namespace heapstress {

// Fills in the calls of `pool`. With `frees` false, memory comes back only through release().
template <typename Resource>
constexpr hs_pool pool_of(hs_pool pool, bool frees) {
  pool.create = []() -> void* { return new Resource(); };
  pool.allocate = [](void* resource, size_t size, size_t alignment) -> void* {
    try {
      return static_cast<Resource*>(resource)->allocate(size, alignment);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  };
  if (frees) {
    pool.deallocate_sized = [](void* resource, void* block, size_t size, size_t alignment) {
      static_cast<Resource*>(resource)->deallocate(block, size, alignment);
    };
  }
  if constexpr (requires(Resource resource) { resource.release(); }) {
    pool.reset = [](void* resource) { static_cast<Resource*>(resource)->release(); };
  }
  return pool;
}

}  // namespace heapstress

#define HEAPSTRESS_RESOURCE(Resource, ...) HS_POOL_ENTRIES(heapstress::pool_of<Resource>({__VA_ARGS__}, true))
// For one whose deallocate() does nothing, as std::pmr::monotonic_buffer_resource.
#define HEAPSTRESS_MONOTONIC_RESOURCE(Resource, ...) \
  HS_POOL_ENTRIES(heapstress::pool_of<Resource>({__VA_ARGS__}, false))
