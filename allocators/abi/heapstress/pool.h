/* Makes a pool, an arena or any other allocator that is not a process's malloc certifiable.
 *
 *   static void* create(void) { return my_pool_new(16 << 20); }
 *   static void* allocate(void* pool, size_t size, size_t alignment) { return my_pool_take(pool, size,
 * alignment); } static void deallocate(void* pool, void* block) { my_pool_give(pool, block); }
 *
 *   HEAPSTRESS_POOL(.create = create, .allocate = allocate, .deallocate = deallocate,
 *                   .capacity_bytes = 16 << 20, .single_threaded = true)
 *
 * Build that as a shared library, and give it to `heapstress certify`. For C++, see also pool.hpp. */
#ifndef HEAPSTRESS_POOL_H
#define HEAPSTRESS_POOL_H

#include <stdbool.h>
#include <stddef.h>

/* Only `allocate` and one way to give memory back are needed. Zero leaves a limit off. */
typedef struct hs_pool {
  /* Called once in each process, before anything else. Its result is the `context` of the other calls. */
  void* (*create)(void);
  /* The size is never zero, and the alignment is a power of two. Returns null if it cannot serve them. */
  void* (*allocate)(void* context, size_t size, size_t alignment);
  void (*deallocate)(void* context, void* block);
  /* In place of `deallocate`, for a pool that needs the size and alignment which it was asked for. */
  void (*deallocate_sized)(void* context, void* block, size_t size, size_t alignment);
  /* Takes back every block at once. It is called only while none is in use and no other call is running. */
  void (*reset)(void* context);

  size_t capacity_bytes;      /* all that it has to give out */
  size_t max_size_bytes;      /* it is never asked for a larger block, */
  size_t max_alignment_bytes; /* nor for a larger alignment */
  bool whole_alignments;      /* every size must be a multiple of its alignment, as that of a type is */
  bool single_threaded;       /* only one thread may ever call it */
} hs_pool;

#ifdef __cplusplus
#define HS_POOL_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define HS_POOL_EXPORT __attribute__((visibility("default")))
#endif

/* Takes the initializers of an hs_pool. */
#define HEAPSTRESS_POOL(...) HS_POOL_ENTRIES({__VA_ARGS__})

/* The entries that heapstress and its reproducers call. A block without an alignment gets that of malloc. */
#define HS_POOL_ENTRIES(...)                                                                           \
  _Pragma("GCC diagnostic ignored \"-Wmissing-field-initializers\"")                                   \
      HS_POOL_EXPORT const hs_pool heapstress_pool = __VA_ARGS__;                                      \
  static void* hs_pool_context;                                                                        \
  HS_POOL_EXPORT void heapstress_pool_create(void) {                                                   \
    if (heapstress_pool.create) hs_pool_context = heapstress_pool.create();                            \
  }                                                                                                    \
  HS_POOL_EXPORT void* heapstress_pool_aligned_alloc(size_t alignment, size_t size) {                  \
    return heapstress_pool.allocate(hs_pool_context, size, alignment);                                 \
  }                                                                                                    \
  HS_POOL_EXPORT void heapstress_pool_free_aligned_sized(void* block, size_t alignment, size_t size) { \
    if (heapstress_pool.deallocate) {                                                                  \
      heapstress_pool.deallocate(hs_pool_context, block);                                              \
    } else if (heapstress_pool.deallocate_sized) {                                                     \
      heapstress_pool.deallocate_sized(hs_pool_context, block, size, alignment);                       \
    }                                                                                                  \
  }                                                                                                    \
  HS_POOL_EXPORT void* heapstress_pool_malloc(size_t size) {                                           \
    return heapstress_pool_aligned_alloc(hs_pool_alignment_for(size), size);                           \
  }                                                                                                    \
  HS_POOL_EXPORT void heapstress_pool_free_sized(void* block, size_t size) {                           \
    heapstress_pool_free_aligned_sized(block, hs_pool_alignment_for(size), size);                      \
  }                                                                                                    \
  HS_POOL_EXPORT void heapstress_pool_reset(void) { heapstress_pool.reset(hs_pool_context); }

static inline size_t hs_pool_alignment_for(size_t size) {
  size_t alignment = __alignof__(max_align_t);
  while (alignment > 1 && alignment > size) alignment /= 2;
  return alignment;
}

#endif
