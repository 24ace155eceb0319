/* A14: any request may be refused, but a malloc that refuses ordinary ones on an empty heap runs no program.
 */
#include "harness/malloc/runtime/blocks.h"

#define SIZE_FLOOR_BYTES (128 * MIB)
#define ALIGNMENT_FLOOR_BYTES (2 * MIB)

static struct call required(struct call call) {
  call.required = true;
  return call;
}

static bool is_served(struct call call) {
  struct block block = {0};
  const bool served = allocate(&block, call);
  release(&block);
  return served;
}

/* The first refusal says it all. */
static void require(struct call call) {
  if (offered(call.entry) && !is_served(required(call))) stop_workload();
}

static void require_resizing(size_t from, size_t to) {
  struct block block = {0};
  if (!offered(REALLOC) || !allocate(&block, call_of(MALLOC, from, 0))) return;
  if (!resize(&block, required(call_of(REALLOC, to, 0)))) stop_workload();
  release(&block);
}

/* Throwing operators share their code with the others, and a library without exceptions would abort. */
static void require_size(size_t size) {
  for (enum entry entry = MALLOC; entry < FREE; ++entry) {
    if (!throws(entry) && (entry != ALIGNED_ALLOC || size % 64 == 0)) require(call_of(entry, size, 64));
  }
}

static void require_small_sizes(void* unused) {
  (void)unused;
  for (size_t size = 1; size <= 8 * KIB; ++size) {
    require(call_of(MALLOC, size, 0));
    if (size % 16 <= 1) require_size(size);
  }
}

static void require_class(void* data) {
  const size_t size = *(const size_t*)data;
  require(call_of(MALLOC, size, 0));
  require(call_of(MALLOC, size - 1 - random_below(size / 8), 0));
  const bool is_power = (size & (size - 1)) == 0;
  if (size <= MIB || (is_power && is_affordable(size / 4))) require_size(size);
  if (size > MIB && !is_power) return;
  require_resizing(size / 2, size);
  require_resizing(size, size / 4);
  require_resizing(8, size);
}

static void require_alignment(void* data) {
  const size_t alignment = *(const size_t*)data;
  for (enum entry entry = MALLOC; entry < FREE; ++entry) {
    if (throws(entry) || !takes(entry, 'a')) continue;
    require(call_of(entry, alignment, alignment));
    require(call_of(entry, 3 * alignment, alignment));
    if (entry != ALIGNED_ALLOC) require(call_of(entry, 24, alignment));
  }
}

/* For the certificate, which states the largest that were served. */
static void look_beyond_floors(void* unused) {
  (void)unused;
  if (library_fills_blocks()) return;
  for (size_t size = 2 * SIZE_FLOOR_BYTES; size <= GIB && is_served(call_of(MALLOC, size, 0));) size *= 2;
}

/* Each has a fresh heap, so that what one size leaves behind is not held against the next. */
void general_purpose(void) {
  if (state->pool.is_pool) skip_workload("a pool has limits of its own");
  dense_limit_bytes = KIB;
  in_child(require_small_sizes, NULL);
  for (size_t size = 16; size <= SIZE_FLOOR_BYTES; size = next_class(size)) in_child(require_class, &size);
  for (size_t alignment = 8; alignment <= ALIGNMENT_FLOOR_BYTES; alignment *= 2) {
    in_child(require_alignment, &alignment);
  }
  in_child(look_beyond_floors, NULL);
}
