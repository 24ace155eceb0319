/* A13: realloc must keep every old byte, give a block of the new size, and leave the old block alone when it
 * fails. Freeing then picks a sized entry where there is one. */
#include "harness/malloc/runtime/blocks.h"

static void require_realloc(void) {
  if (!offered(REALLOC)) skip_workload("the library has no realloc");
  dense_limit_bytes = 64 * MIB;
}

static struct call resizable_call(size_t size) {
  const struct call call = size > 0 && one_in(2) ? any_call(size) : call_of(MALLOC, size, 0);
  return is_operator(call.entry) ? call_of(MALLOC, size, 0) : call;
}

/* A live neighbour forces a move and shows an overrun. Later blocks show if the old one was let go. */
static void resize_between(size_t from, size_t to) {
  struct block blocks[4] = {0};
  allocate(&blocks[0], resizable_call(from));
  if (!one_in(3)) allocate(&blocks[1], call_of(MALLOC, from, 0));
  resize(&blocks[0], resize_call(to));
  allocate(&blocks[2], call_of(MALLOC, from, 0));
  if (from <= 32 * KIB && to <= 32 * KIB) allocate(&blocks[3], call_of(MALLOC, to, 0));
  release_all(blocks, LENGTH(blocks));
}

static void resize_both_ways(size_t first, size_t second) {
  resize_between(first, second);
  resize_between(second, first);
}

void realloc_classes(void) {
  require_realloc();
  for (size_t from = 0; from <= 136; ++from) {
    for (size_t to = 0; to <= 136; ++to) resize_between(from, to);
  }
  for (size_t size = 16; size <= (state->settings.deep ? 8 * MIB : 512 * KIB); size = next_class(size)) {
    resize_between(size, SIZE_MAX - 64 * MIB);
    resize_between(size - 1, PTRDIFF_MAX);
    resize_between(size, 0);
    resize_both_ways(size, size + 1);
    resize_both_ways(size - 1, next_class(size) + 1);
    resize_both_ways(size - 3, 2 * size + 5);
    resize_both_ways(size, size / 2 - 1);
    resize_both_ways(size + 1, random_size(1, size));
    for (size_t other = 16; other < size && size <= 32 * KIB; other = next_class(other)) {
      resize_both_ways(size - random_below(16), other - random_below(16));
    }
  }
  struct block block = {0};
  allocate(&block, call_of(MALLOC, 1, 0));
  for (size_t size = 2; size <= 5000; ++size) resize(&block, resize_call(size));
  for (size_t size = 5000; size > 0; --size) resize(&block, resize_call(size));
  release(&block);
}

static void churn_by_resizing(size_t count, size_t steps, size_t lowest, size_t highest) {
  static struct block blocks[256];
  for (size_t step = 0; step < steps; ++step) {
    struct block* block = &blocks[random_below(count)];
    if (!block->start) {
      allocate(block, resizable_call(random_size(lowest, highest)));
    } else if (one_in(8)) {
      release(block);
    } else if (one_in(16)) {
      resize(block, resize_call(PTRDIFF_MAX));
    } else {
      const size_t nearby = block->size - block->size / 4 + random_below(block->size / 2 + 16);
      resize(block, resize_call(one_in(2) ? clamped(nearby, 1, highest) : random_size(lowest, highest)));
    }
  }
  release_all(blocks, count);
}

void realloc_churn(void) {
  require_realloc();
  churn_by_resizing(256, 30000, 1, 8 * KIB);
  churn_by_resizing(32, 2000, KIB, 512 * KIB);
  churn_by_resizing(6, 120, 64 * KIB, 4 * MIB);
  struct block block = {0};
  allocate(&block, call_of(MALLOC, MIB, 0));
  for (size_t size = 2 * MIB; size <= 32 * MIB; size *= 2) {
    resize(&block, resize_call(size + random_below(size / 2)));
    resize(&block, resize_call(PTRDIFF_MAX));
  }
  for (size_t size = 16 * MIB; size >= 64; size /= 4) resize(&block, resize_call(size + random_below(size)));
  release(&block);
  dense_limit_bytes = 16 * KIB;
  churn_by_resizing(6, 300, 256 * KIB, 48 * MIB);
}

/* The middle one of three like blocks is resized or freed, while the pages beside it fault. */
static void call_between_guards(struct call origin, size_t new_size) {
  struct block blocks[3] = {0};
  for (size_t i = 0; i < LENGTH(blocks); ++i) {
    if (origin.size >= 64 * KIB) pad_address_space(origin.size + origin.alignment);
    allocate(&blocks[i], origin);
  }
  struct call call = resize_call(new_size);
  call.guarded = true;
  resize(&blocks[1], call);
  if (blocks[1].start) {
    call = releasing_call(&blocks[1].origin);
    call.guarded = true;
    release_through(&blocks[1], call);
  }
  release_all(blocks, LENGTH(blocks));
}

static void guard_one_size(void* data) {
  const size_t size = *(const size_t*)data;
  const size_t alignments[] = {0, 64, 4 * KIB, 64 * KIB, 2 * MIB};
  for (size_t i = 0; i < LENGTH(alignments); ++i) {
    const enum entry entry = i == 0 ? MALLOC : offered(MEMALIGN) && one_in(2) ? MEMALIGN : POSIX_MEMALIGN;
    if (!is_affordable(4 * size) || (size > 16 * MIB && i % 2 == 1)) continue;
    call_between_guards(call_of(entry, size, alignments[i]), 2 * size + alignments[i] + 8 * KIB);
    if (size > 2 * MIB) continue;
    call_between_guards(call_of(entry, size - random_below(64), alignments[i]), size + size / 2);
    call_between_guards(call_of(entry, size, alignments[i]), size / 3);
  }
}

/* What the library reads past a block changes nothing, and shows only where the page is not there. */
void guarded_neighbours(void) {
  require_realloc();
  dense_limit_bytes = KIB;
  for (size_t size = 4 * KIB; size <= 64 * MIB; size = size < MIB ? next_class(next_class(size)) : size * 2) {
    in_child(guard_one_size, &size);
  }
}
