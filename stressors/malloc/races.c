/* A7: threads swap blocks through mailboxes, so that the owner and others free neighbours at the same time.
 * All work on one size class at a time, take no lock of ours, and are put to sleep in the middle of calls. */
#include "harness/malloc/runtime/blocks.h"

enum { MAILBOX_COUNT = 256, HAND_COUNT = 96, MOST_INTERRUPTIONS = 1200 /* in a race */ };

struct mailbox {
  bool taken;
  struct block block;
} __attribute__((aligned(64)));

struct race {
  size_t size;
  size_t blocks;        /* for each thread to allocate */
  size_t interruptions; /* with a slow library, a thread stops early after so many */
};

static struct mailbox mailboxes[MAILBOX_COUNT];

static void swap_with_mailbox(struct block* block) {
  struct mailbox* mailbox = &mailboxes[random_below(MAILBOX_COUNT)];
  if (__atomic_test_and_set(&mailbox->taken, __ATOMIC_ACQUIRE)) return;
  const struct block received = mailbox->block;
  mailbox->block = *block;
  *block = received;
  __atomic_clear(&mailbox->taken, __ATOMIC_RELEASE);
}

static void trade_blocks(void* data) {
  const struct race* race = data;
  struct block hand[HAND_COUNT] = {0};
  const uint64_t last_interruption = self->counters[INTERRUPTIONS] + race->interruptions;
  for (size_t done = 0; done < race->blocks && self->counters[INTERRUPTIONS] < last_interruption;) {
    /* Bursts overflow and drain the thread's cache. */
    const size_t count = 1 + random_below(clamped(2 * MIB / race->size, 2, HAND_COUNT));
    const struct call call = one_in(8) ? any_call(race->size) : call_of(MALLOC, race->size, 0);
    for (size_t i = 0; i < count; ++i) allocate(&hand[i], call);
    for (size_t i = 0; i < count; ++i) {
      if (!one_in(3)) swap_with_mailbox(&hand[i]);
    }
    if (race->size <= 64 * KIB && one_in(4)) resize(&hand[0], resize_call(race->size + race->size / 2));
    release_all(hand, count);
    done += count;
  }
}

static void run_racer(void* race) { with_interruptions(80, trade_blocks, race); }

static void run_race(struct race race, size_t lives, size_t at_once) {
  struct thread threads[MOST_THREADS];
  for (size_t i = 0; i < lives + at_once; ++i) {
    struct thread* thread = &threads[i % at_once];
    if (i >= at_once) join_thread(thread);
    if (i < lives) start_thread(thread, 1 + (int)(i % at_once), run_racer, &race);
  }
  for (size_t i = 0; i < MAILBOX_COUNT; ++i) release(&mailboxes[i].block);
}

static void run_races(size_t generations, size_t blocks_in_each_race) {
  const size_t at_once = thread_count(6), lives = generations * at_once;
  use_interval_map = false;
  dense_limit_bytes = 512;
  for (size_t size = 8; size <= 2 * MIB;
       size = size < 4 * KIB ? next_class(size) : next_class(next_class(size))) {
    if (!is_class_worth_trying()) continue;
    const size_t chosen = size <= 4 * KIB ? size : size - random_below(size / 4);
    const size_t cost = size <= 128 ? 1 : clamped(size / 512, 3, 400);
    run_race((struct race){chosen, blocks_in_each_race / cost / lives + 1, MOST_INTERRUPTIONS / lives + 1},
             lives, at_once);
  }
}

void shared_frees(void) { run_races(1, 110000); }
void thread_handover(void) { run_races(15, 60000); }
