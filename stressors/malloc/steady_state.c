/* A8: what was freed must be used again. */
#include <stdio.h>

#include "harness/malloc/runtime/blocks.h"

struct repetition {
  struct call call;
  size_t per_period;
};

static void repeat_one_block(void* data) {
  const struct repetition* repetition = data;
  struct block block = {0};
  for (size_t i = 0; i < repetition->per_period && allocate(&block, repetition->call); ++i) release(&block);
}

static void watch_one_block(void* call) {
  struct repetition repetition = {.call = *(const struct call*)call};
  repetition.per_period =
      clamped(64 * MIB / repetition.call.size, 2, 20); /* some libraries fill each block */
  char text[CALL_TEXT_BYTES], work[2 * CALL_TEXT_BYTES];
  snprintf(work, sizeof work, "%s and its free, %zu times a period", call_text(&repetition.call, text),
           repetition.per_period);
  expect_level_footprint((struct steady_work){repeat_one_block, &repetition, 16 * KIB, work, LEAK});
}

void aligned_reuse(void) {
  static const enum entry entries[] = {POSIX_MEMALIGN, MEMALIGN, ALIGNED_ALLOC};
  dense_limit_bytes = KIB;
  size_t turn = random_below(LENGTH(entries));
  bool quarantines_tiny_blocks = false;
  for (size_t alignment = 64 * MIB; alignment >= 4 * KIB; alignment /= 2, ++turn) {
    const size_t sizes[] = {alignment, random_size(1, 4 * KIB), alignment + random_size(1, alignment)};
    for (size_t i = 0; i < LENGTH(sizes); ++i) {
      const enum entry entry = entries[(turn + i) % LENGTH(entries)];
      struct call call = call_of(offered(entry)            ? entry
                                 : offered(POSIX_MEMALIGN) ? POSIX_MEMALIGN
                                                           : ALIGNED_ALLOC,
                                 sizes[i], alignment);
      /* Filling a quarantine with such blocks takes seconds, and they are all alike to it. */
      const bool is_tiny = call.size < alignment / 16;
      if (is_tiny && quarantines_tiny_blocks && !state->settings.deep) {
        ++self->counters[UNAFFORDABLE];
      } else if (is_affordable(4 * call.size)) {
        state->levels_off_late = false;
        in_child(watch_one_block, &call);
        quarantines_tiny_blocks |= is_tiny && state->levels_off_late;
      }
    }
  }
}

/* A pool's memory may all be resident from the start, so only a count of its blocks shows that some are lost.
 */
static void drain_and_refill(void* size) {
  static struct block blocks[200000];
  size_t count = 0;
  while (count < LENGTH(blocks) && allocate(&blocks[count], call_of(MALLOC, *(const size_t*)size, 0)))
    ++count;
  release_all(blocks, count);
}

static void watch_draining(void* size) {
  dense_limit_bytes = KIB;
  expect_level_footprint(
      (struct steady_work){drain_and_refill, size, MIB, "filling the pool and emptying it", LEAK});
}

static void cycle_through_entries(void* largest_size) {
  const size_t largest = *(const size_t*)largest_size;
  const bool large = largest > MIB;
  for (size_t size = large ? 32 * KIB : 1; size <= largest; size = next_class(size)) {
    for (enum entry entry = MALLOC; entry < FREE; ++entry) {
      if (large && entry != MALLOC && (entry == CALLOC || !one_in(8))) continue;
      struct block blocks[2] = {0};
      const struct call call = call_of(entry, size, (size_t)32 << random_below(8));
      if (!may_be_called(&call) || !is_affordable(size)) continue;
      for (size_t i = 0; i < LENGTH(blocks); ++i) allocate(&blocks[i], call);
      if (size <= 256 * KIB) resize(&blocks[0], resize_call(one_in(2) ? size / 3 + 1 : 2 * size + 1));
      release_all(blocks, LENGTH(blocks));
    }
  }
}

static void watch_cycles(void* largest_size) {
  const size_t noise_bytes = *(const size_t*)largest_size > MIB ? 16 * KIB : 2 * KIB;
  expect_level_footprint(
      (struct steady_work){cycle_through_entries, largest_size, noise_bytes,
                           "malloc(n), realloc(p, n) and the other entries, each with its free(p)", LEAK});
}

/* Each scale has a fresh heap, since the free space of a larger one would absorb a small leak. */
void steady_churn(void) {
  size_t largest_sizes[] = {KIB, 32 * KIB, 64 * MIB};
  for (size_t i = 0; i < LENGTH(largest_sizes); ++i) in_child(watch_cycles, &largest_sizes[i]);
  if (!is_bounded_pool()) return;
  const size_t largest = clamped(state->pool.capacity_bytes / 8, 1, state->pool.max_size_bytes);
  for (size_t size = clamped(state->pool.capacity_bytes / 50000, 1, largest); size <= largest; size *= 3) {
    in_child(watch_draining, &size);
  }
}
