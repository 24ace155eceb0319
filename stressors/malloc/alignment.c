/* A2: alignment against size. The first block of a slab is often aligned by luck, so several stay live. */
#include "harness/malloc/runtime/blocks.h"

static void try_cell(enum entry entry, size_t size, size_t alignment, size_t live_count) {
  static struct block blocks[64];
  const struct call call = call_of(entry, size, alignment);
  if (!may_be_called(&call) || !is_affordable(size * live_count / 2)) return;
  /* A freed block of the same size, but of no special alignment, tempts a fast path. */
  allocate(&blocks[0], call_of(MALLOC, size, 0));
  allocate(&blocks[1], call_of(MALLOC, size, 0));
  release(&blocks[random_below(2)]);
  for (size_t i = 2; i < live_count + 2; ++i) allocate(&blocks[i], call);
  release_all(blocks, live_count + 2);
}

static void try_c_entries(size_t size, size_t alignment, size_t live_count) {
  try_cell(ALIGNED_ALLOC, size, alignment, live_count);
  try_cell(POSIX_MEMALIGN, size, alignment, live_count);
  try_cell(MEMALIGN, size, alignment, live_count);
}

static void try_operators(size_t size, size_t alignment, size_t live_count) {
  for (enum entry entry = NEW_ALIGNED; entry < FREE; ++entry) try_cell(entry, size, alignment, live_count);
}

void alignment_grid(void) {
  dense_limit_bytes = KIB;
  const size_t multiples = state->settings.deep ? 40 : 9;
  for (size_t alignment = 1; alignment <= 64 * KIB; alignment *= 2) {
    const size_t live_count = alignment <= 4 * KIB ? 16 : 5;
    for (size_t size = alignment; size <= multiples * alignment; size += alignment) {
      try_c_entries(size, alignment, live_count);
      try_operators(size, alignment, live_count);
      if (size > 1) try_c_entries(size - 1, alignment, live_count / 2);
      try_c_entries(size + 1, alignment, live_count / 2);
    }

    for (size_t size = 1; size <= 4 * MIB; size = size < 8 ? 8 : next_class(size)) {
      try_c_entries(size, alignment, size <= 64 * KIB ? 6 : 2);
      try_cell(NEW_ALIGNED + random_below(4), size, alignment, 3);
    }
  }
  for (size_t size = 1; size <= 4 * MIB; size = next_class(size)) {
    for (size_t extra = 0; extra < 2; ++extra) {
      try_cell(VALLOC, size + extra, 0, 6);
      try_cell(PVALLOC, size + extra, 0, 6);
    }
  }
}

void zero_sizes(void) {
  for (size_t alignment = 1; alignment <= 64 * MIB; alignment *= 2)
    try_c_entries(0, alignment, alignment <= MIB ? 48 : 4);
  for (enum entry entry = MALLOC; entry < FREE; ++entry) {
    for (size_t alignment = 1; alignment <= 64 * KIB; alignment *= 2) try_cell(entry, 0, alignment, 16);
  }
}

void large_alignments(void) {
  dense_limit_bytes = KIB;
  for (size_t alignment = 128 * KIB; alignment <= 256 * MIB; alignment *= 2) {
    const size_t sizes[] = {alignment,     1,
                            4 * KIB,       100 * KIB,
                            alignment / 2, alignment - 1,
                            alignment + 1, 2 * alignment,
                            3 * alignment, random_size(1, 32 * MIB)};
    for (size_t i = 0; i < LENGTH(sizes); ++i) {
      if (sizes[i] > 100 * MIB) continue;
      try_c_entries(sizes[i], alignment, alignment <= 4 * MIB ? 5 : 3);
      try_cell(NEW_ALIGNED_NOTHROW + random_below(2), sizes[i], alignment, 2);
    }
  }
}
