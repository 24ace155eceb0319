/* A7: a race whose window is a single instruction. Threads swap blocks as in races.c, but call malloc and
 * free directly and check only one word of each block, so that nearly every interruption falls inside the
 * library. The word holds a mark from malloc until just before free: a new block that has the mark is live
 * twice. */
#include "harness/malloc/runtime/blocks.h"

enum { SLOT_COUNT = 64, LONGEST_BURST = 64, BARE_INTERVAL_MICROSECONDS = 15 };

struct bare_race {
  size_t size;
  uint64_t interruptions; /* for each thread to undergo */
};

static uintptr_t* slots[SLOT_COUNT];

static uintptr_t live_mark(const uintptr_t* block) { return (uintptr_t)block ^ UINT64_C(0xA5C3F00D5EED1234); }

static void stop_for_double_use(const struct call* call, const void* block) {
  report(OVERLAP, call, "malloc(%zu) gave out %p twice, while threads freed each other's blocks", call->size,
         block);
  stop_workload();
}

static void allocate_bare(const struct call* call, uintptr_t** blocks, size_t count) {
  void* (*const take)(size_t) = bound_entries[MALLOC];
  self->call = *call;
  for (size_t i = 0; i < count; ++i) {
    uintptr_t* const block = blocks[i] = take(call->size);
    ++self->counters[block ? ALLOCATIONS : REFUSALS];
    if (!block) continue;
    if (*block == live_mark(block)) stop_for_double_use(call, block);
    *block = live_mark(block);
  }
}

static void free_bare(const struct call* call, uintptr_t** blocks, size_t count) {
  self->call = releasing_call(call);
  void (*const give)(void*, size_t) = bound_entries[self->call.entry]; /* only a sized free reads the size */
  for (size_t i = 0; i < count; ++i) {
    uintptr_t* const block = blocks[i];
    if (!block) continue;
    if (*block != live_mark(block)) stop_for_double_use(call, block);
    *(volatile uintptr_t*)block = 0;
    give(block, call->size);
    ++self->counters[FREES];
  }
}

static void trade_bare_blocks(void* data) {
  const struct bare_race* race = data;
  const struct call call = call_of(MALLOC, race->size, 0);
  const volatile uint64_t* interruptions = &self->counters[INTERRUPTIONS];
  self->activity = CALLING;
  for (const uint64_t end = *interruptions + race->interruptions; *interruptions < end; ++self->steps) {
    uintptr_t* hand[LONGEST_BURST];
    const size_t count = 1 + random_below(clamped(MIB / race->size, 2, LONGEST_BURST));
    allocate_bare(&call, hand, count);
    for (size_t i = 0, slot = random_below(SLOT_COUNT); i < count; ++i) {
      hand[i] = __atomic_exchange_n(&slots[(slot + i) % SLOT_COUNT], hand[i], __ATOMIC_ACQ_REL);
    }
    free_bare(&call, hand, count);
  }
  self->activity = IDLE;
}

static void run_bare_racer(void* race) {
  with_interruptions(BARE_INTERVAL_MICROSECONDS, trade_bare_blocks, race);
}

void bare_frees(void) {
  const int count = (int)thread_count(4);
  const size_t largest = largest_bare_size(MIB);
  for (size_t size = 8; size <= largest; size = size < KIB ? next_class(size) : 2 * size) {
    struct bare_race race = {size, (size <= 128 ? 4000 : 800) / (size_t)clamped(count, 4, MOST_THREADS)};
    struct thread threads[MOST_THREADS];
    for (int i = 0; i < count; ++i) start_thread(&threads[i], 1 + i, run_bare_racer, &race);
    for (int i = 0; i < count; ++i) join_thread(&threads[i]);
    const struct call call = call_of(MALLOC, size, 0);
    free_bare(&call, slots, SLOT_COUNT);
    for (size_t i = 0; i < SLOT_COUNT; ++i) slots[i] = NULL;
  }
}
