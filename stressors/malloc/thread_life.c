/* A10: a thread's state is made by its first call and torn down at its exit, perhaps before its last call. */
#include <limits.h>

#include "harness/subject/blocks.h"

enum { CROWD = 300, WAVE = 8, OWN_COUNT = 12, FIRST_CALL_COUNT = FREE + 3 };

struct life {
  struct thread thread;
  unsigned first_call; /* an allocating entry, or one of three uses of the gift */
  size_t first_size;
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
  } else if (offered(USABLE_SIZE) && life->gift.start) {
    const struct call call = {.entry = USABLE_SIZE, .old_size = life->gift.size, .has_block = true};
    perform(&call, life->gift.start, NULL);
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
  if (--life->destructor_rounds > 0) {
    pthread_setspecific(life_key, life);
    return;
  }
  if (!life->calls_before_exit) make_first_call(life);
  release(&life->last);
  if (!one_in(3)) use_own_blocks(life);
}

static void live_briefly(void* data) {
  struct life* life = data;
  if (life->calls_before_exit) {
    make_first_call(life);
    if (!one_in(3)) use_own_blocks(life);
  }
  if (life->destructor_rounds > 0) {
    pthread_setspecific(life_key, life);
  } else {
    release(&life->last);
  }
}

static void begin_life(size_t index, struct life plan, void (*body)(void* data)) {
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
  pthread_key_create(&life_key, on_thread_exit);
}

void first_calls(void) {
  static const size_t sizes[] = {1, 100, 3000, 40 * KIB, 600 * KIB, 5 * MIB};
  create_life_key();
  for (unsigned rounds = 0; rounds <= PTHREAD_DESTRUCTOR_ITERATIONS; ++rounds) {
    for (unsigned first_call = 0; first_call < FIRST_CALL_COUNT; ++first_call) {
      for (size_t i = 0; i < 2 * LENGTH(sizes); ++i) {
        const struct life plan = {.first_call = first_call,
                                  .first_size = sizes[i / 2],
                                  .calls_before_exit = rounds == 0 || i % 2 == 0,
                                  .destructor_rounds = rounds};
        begin_life(i, plan, live_briefly);
      }
      end_lives(2 * LENGTH(sizes));
    }
  }
}

static void live_in_crowd(void* data) {
  struct life* life = data;
  make_first_call(life);
  pthread_barrier_wait(&crowd_barrier);
  use_own_blocks(life);
  release(&life->last);
}

void thread_crowd(void) {
  pthread_barrier_init(&crowd_barrier, NULL, CROWD);
  for (int round = 0; round < 2; ++round) {
    for (size_t i = 0; i < CROWD; ++i) begin_life(i, random_life(), live_in_crowd);
    end_lives(CROWD);
  }
}

static void run_waves(void* with_destructors) {
  for (size_t wave = 0; wave < 16; ++wave) {
    for (size_t i = 0; i < WAVE; ++i) {
      struct life plan = random_life();
      if (*(const bool*)with_destructors) {
        /* After a call in the last round, no allocator gets another chance to clean up. */
        plan.destructor_rounds = 1 + (unsigned)random_below(2);
        plan.calls_before_exit = !one_in(4);
      }
      begin_life(i, plan, live_briefly);
    }
    end_lives(WAVE);
  }
}

void thread_churn(void) {
  expect_level_footprint(run_waves, &(bool){false}, 6 * KIB,
                         "128 short threads a period that call malloc(n) and free(p)");
}

void thread_destructors(void) {
  create_life_key();
  expect_level_footprint(run_waves, &(bool){true}, 6 * KIB,
                         "128 short threads a period that call malloc(n) and free(p) from a key destructor");
}
