/* A single-threaded pool of 16 MiB, with a free list for each power of two. It needs the size at free.
 * With FAULT 1, a block of 64 bytes goes back to the list for 128. With FAULT 2, one free in 500 is lost. */
#include <heapstress/pool.h>
#include <stdlib.h>
#include <string.h>

#ifndef FAULT
#define FAULT 0
#endif

enum { CAPACITY = 16 << 20, MOST_ALIGNMENT = 4096 };

struct pool {
  char* memory;
  size_t used, frees;
  void* lists[25];
};

static int scale_of(size_t size, size_t alignment) {
  int scale = 4;
  while (((size_t)1 << scale) < size || ((size_t)1 << scale) < alignment) ++scale;
  return scale;
}

static void* create(void) {
  static struct pool pool;
  pool.memory = memset(aligned_alloc(MOST_ALIGNMENT, CAPACITY), 1, CAPACITY);
  return &pool;
}

static void* allocate(void* context, size_t size, size_t alignment) {
  struct pool* pool = context;
  if (size > CAPACITY) return NULL;
  const int scale = scale_of(size, alignment);
  void* block = pool->lists[scale];
  if (block) return pool->lists[scale] = *(void**)block, block;
  const size_t bytes = (size_t)1 << scale, unit = bytes < MOST_ALIGNMENT ? bytes : MOST_ALIGNMENT;
  const size_t start = (pool->used + unit - 1) & -unit;
  if (start + bytes > CAPACITY) return NULL;
  pool->used = start + bytes;
  return pool->memory + start;
}

static void deallocate(void* context, void* block, size_t size, size_t alignment) {
  struct pool* pool = context;
  if (FAULT == 2 && ++pool->frees % 500 == 0) return;
  const int scale = scale_of(size, alignment) + (FAULT == 1 && size == 64);
  *(void**)block = pool->lists[scale];
  pool->lists[scale] = block;
}

HEAPSTRESS_POOL(.create = create, .allocate = allocate, .deallocate_sized = deallocate,
                .capacity_bytes = CAPACITY, .max_alignment_bytes = MOST_ALIGNMENT, .single_threaded = true)
