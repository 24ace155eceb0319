/* A10: every combination of a thread's first and last call with the stage of its life at which it makes them.
 * Stage zero is the thread's own function, and stage n is its n-th round of key destructors. */
#include <limits.h>
#include <stdio.h>

#include "harness/malloc/runtime/blocks.h"

enum { LAST_STAGE = PTHREAD_DESTRUCTOR_ITERATIONS, NO_CALL = ENTRY_COUNT };

/* FREE and REALLOC take a block from the main thread. The others get a block and free it. */
static const enum entry uses[] = {FREE, REALLOC, MALLOC, CALLOC, POSIX_MEMALIGN, NEW_NOTHROW};

struct stages {
  unsigned first, last;
  bool allocates_at_last_stage;
};

struct staged_life {
  struct thread thread;
  struct stages stages;
  unsigned stage;
  unsigned calls[2]; /* the first and the last */
  struct block gifts[2];
};

static pthread_key_t stage_key;

static void use_entry(unsigned entry, struct block* gift) {
  struct block own = {0};
  if (entry == FREE) {
    release(gift);
  } else if (entry == REALLOC) {
    resize(gift, call_of(REALLOC, 300, 0));
  } else if (entry != NO_CALL && allocate(&own, call_of(entry, 100, 64))) {
    release(&own);
  }
}

static void pass_stage(void* data) {
  struct staged_life* life = data;
  if (life->stage > 0) note_destructor_round();
  if (life->stage == life->stages.first) use_entry(life->calls[0], &life->gifts[0]);
  if (life->stage == life->stages.last) use_entry(life->calls[1], &life->gifts[1]);
  if (life->stage++ < life->stages.last) pthread_setspecific(stage_key, life);
}

static void live_through_stages(struct stages stages, unsigned first_call, unsigned last_call) {
  const bool first_allocates = first_call != FREE;
  const bool last_allocates = last_call != FREE && last_call != NO_CALL;
  const bool allocates =
      (first_allocates && stages.first == LAST_STAGE) || (last_allocates && stages.last == LAST_STAGE);
  if (allocates != stages.allocates_at_last_stage) return;
  struct staged_life life = {.stages = stages, .calls = {first_call, last_call}};
  for (size_t i = 0; i < LENGTH(life.gifts); ++i) allocate(&life.gifts[i], call_of(MALLOC, 100, 0));
  start_thread(&life.thread, 1, pass_stage, &life);
  join_thread(&life.thread);
  release_all(life.gifts, LENGTH(life.gifts));
}

static void try_all_calls(void* data) {
  const struct stages* stages = data;
  for (size_t first = 0; first < LENGTH(uses); ++first) {
    if (uses[first] != FREE && !offered(uses[first])) continue;
    if (stages->first == stages->last) live_through_stages(*stages, uses[first], NO_CALL);
    for (size_t last = 0; last < LENGTH(uses); ++last) {
      if (uses[last] == FREE || offered(uses[last])) live_through_stages(*stages, uses[first], uses[last]);
    }
  }
}

static void watch_stages(void* data) {
  const struct stages* stages = data;
  char work[CALL_TEXT_BYTES];
  snprintf(work, sizeof work,
           "threads whose first call comes in round %u of key destructors, and whose last in round %u (0 is "
           "before them)",
           stages->first, stages->last);
  expect_level_footprint((struct steady_work){try_all_calls, data, 2 * KIB, work, THREAD_LEAK});
}

/* Destructors run in the order of their keys, so a thread uses the heap first: ours then runs after the
 * allocator's. After the last round an allocator gets no chance to clean up. A call that allocates there may
 * leak the thread's state, but a free needs none, and the C library itself frees that late. */
void thread_stages(void) {
  live_through_stages((struct stages){0}, MALLOC, NO_CALL);
  create_key(&stage_key, pass_stage);
  for (unsigned last = 0; last <= LAST_STAGE; ++last) {
    for (unsigned first = 0; first <= last; ++first)
      in_child(watch_stages, &(struct stages){first, last, false});
  }
  for (unsigned first = 0; first <= LAST_STAGE; ++first)
    in_child(try_all_calls, &(struct stages){first, LAST_STAGE, true});
}
