/* A3: calloc skips its clearing when it believes that memory is fresh or was purged. Up to tens of MiB, every
 * byte is dirtied and every byte that calloc returns is read. */
#include "harness/malloc/runtime/blocks.h"

static struct block dirtied[600], zeroed[600];

static void require_calloc(void) {
  if (!offered(CALLOC)) skip_workload("the library has no calloc");
  dense_limit_bytes = 128 * MIB;
}

static struct call calloc_call(size_t size) {
  struct call call = call_of(CALLOC, size, 0);
  const size_t element = 1 + random_below(24);
  if (size % element == 0) call = (struct call){.entry = CALLOC, .count = size / element, .size = element};
  return call;
}

static void reuse_at_once(size_t dirty_size, size_t zeroed_size, size_t count) {
  struct block fence = {0};
  for (size_t i = 0; i < count; ++i)
    allocate(&dirtied[i], one_in(4) ? any_call(dirty_size) : call_of(MALLOC, dirty_size, 0));
  allocate(&fence, call_of(MALLOC, clamped(dirty_size, 0, 64 * KIB), 0));
  release_all(dirtied, count);
  for (size_t i = 0; i < count; ++i) allocate(&zeroed[i], calloc_call(zeroed_size));
  release_all(zeroed, count);
  release(&fence);
}

/* Mostly small blocks, with the larger classes among them. */
static size_t population_size(size_t index) {
  if (index % 150 == 0) return random_size(512 * KIB, 6 * MIB);
  return index % 10 == 0 ? random_size(16 * KIB, 512 * KIB) : random_size(1, 16 * KIB);
}

static void dirty_population(void* unused) {
  (void)unused;
  for (size_t i = 0; i < LENGTH(dirtied); ++i) allocate(&dirtied[i], any_call(population_size(i)));
  const size_t keep_one_in = one_in(2) ? 7 : 200;
  for (size_t i = 0; i < LENGTH(dirtied); ++i) {
    if (!one_in(keep_one_in)) release(&dirtied[i]);
    resize(&dirtied[i], resize_call(dirtied[i].size / 3 + 1)); /* gives back a dirty tail */
  }
}

static void calloc_population(void* unused) {
  (void)unused;
  for (size_t i = 0; i < LENGTH(zeroed); ++i) allocate(&zeroed[i], calloc_call(population_size(i)));
  release_all(zeroed, LENGTH(zeroed));
  release_all(dirtied, LENGTH(dirtied));
}

static void on_own_thread(job* body) {
  struct thread thread;
  start_thread(&thread, 1, body, NULL);
  join_thread(&thread);
}

void calloc_reuse(void) {
  require_calloc();
  for (size_t size = 1; size <= 1100; ++size) reuse_at_once(size, size, size <= 256 ? 40 : 10);
  for (size_t size = KIB; size <= 2 * MIB; size = next_class(size)) {
    const size_t count = clamped(256 * KIB / size, 1, 40);
    reuse_at_once(size, size, count + 1);
    reuse_at_once(size, size - 1 - random_below(size / 8), count);
    if (size <= 256 * KIB) reuse_at_once(size / 2, size + 1, count + 1);
  }
  on_own_thread(dirty_population);
  calloc_population(NULL);
  dirty_population(NULL);
  on_own_thread(calloc_population);
  for (size_t size = 2 * MIB; size <= (state->settings.deep ? 64 : 32) * MIB; size *= 2) {
    const size_t dirty_size = size + random_below(size / 4);
    reuse_at_once(dirty_size, dirty_size - random_below(8 * KIB), 1);
  }
  dense_limit_bytes = KIB;
  for (size_t size = 2 * MIB; size <= 160 * MIB; size = size < 20 * MIB ? next_class(size) : 2 * size)
    reuse_at_once(size, size, 1);
}

/* Many allocators purge only from within a call, so a few calls go on while the time passes. */
static void wait_for_purging(size_t milliseconds) {
  for (size_t waited = 0; waited < milliseconds; waited += 10) {
    pause_microseconds(10000);
    struct block block = {0};
    allocate(&block, call_of(MALLOC, random_size(1, 256 * KIB), 0));
    release(&block);
  }
}

/* Alone and first, since a fault that needs no more then has a short trace, and waits make shrinking slow. */
static void reuse_one_idle_block(void* milliseconds) {
  struct block large = {0};
  allocate(&large, call_of(MALLOC, 4 * MIB, 0));
  release(&large);
  pause_microseconds(1000 * *(const size_t*)milliseconds);
  wait_for_purging(20);
  allocate(&large, calloc_call(4 * MIB));
  release(&large);
}

void calloc_after_purge(void) {
  require_calloc();
  size_t waits_ms[] = {10, 30, 130, state->settings.deep && one_in(4) ? 11000 : 1050};
  for (size_t i = 0; i < LENGTH(waits_ms); ++i) in_child(reuse_one_idle_block, &waits_ms[i]);
  for (size_t i = 0; i < LENGTH(waits_ms); ++i) {
    struct block large = {0};
    const size_t large_size = (4 * MIB << i % 3) + random_below(MIB);
    allocate(&large, call_of(MALLOC, large_size, 0));
    dirty_population(NULL);
    release(&large);
    wait_for_purging(waits_ms[i]);
    /* Freed now, these are dirty beside purged memory, and may be merged with it. */
    release_all(dirtied, LENGTH(dirtied) / 2);
    allocate(&large, calloc_call(large_size));
    calloc_population(NULL);
    release(&large);
  }
}
