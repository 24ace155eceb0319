/* A11: a lock that another thread holds during fork stays locked in the child. The threads work on sizes too
 * large, or batches too long, for a thread's own cache, and are put to sleep in the middle of their calls. */
#include "harness/malloc/runtime/blocks.h"

enum { HEIRLOOM_COUNT = 12, BATCH_COUNT = 300, VISITOR_ACTOR = MOST_THREADS + 1, CHILD_ACTOR };

struct churner {
  struct thread thread;
  sem_t go;
  struct block heirlooms[HEIRLOOM_COUNT]; /* for the child to free, which takes this thread's locks */
};

static struct churner churners[MOST_THREADS];
static size_t churner_count;
static sem_t churner_busy;
static struct call churn_call;
static bool churning, all_forks_done;

static bool is_set(const bool* flag) { return __atomic_load_n(flag, __ATOMIC_ACQUIRE); }

/* Unchecked, so that the time goes into the allocator. It is bounded, so that a fork that hangs is seen. */
static void churn_until_forked(void* unused) {
  (void)unused;
  void* batch[BATCH_COUNT];
  const size_t size = requested_bytes(&churn_call), count = clamped(2 * MIB / size, 2, BATCH_COUNT);
  const struct call give = releasing_call(&churn_call);
  for (size_t calls = 0; calls < 400000 && is_set(&churning); calls += count) {
    for (size_t i = 0; i < count; ++i) batch[i] = (void*)perform(&churn_call, NULL);
    for (size_t i = 0; i < count; ++i) {
      if (batch[i]) perform(&give, batch[i]);
    }
  }
}

static void call_once(void* unused) {
  (void)unused;
  struct block block = {0};
  allocate(&block, call_of(MALLOC, 100, 0));
  release(&block);
}

static void visit(void* unused) { with_interruptions(80, call_once, unused); }

/* A thread's start and exit take locks of their own. */
static void start_threads_until_forked(void) {
  for (size_t threads = 0; threads < 1000 && is_set(&churning); ++threads) {
    struct thread visitor;
    start_thread(&visitor, VISITOR_ACTOR, visit, NULL);
    join_thread(&visitor);
  }
}

static void run_churner(void* data) {
  struct churner* churner = data;
  for (size_t i = 0; i < HEIRLOOM_COUNT; ++i) allocate(&churner->heirlooms[i], call_of(MALLOC, 600 << i, 0));
  for (await(&churner->go); !is_set(&all_forks_done); await(&churner->go)) {
    sem_post(&churner_busy);
    if (churner == churners && one_in(2)) {
      start_threads_until_forked();
    } else {
      with_interruptions(80, churn_until_forked, NULL);
    }
    sem_post(&churner_busy);
  }
  release_all(churner->heirlooms, HEIRLOOM_COUNT);
}

static void use_heap(void* unused) {
  (void)unused;
  static struct block blocks[BATCH_COUNT];
  const size_t count = clamped(256 * KIB / requested_bytes(&churn_call), 2, BATCH_COUNT);
  for (size_t i = 0; i < count; ++i) allocate(&blocks[i], churn_call);
  release_all(blocks, count);
  for (size_t i = 0; i < 6; ++i) allocate(&blocks[i], any_call(random_size(16, 2 * MIB)));
  release_all(blocks, 6);
}

static void run_child(void* unused) {
  self = &state->actors[CHILD_ACTOR];
  use_heap(unused);
  for (size_t i = 0; i < churner_count; ++i) release_all(churners[i].heirlooms, HEIRLOOM_COUNT);
  if (one_in(4)) {
    struct thread thread;
    start_thread(&thread, CHILD_ACTOR + 1, use_heap, NULL);
    join_thread(&thread);
  }
  self->live_bytes = 0;
}

static struct call call_to_churn(size_t size) {
  const size_t alignment = (size_t)64 << random_below(12);
  const struct call calls[] = {call_of(MEMALIGN, size, alignment), call_of(REALLOC, size, 0),
                               call_of(CALLOC, clamped(size, 0, MIB), 0)};
  const size_t choice = random_below(8);
  return choice < LENGTH(calls) && offered(calls[choice].entry) ? calls[choice] : call_of(MALLOC, size, 0);
}

static void await_churners(void) {
  for (size_t i = 0; i < churner_count; ++i) await(&churner_busy);
}

void fork_among_threads(void) {
  if (state->pool.is_pool) skip_workload("a pool promises nothing across fork");
  churner_count = thread_count(4);
  use_interval_map = false;
  dense_limit_bytes = KIB;
  state->forked_among_threads = true;
  sem_init(&churner_busy, 0, 0);
  for (int i = 0; i < (int)churner_count; ++i) {
    sem_init(&churners[i].go, 0, 0);
    start_thread(&churners[i].thread, 1 + i, run_churner, &churners[i]);
  }
  for (size_t round = 0; round < 150; ++round) {
    churn_call = call_to_churn(round % 3 == 0 ? random_size(16, 32 * KIB) : random_size(32 * KIB, 16 * MIB));
    __atomic_store_n(&churning, true, __ATOMIC_RELEASE);
    for (size_t i = 0; i < churner_count; ++i) sem_post(&churners[i].go);
    await_churners();
    pause_microseconds(50 + (long)random_below(300));
    state->actors[CHILD_ACTOR].random = random_bits();
    const int child = start_child(run_child, NULL);
    __atomic_store_n(&churning, false, __ATOMIC_RELEASE);
    await_churners();
    await_child(child);
  }
  __atomic_store_n(&all_forks_done, true, __ATOMIC_RELEASE);
  for (size_t i = 0; i < churner_count; ++i) {
    sem_post(&churners[i].go);
    join_thread(&churners[i].thread);
  }
}
