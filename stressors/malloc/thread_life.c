/* A10: a thread's state is made by its first call and torn down at its exit, perhaps before its last call. */
#include <limits.h>
#include <stdio.h>

#include "harness/malloc/runtime/blocks.h"

enum { CROWD = 300, OWN_COUNT = 12, FIRST_CALL_COUNT = FREE + 3 };

struct life {
  struct thread thread;
  unsigned first_call; /* an allocating entry, or one of three uses of the gift */
  size_t first_size;
  bool only_first_call;
  bool calls_before_exit;     /* without them, the first call comes from a destructor */
  unsigned destructor_rounds; /* the key's destructor sets the key again until the last of these */
  struct block gift;          /* from the main thread */
  struct block bequest;       /* outlives the thread */
  struct block last;          /* freed by the destructor */
};

static struct life lives[CROWD];
static pthread_key_t life_key;
static pthread_barrier_t crowd_barrier;

static void make_first_call(struct life* life) {
  if (life->first_call < FREE) {
    const struct call call = call_of(life->first_call, life->first_size, 64);
    if (may_be_called(&call)) allocate(&life->last, call);
  } else if (life->first_call == FREE) {
    release(&life->gift);
  } else if (life->first_call == FREE + 1) {
    resize(&life->gift, resize_call(2 * life->first_size));
  } else if (life->gift.start) {
    ask_usable_size(&life->gift);
  }
}

static void use_own_blocks(struct life* life) {
  struct block own[OWN_COUNT] = {0};
  for (size_t i = 0; i < OWN_COUNT; ++i)
    allocate(&own[i], any_call(random_size(1, i == 0 ? 256 * KIB : 4 * KIB)));
  if (!life->bequest.start && one_in(2)) allocate(&life->bequest, plain_call(random_size(1, 4 * KIB)));
  release_all(own, OWN_COUNT);
}

static void on_thread_exit(void* data) {
  struct life* life = data;
  note_destructor_round();
  if (--life->destructor_rounds > 0) {
    pthread_setspecific(life_key, life);
    return;
  }
  if (!life->calls_before_exit) make_first_call(life);
  release(&life->last);
  if (!life->only_first_call && !one_in(3)) use_own_blocks(life);
}

static void live_briefly(void* data) {
  struct life* life = data;
  if (life->calls_before_exit) {
    make_first_call(life);
    if (!life->only_first_call && !one_in(3)) use_own_blocks(life);
  }
  if (life->destructor_rounds > 0) {
    pthread_setspecific(life_key, life);
  } else {
    release(&life->last);
  }
}

static void begin_life(size_t index, struct life plan, job* body) {
  struct life* life = &lives[index];
  *life = plan;
  allocate(&life->gift, call_of(MALLOC, life->first_size, 0));
  start_thread(&life->thread, 1 + (int)index, body, life);
}

static void end_lives(size_t count) {
  for (size_t i = 0; i < count; ++i) join_thread(&lives[i].thread);
  for (size_t i = 0; i < count; ++i) {
    release(&lives[i].gift);
    release(&lives[i].bequest);
  }
}

static struct life random_life(void) {
  return (struct life){.first_call = (unsigned)random_below(FIRST_CALL_COUNT),
                       .first_size = random_size(1, 16 * KIB),
                       .calls_before_exit = true};
}

/* Destructors run in the order of their keys. A thread that has used the heap makes sure that the allocator
 * has made its own key, so ours runs after the thread's state is gone. */
static void create_life_key(void) {
  begin_life(0, random_life(), live_briefly);
  end_lives(1);
  create_key(&life_key, on_thread_exit);
}

static void try_first_calls(unsigned destructor_rounds) {
  static const size_t sizes[] = {1, 100, 3000, 40 * KIB, 600 * KIB, 5 * MIB};
  for (unsigned first_call = 0; first_call < FIRST_CALL_COUNT; ++first_call) {
    for (size_t i = 0; i < 2 * LENGTH(sizes); ++i) {
      const struct life plan = {.first_call = first_call,
                                .first_size = sizes[i / 2],
                                .calls_before_exit = destructor_rounds == 0 || i % 2 == 0,
                                .destructor_rounds = destructor_rounds};
      begin_life(i, plan, live_briefly);
    }
    end_lives(2 * LENGTH(sizes));
  }
}

void first_calls(void) {
  create_life_key();
  for (unsigned rounds = 0; rounds < PTHREAD_DESTRUCTOR_ITERATIONS; ++rounds) try_first_calls(rounds);
}

/* After these calls the allocator gets no further chance to clean up. It may leak, but it must not crash. */
void last_destructors(void) {
  create_life_key();
  try_first_calls(PTHREAD_DESTRUCTOR_ITERATIONS);
}

static void live_in_crowd(void* data) {
  struct life* life = data;
  make_first_call(life);
  pthread_barrier_wait(&crowd_barrier);
  use_own_blocks(life);
  release(&life->last);
}

void thread_crowd(void) {
  const size_t count = thread_count(CROWD);
  pthread_barrier_init(&crowd_barrier, NULL, (unsigned)count);
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < count; ++i) begin_life(i, random_life(), live_in_crowd);
    end_lives(count);
  }
}

struct waves {
  size_t count, width;
  bool with_destructors;
  unsigned only_call; /* FIRST_CALL_COUNT for calls of every kind and size */
};

static void run_waves(void* data) {
  const struct waves* waves = data;
  for (size_t wave = 0; wave < waves->count; ++wave) {
    for (size_t i = 0; i < waves->width; ++i) {
      struct life plan = {.first_call = waves->only_call, .first_size = 100, .only_first_call = true};
      if (waves->only_call == FIRST_CALL_COUNT) plan = random_life();
      plan.destructor_rounds = waves->with_destructors ? 1 + i % 2 : 0;
      plan.calls_before_exit = !waves->with_destructors || i % 4 < 2;
      begin_life(i, plan, live_briefly);
    }
    end_lives(waves->width);
  }
}

static void watch_waves(struct waves waves, size_t noise_bytes_per_thread, const char* calls) {
  char work[CALL_TEXT_BYTES];
  snprintf(work, sizeof work, "%zu short threads a period that call %s() and free(p)%s",
           waves.count * waves.width, calls, waves.with_destructors ? ", also from a key destructor" : "");
  expect_level_footprint((struct steady_work){
      run_waves, &waves, waves.count * waves.width * noise_bytes_per_thread, work, THREAD_LEAK});
}

/* With one call of one size no cache has much to fill, so a small leak shows. Many sizes come last. */
static void watch_short_threads(bool with_destructors) {
  const size_t width = thread_count(8);
  static const enum entry uses_of_gift[] = {FREE, REALLOC, USABLE_SIZE};
  for (unsigned call = 0; call < FIRST_CALL_COUNT; ++call) {
    const enum entry entry = call < FREE ? call : uses_of_gift[call - FREE];
    if (offered(entry))
      watch_waves((struct waves){2, width, with_destructors, call}, 128, entry_points[entry].name);
  }
  watch_waves((struct waves){8, width, with_destructors, FIRST_CALL_COUNT}, 768, "malloc");
}

void thread_churn(void) { watch_short_threads(false); }

void thread_destructors(void) {
  create_life_key();
  watch_short_threads(true);
}
