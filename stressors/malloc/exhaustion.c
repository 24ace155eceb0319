/* A6: with no address space left, every call must fail cleanly and leave live blocks alone. Which of the
 * allocator's own requests fails first depends on how much room there was, so each round runs in a fresh
 * child with other room. */
#include "harness/malloc/runtime/blocks.h"

enum { CALLER_COUNT = FREE + 2, GIFT_COUNT = 3 };

struct caller {
  struct thread thread;
  sem_t turn;
  bool has_called;
  enum entry first_entry; /* FREE and the one after it begin with another thread's block */
  struct block gifts[GIFT_COUNT];
};

struct round {
  size_t headroom_bytes;
  bool old_threads;
  size_t first_entry; /* of the first caller */
};

static struct caller callers[CALLER_COUNT];
static sem_t caller_done;
static struct block hoard[250000];
static size_t hoard_count;

static bool hoard_one(struct call call) {
  if (hoard_count == LENGTH(hoard) || !allocate(&hoard[hoard_count], call)) return false;
  ++hoard_count;
  return true;
}

/* True if it ended with a refusal. */
static bool drain(size_t size, size_t most_blocks) {
  for (size_t i = 0; i < most_blocks; ++i) {
    if (!hoard_one(call_of(MALLOC, size, 0))) return true;
  }
  return false;
}

static void drain_all_sizes(void) {
  /* A pool's limits may make that size a small one. */
  if (!drain(64 * MIB, state->pool.is_pool ? LENGTH(hoard) : 1024)) {
    skip_workload("a cap does not bind the address space that the library has reserved");
  }
  for (size_t size = 32 * MIB; size >= 8; size /= 2) drain(size, 1000);
}

static void call_every_entry(enum entry first, struct block* own) {
  static const size_t sizes[] = {24, 700, 9 * KIB, 200 * KIB, 5 * MIB};
  const size_t first_size = random_below(LENGTH(sizes));
  for (size_t i = 0; i < LENGTH(sizes); ++i) {
    const size_t size = sizes[(first_size + i) % LENGTH(sizes)];
    for (unsigned step = 0; step < FREE; ++step) {
      const struct call call = call_of((first + step) % FREE, size, (size_t)16 << random_below(17));
      if (may_be_called(&call)) hoard_one(call);
    }
    resize(&own[i % GIFT_COUNT], resize_call(2 * size));
  }
}

static void run_caller(void* data) {
  struct caller* caller = data;
  if (caller->has_called) {
    for (size_t i = 0; i < 8; ++i) hoard_one(any_call(random_size(1, 64 * KIB)));
  }
  sem_post(&caller_done);
  await(&caller->turn);
  if (caller->first_entry == FREE) release(&caller->gifts[0]);
  if (caller->first_entry > FREE) resize(&caller->gifts[0], resize_call(3 * KIB));
  call_every_entry(caller->first_entry, caller->gifts);
  if (caller->has_called) drain_all_sizes();
  release_all(caller->gifts, GIFT_COUNT);
}

static void start_callers(size_t count, const struct round* round) {
  sem_init(&caller_done, 0, 0);
  for (size_t i = 0; i < count; ++i) {
    struct caller* caller = &callers[i];
    sem_init(&caller->turn, 0, 0);
    caller->has_called = round->old_threads;
    caller->first_entry = (round->first_entry + i) % CALLER_COUNT;
    for (size_t gift = 0; gift < GIFT_COUNT; ++gift) {
      allocate(&caller->gifts[gift], call_of(MALLOC, random_size(16, 64 * KIB << gift), 0));
    }
    start_thread(&caller->thread, 1 + (int)i, run_caller, caller);
    await(&caller_done);
  }
}

static void run_round(void* data) {
  const struct round* round = data;
  const size_t caller_count = state->pool.single_threaded ? 0 : round->old_threads ? 2 : CALLER_COUNT;
  start_callers(caller_count, round);
  cap_address_space(round->headroom_bytes);
  drain_all_sizes();
  /* A little more room each time, used up by one class, so that the limit is met on many paths. */
  for (size_t i = 0; round->old_threads && i < 10; ++i) {
    cap_address_space(random_size(4 * KIB, 4 * MIB));
    drain(random_size(64, MIB), 1500);
  }
  cap_address_space(0);
  struct block own[GIFT_COUNT] = {0};
  call_every_entry(MALLOC, own);
  for (size_t i = 0; i < caller_count; ++i) {
    sem_post(&callers[i].turn);
    join_thread(&callers[i].thread);
    cap_address_space(0); /* the thread may have given back its stack */
  }
  for (size_t i = 0; i < hoard_count; i += 2) release(&hoard[i]);
  drain(random_size(16, 64 * KIB), 500);
  release_all(hoard, hoard_count);

  lift_address_cap();
  struct call call = call_of(MALLOC, 1000, 0);
  call.required = !state->pool.is_pool; /* which may have given its room to other sizes for good */
  allocate(&hoard[0], call);
  release(&hoard[0]);
}

static void run_rounds(bool old_threads) {
  static const size_t headrooms[] = {64 * MIB, 0, MIB, 9 * MIB, 200 * MIB};
  if (state->settings.sanitized) skip_workload("a sanitizer cannot run in a capped address space");
  dense_limit_bytes = KIB;
  for (size_t i = 0; i < LENGTH(headrooms); ++i) {
    /* A fault that all entries share is best reported through malloc, so that comes first. */
    struct round round = {headrooms[i] + random_below(headrooms[i] / 2 + 1), old_threads,
                          i == 0 ? MALLOC : random_below(CALLER_COUNT)};
    in_child(run_round, &round);
  }
}

void exhaustion(void) { run_rounds(true); }
void exhaustion_new_threads(void) { run_rounds(false); }
