/* A8: what was freed must be used again. */
#include <stdio.h>

#include "harness/malloc/runtime/blocks.h"

struct repetition {
  struct call call;
  size_t per_period;
  size_t successes;
};

static void repeat_one_block(void* data) {
  struct repetition* repetition = data;
  for (size_t i = 0; i < repetition->per_period; ++i) {
    struct block block = {0};
    if (!allocate(&block, repetition->call)) {
      char text[CALL_TEXT_BYTES];
      report(LEAK, &repetition->call,
             "%s failed with nothing live and 1 GiB of room, after %zu such blocks were freed",
             call_text(&repetition->call, text), repetition->successes);
      stop_workload();
    }
    release(&block);
    ++repetition->successes;
  }
}

static void repeat_under_cap(void* call) {
  struct repetition repetition = {.call = *(const struct call*)call, .successes = 1};
  repetition.per_period =
      clamped(64 * MIB / repetition.call.size, 2, 20); /* some libraries fill each block */
  struct block block = {0};
  if (!allocate(&block, repetition.call)) return; /* a limit of the library's */
  release(&block);
  cap_address_space(GIB);
  char text[CALL_TEXT_BYTES], work[2 * CALL_TEXT_BYTES];
  snprintf(work, sizeof work, "%s and its free, %zu times a period", call_text(&repetition.call, text),
           repetition.per_period);
  expect_level_footprint((struct steady_work){repeat_one_block, &repetition, 16 * KIB, work, LEAK, call});
}

void aligned_reuse(void) {
  static const enum entry entries[] = {POSIX_MEMALIGN, MEMALIGN, ALIGNED_ALLOC};
  dense_limit_bytes = KIB;
  if (state->settings.probe.alignment != 0) {
    in_child(repeat_under_cap, &state->settings.probe);
    return;
  }
  size_t turn = random_below(LENGTH(entries));
  for (size_t alignment = 64 * MIB; alignment >= 4 * KIB; alignment /= 2) {
    const size_t sizes[] = {alignment, random_size(1, 4 * KIB), alignment + random_size(1, alignment)};
    for (size_t i = 0; i < LENGTH(sizes); ++i) {
      const enum entry entry = entries[(turn + i) % LENGTH(entries)];
      struct call call = call_of(offered(entry) ? entry : POSIX_MEMALIGN, sizes[i], alignment);
      if (is_affordable(4 * call.size)) in_child(repeat_under_cap, &call);
    }
    ++turn;
  }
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
}
