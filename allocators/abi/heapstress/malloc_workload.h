/* A malloc workload of your own, in C or C++. Every call is judged, recorded and shrunk as in ours.
 *
 *   HEAPSTRESS_MALLOC_WORKLOAD(grow_by_half) {
 *     hs_block* block = heap->allocate(1, 0);
 *     for (size_t size = 2; block && size < 1000000; size += size / 2) heap->resize(block, size);
 *     heap->release(block);
 *   }
 *
 * Built as a shared library, it runs as `heapstress stress grow-by-half --load ./mine.so -a glibc`. */
#ifndef HEAPSTRESS_MALLOC_WORKLOAD_H
#define HEAPSTRESS_MALLOC_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>

/* A live block. Its bytes are the checker's, which fills and verifies them. Any thread may use it. */
typedef struct hs_block hs_block;

typedef struct hs_malloc_heap {
  /* Null if the library refuses. An alignment of zero calls malloc; any other calls an aligned entry. */
  hs_block* (*allocate)(size_t size, size_t alignment);
  hs_block* (*allocate_zeroed)(size_t size);
  bool (*resize)(hs_block* block, size_t size); /* false if the block stays as it was */
  void (*release)(hs_block* block);             /* takes null too */
  const void* (*address)(const hs_block* block);

  /* Runs `body` on so many new threads at once, at most 256, and waits for them. Not from within itself. */
  void (*on_threads)(size_t count, void (*body)(const struct hs_malloc_heap* heap, size_t index, void* data),
                     void* data);
  /* Repeats `period`, which frees all that it allocates, and reports a leak unless the footprint levels off.
   */
  void (*expect_level_footprint)(void (*period)(const struct hs_malloc_heap* heap, void* data), void* data);

  size_t (*random_below)(size_t bound);               /* from the seed; each thread has its own stream */
  size_t (*thread_count)(size_t usual);               /* what -t gives, or else `usual` */
  void (*check)(bool condition, const char* message); /* fails the case unless the condition holds */
} hs_malloc_heap;

#ifdef __cplusplus
#define HS_WORKLOAD_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define HS_WORKLOAD_EXPORT __attribute__((visibility("default")))
#endif

/* By this heapstress knows the library for one of malloc workloads. The table above only ever grows. */
HS_WORKLOAD_EXPORT __attribute__((weak)) const int heapstress_malloc_api_version = 1;

/* Begins a workload's function, whose parameter is `heap`. Its name has a hyphen for each underscore. */
#define HEAPSTRESS_MALLOC_WORKLOAD(name) \
  HS_WORKLOAD_EXPORT void heapstress_malloc_workload_##name(const hs_malloc_heap* heap)

#endif
