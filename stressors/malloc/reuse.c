/* A1: live blocks must not overlap, at any scale. */
#include "harness/malloc/runtime/blocks.h"

static struct block reused[140000];

static void try_size(size_t size, size_t count) {
  if (!is_affordable(size)) return;
  for (size_t i = 0; i < count; ++i) {
    const enum entry entry = i % 4 == 1 && size <= MIB ? CALLOC : MALLOC;
    allocate(&reused[i], i % 4 == 3 ? plain_call(size) : call_of(entry, size, 0));
  }
  release_all(reused, count);
}

void size_sweep(void) {
  const size_t every_size_to = state->settings.deep ? 66000 : 4200;
  for (size_t size = 0; size <= every_size_to; ++size) try_size(size, size <= 256 ? 64 : 8);
  for (size_t size = 4 * KIB; size <= 40 * KIB; size += 16) try_size(size - random_below(16), 4);
  for (size_t size = 40 * KIB; size <= MIB; size += 4 * KIB) try_size(size - random_below(2), 3);
  for (size_t size = 4 * KIB; size <= 64 * MIB; size = next_class(size)) {
    /* A header may push a size just below the edge into the next class. */
    for (size_t header = 0; header <= 128; header += header < 32 ? 8 : 32) try_size(size - header, 3);
    try_size(size - 1, 3);
    try_size(size + 1, 3);
  }
}

static struct call call_beside_power(size_t size, size_t power) {
  if (one_in(3) && power <= 32 * MIB) return call_of(offered(CALLOC) ? CALLOC : MALLOC, size, 0);
  if (one_in(3))
    return aligned_call(size, one_in(2) ? clamped(power, 8, 4 * MIB) : (size_t)32 << random_below(8));
  return plain_call(size);
}

/* Each power of two is where some table, bit map or field ends. Around it lie live blocks and dirty holes. */
void powers_of_two(void) {
  enum { NEIGHBOURS = 600, TRIED = 6 };
  static const ptrdiff_t nudges[] = {0, -1, 1, -8, 8, -16, 16, -32, -64, 64, -128, -4096, 4096};
  struct block* tried = reused + NEIGHBOURS;
  for (size_t power = 8; power <= 256 * MIB; power *= 2) {
    for (size_t i = 0; i < LENGTH(nudges); ++i) {
      const size_t size = power + (size_t)nudges[i];
      if (size > 2 * power || !is_affordable(2 * size)) continue;
      dense_limit_bytes = 64 * KIB;
      for (size_t churned = 0; churned < 60; ++churned) {
        struct block* neighbour = &reused[random_below(NEIGHBOURS)];
        release(neighbour);
        if (!one_in(4)) allocate(neighbour, any_call(random_size(1, clamped(4 * power, 64, MIB))));
      }
      const size_t count = power <= 64 * KIB ? TRIED : 2;
      if (power <= MIB || (power <= 16 * MIB && i < 3)) dense_limit_bytes = 2 * size + KIB;
      for (size_t j = 0; j < count; ++j) allocate(&tried[j], call_of(MALLOC, size, 0));
      release(&tried[0]);
      allocate(&tried[0], call_beside_power(size, power));
      release(&tried[1]);
      allocate(&tried[1], call_of(size <= dense_limit_bytes && offered(CALLOC) ? CALLOC : MALLOC, size, 0));
      if (power <= 16 * MIB) resize(&tried[0], resize_call(i % 2 == 0 ? size + 1 : power));
      release_all(tried, count);
    }
  }
  release_all(reused, NEIGHBOURS);
}

static void fill_class(size_t size, size_t count) {
  for (size_t i = 0; i < count; ++i) allocate(&reused[i], call_of(MALLOC, size, 0));
  const size_t run = (size_t)1 << random_below(8);
  for (size_t i = 0; i < count; ++i) {
    if (i / run % 2 == 0) release(&reused[i]);
  }
  for (size_t i = 0; i < count; ++i) {
    if (!reused[i].start) allocate(&reused[i], call_of(MALLOC, size - random_below(8), 0));
  }
  release_all(reused, count);
}

void class_fill(void) {
  dense_limit_bytes = 2 * KIB;
  fill_class(8, 70000);
  fill_class(16 + 16 * random_below(4), 70000);
  for (size_t size = 16; size <= 4 * MIB; size = next_class(size)) {
    if (!is_class_worth_trying()) continue;
    const size_t bytes = state->settings.deep ? 40 * MIB : 4 * MIB + 256 * KIB;
    fill_class(size, clamped(bytes / size, 70, state->settings.deep ? LENGTH(reused) : 5000));
  }
}

struct churn {
  size_t count, steps;
  size_t lowest, highest;
  size_t largest_alignment;
};

static struct call churn_call(const struct churn* churn) {
  const size_t size = random_size(churn->lowest, churn->highest);
  if (one_in(2)) return any_call(size);
  const size_t alignment = churn->largest_alignment >> random_below(7);
  return aligned_call(one_in(3) ? (size + alignment - 1) & -alignment : size, alignment);
}

/* The live set swells and ebbs, so that whole slabs and spans are given back, merged and split again. */
static void churn_in_waves(struct churn churn) {
  for (size_t step = 0; step < churn.steps; ++step) {
    const bool ebbing = step / (4 * churn.count) % 3 == 2;
    struct block* block = &reused[random_below(churn.count)];
    if (one_in(10) && resize(block, resize_call(random_size(churn.lowest, churn.highest)))) continue;
    release(block);
    if (ebbing ? !one_in(8) : one_in(8)) continue;
    const struct call call = churn_call(&churn);
    if (is_affordable(requested_bytes(&call))) allocate(block, call);
  }
  release_all(reused, churn.count);
}

void mixed_churn(void) {
  churn_in_waves((struct churn){4000, 120000, 1, KIB, 512});
  churn_in_waves((struct churn){1000, 30000, 1, 64 * KIB, 8 * KIB});
  churn_in_waves((struct churn){200, 10000, 4 * KIB, 2 * MIB, 256 * KIB});
  churn_in_waves((struct churn){200, 6000, 1, 8 * MIB, 64 * KIB});
}

void huge_churn(void) {
  /* A move by realloc makes every page resident, which at this scale costs more than all the rest. */
  state->settings.left_out |= 1U << REALLOC | 1U << REALLOCARRAY;
  churn_in_waves((struct churn){40, 2500, 256 * KIB, 16 * MIB, 4 * MIB});
  churn_in_waves((struct churn){16, 2500, MIB, 64 * MIB, 16 * MIB});
  churn_in_waves((struct churn){8, 1500, 8 * MIB, 128 * MIB, 64 * MIB});
}
