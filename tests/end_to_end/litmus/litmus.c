/* Small programs for the runtime of instrumented builds. Each exported function returns the set of outcomes
 * that it saw, one bit for each. They are C, so that every compiler under test builds them quickly. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define RELAXED memory_order_relaxed
#define ACQUIRE memory_order_acquire
#define RELEASE memory_order_release
#define SEQ_CST memory_order_seq_cst
#define LOAD atomic_load_explicit
#define STORE atomic_store_explicit
#define FENCE atomic_thread_fence

enum { ROUNDS = 300 };

static _Alignas(8) atomic_int x;
static _Alignas(8) atomic_int y;
static _Alignas(8) int plain;
static _Atomic(int*) pointer;
static _Alignas(8) int first;
static _Alignas(8) int second;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, other_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

typedef void* Body(void*);

static void run_both(Body* one, Body* two) {
  pthread_t threads[2];
  pthread_create(&threads[0], NULL, one, NULL);
  pthread_create(&threads[1], NULL, two, NULL);
  pthread_join(threads[0], NULL);
  pthread_join(threads[1], NULL);
}

/* Two threads run `one` and `two`. The outcome is the number `outcome`, once both have ended. */
#define LITMUS(name, rounds, one, two, outcome)      \
  static void* name##_one(void* unused) {            \
    one;                                             \
    return unused;                                   \
  }                                                  \
  static void* name##_two(void* unused) {            \
    two;                                             \
    return unused;                                   \
  }                                                  \
  unsigned name(void) {                              \
    unsigned seen = 0;                               \
    for (int round = 0; round < (rounds); ++round) { \
      x = y = plain = first = second = 0;            \
      pointer = NULL;                                \
      run_both(name##_one, name##_two);              \
      seen |= 1U << (outcome);                       \
    }                                                \
    return seen;                                     \
  }
#define BOTH (2 * first + second)

/* ---- Store buffering: outcome 0 needs a load to overtake a store. */

__attribute__((noinline, no_sanitize("thread"))) static void unseen_fence(void) {
  __asm__ volatile("mfence" ::: "memory");
}
__attribute__((noinline)) static int load_in_a_call(atomic_int* word) { return LOAD(word, RELAXED); }

#define STORE_BUFFERING(name, store, between, load)                                                        \
  LITMUS(name, ROUNDS, STORE(&x, 1, store); between; first = LOAD(&y, load), STORE(&y, 1, store); between; \
         second = LOAD(&x, load), BOTH)
STORE_BUFFERING(sb_relaxed, RELAXED, , RELAXED)
STORE_BUFFERING(sb_release_acquire, RELEASE, , ACQUIRE)
STORE_BUFFERING(sb_weak_fences, RELAXED, FENCE(memory_order_acq_rel), RELAXED)
STORE_BUFFERING(sb_seq_cst, SEQ_CST, , SEQ_CST)
STORE_BUFFERING(sb_weak_loads, SEQ_CST, , ACQUIRE)
STORE_BUFFERING(sb_fences, RELAXED, FENCE(SEQ_CST), RELAXED)
STORE_BUFFERING(sb_assembly_fences, RELAXED,
                __asm__ volatile("lock addl $0, -8(%%rsp)" ::
                                     : "memory"),
                RELAXED)
STORE_BUFFERING(sb_unseen_fences, RELAXED, unseen_fence(), RELAXED)
STORE_BUFFERING(sb_locks, RELAXED, pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex), RELAXED)
LITMUS(sb_one_fence, ROUNDS, STORE(&x, 1, RELAXED); first = load_in_a_call(&y), STORE(&y, 1, RELAXED);
       FENCE(SEQ_CST); second = LOAD(&x, RELAXED), BOTH)
LITMUS(sb_exchanges, ROUNDS, atomic_exchange(&x, 1); first = y, atomic_exchange(&y, 1); second = x, BOTH)

/* ---- Message passing: outcome 2 is the flag without the data. */

#define MESSAGE_PASSING(name, publish)                                            \
  LITMUS(name, ROUNDS, STORE(&x, 1, RELAXED); publish, first = LOAD(&y, ACQUIRE); \
         second = LOAD(&x, RELAXED), BOTH)
MESSAGE_PASSING(mp_relaxed, STORE(&y, 1, RELAXED))
MESSAGE_PASSING(mp_relaxed_update, atomic_fetch_add_explicit(&y, 1, RELAXED))
MESSAGE_PASSING(mp_release, STORE(&y, 1, RELEASE))
MESSAGE_PASSING(mp_release_update, atomic_fetch_add_explicit(&y, 1, RELEASE))
MESSAGE_PASSING(mp_release_fence, FENCE(RELEASE); STORE(&y, 1, RELAXED))
LITMUS(mp_plain_data, ROUNDS, plain = 1; STORE(&y, 1, RELAXED), first = LOAD(&y, ACQUIRE);
       second = first ? plain : 0, BOTH)
LITMUS(mp_plain_data_released, ROUNDS, plain = 1; STORE(&y, 1, RELEASE), first = LOAD(&y, ACQUIRE);
       second = first ? plain : 0, BOTH)

LITMUS(mp_across_a_lock, ROUNDS, plain = 1; pthread_mutex_lock(&mutex); STORE(&y, 1, RELAXED);
       pthread_mutex_unlock(&mutex), first = LOAD(&y, ACQUIRE); second = first ? plain : 0, BOTH)
LITMUS(mp_by_a_lock, ROUNDS, plain = 1; pthread_mutex_lock(&mutex); pthread_mutex_unlock(&mutex);
       STORE(&y, 1, RELAXED), first = LOAD(&y, RELAXED); pthread_mutex_lock(&mutex);
       pthread_mutex_unlock(&mutex); second = first ? plain : 0, BOTH)

/* The writer releases, and it is up to the reader. */
#define RECEIVING(name, publish, between)                                                  \
  LITMUS(name, ROUNDS, STORE(&x, 1, RELAXED); publish, first = LOAD(&y, RELAXED); between; \
         second = LOAD(&x, RELAXED), BOTH)
RECEIVING(mp_no_acquire, STORE(&y, 1, RELEASE), )
RECEIVING(mp_no_acquire_of_update, ++y, )
RECEIVING(mp_release_fence_in_reader, y = 1, FENCE(RELEASE))
RECEIVING(mp_acquire_fence, STORE(&y, 1, RELEASE), FENCE(ACQUIRE))
RECEIVING(mp_acquire_again, ++y, LOAD(&y, ACQUIRE))
RECEIVING(mp_assembly_fence, ++y, __asm__ volatile("lfence" ::: "memory"))
RECEIVING(mp_unseen_fence, ++y, unseen_fence())
__attribute__((noinline, no_sanitize("thread"))) static int fence_and_read_unseen(void) {
  __asm__ volatile("lfence" ::: "memory");
  return plain;
}
LITMUS(mp_read_unseen, ROUNDS, plain = 1; ++y, const int flag = LOAD(&y, RELAXED);
       second = fence_and_read_unseen() & flag; first = flag, BOTH)
LITMUS(mp_by_a_pointer, ROUNDS, plain = 1;
       STORE(&pointer, &plain, RELEASE), int* found = LOAD(&pointer, RELAXED); first = found != NULL;
       second = first ? *found : 0, BOTH)

/* The writer's stores are in order, so outcome 2 needs the second load to overtake the first. */
#define READING_TWICE(name, order, between) \
  LITMUS(name, ROUNDS, ++x; ++y, const int flag = LOAD(&y, order); between; second = x; first = flag, BOTH)
READING_TWICE(loads_relaxed, RELAXED, )
READING_TWICE(loads_acquire, ACQUIRE, )
READING_TWICE(loads_fenced, RELAXED, FENCE(ACQUIRE))
READING_TWICE(loads_unseen_fence, RELAXED, unseen_fence())

/* ---- What no order permits, or the runtime does not model. */

/* Outcome 1 is a read that goes back in time. */
LITMUS(coherent_reads, ROUNDS, STORE(&x, 1, RELAXED); STORE(&x, 2, RELAXED);
       LOAD(&y, RELAXED), first = LOAD(&x, RELAXED); second = LOAD(&x, RELAXED), second < first || x != 2)
/* The update comes before the store and leaves 1, or after it and leaves 3. Outcome 0 is anything else. */
LITMUS(atomic_update, ROUNDS, STORE(&x, 1, RELAXED);
       LOAD(&y, RELAXED), first = atomic_fetch_add_explicit(&x, 2, RELAXED), x == 2 * first + 1 ? x : 0)
/* Outcome 3 would be load buffering. */
LITMUS(load_buffering, ROUNDS, first = LOAD(&x, RELAXED); STORE(&y, 1, RELAXED), second = LOAD(&y, RELAXED);
       STORE(&x, 1, RELAXED), BOTH)

/* ---- Atomicity: outcome 1 is a lost update. */

#define COUNTING(name, lock, unlock) LITMUS(name, ROUNDS, lock; ++plain; unlock, lock; ++plain; unlock, plain)
COUNTING(no_lock, , )
COUNTING(posix_mutex, pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex))
COUNTING(spinning, while (atomic_exchange(&x, 1)) continue, x = 0)
LITMUS(unlocked_write, ROUNDS, plain = 1, pthread_mutex_lock(&mutex); first = plain;
       pthread_mutex_unlock(&mutex), first)
LITMUS(unlocked_read, ROUNDS, first = plain, pthread_mutex_lock(&mutex); plain = 1;
       pthread_mutex_unlock(&mutex), first)
LITMUS(same_mark, ROUNDS, *(char*)& plain = 1, *(char*)& plain = 1, plain)
LITMUS(split_update, ROUNDS, x = x + 1, x = x + 1, x)

static pthread_rwlock_t shared_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spin_lock;
static pthread_barrier_t barrier;
static sem_t semaphore;
static mtx_t c11_mutex;

__attribute__((constructor)) static void make_locks(void) {
  pthread_spin_init(&spin_lock, 0);
  pthread_barrier_init(&barrier, NULL, 2);
  sem_init(&semaphore, 0, 1);
  mtx_init(&c11_mutex, mtx_plain);
}

COUNTING(read_write_lock, pthread_rwlock_wrlock(&shared_lock), pthread_rwlock_unlock(&shared_lock))
COUNTING(posix_spin_lock, pthread_spin_lock(&spin_lock), pthread_spin_unlock(&spin_lock))
COUNTING(posix_semaphore, sem_wait(&semaphore), sem_post(&semaphore))
COUNTING(c11_lock, mtx_lock(&c11_mutex), mtx_unlock(&c11_mutex))
COUNTING(futex_lock, while (atomic_exchange(&x, 1)) syscall(SYS_futex, &x, FUTEX_WAIT_PRIVATE, 1, NULL),
         x = 0;
         syscall(SYS_futex, &x, FUTEX_WAKE_PRIVATE, 1))
LITMUS(posix_barrier, ROUNDS, ++plain; pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier);
       ++plain, plain)

/* ---- Waiting */

static void await_flag(void) {
  pthread_mutex_lock(&mutex);
  while (!x) pthread_cond_wait(&condition, &mutex);
  pthread_mutex_unlock(&mutex);
}

static void lock_both(pthread_mutex_t* outer, pthread_mutex_t* inner) {
  pthread_mutex_lock(outer);
  pthread_mutex_lock(inner);
  pthread_mutex_unlock(inner);
  pthread_mutex_unlock(outer);
}

LITMUS(signalled, ROUNDS, await_flag(), pthread_mutex_lock(&mutex); x = 1; pthread_mutex_unlock(&mutex);
       pthread_cond_signal(&condition), x)
LITMUS(lost_signal, ROUNDS, await_flag(), x = 1; pthread_cond_signal(&condition), x)
LITMUS(spinning_for_ever, 1, while (!x) continue, while (!y) usleep(50), 0)
LITMUS(lock_order, ROUNDS, lock_both(&mutex, &other_mutex), lock_both(&other_mutex, &mutex), 0)

/* Whether an hour's sleep and an hour's wait each take an hour by the clock. */
static int hours_pass(void) {
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  const time_t start = end.tv_sec;
  end.tv_sec += 2 * 3600;
  sleep(3600);
  pthread_mutex_lock(&mutex);
  const int result = pthread_cond_timedwait(&condition, &mutex, &end);
  pthread_mutex_unlock(&mutex);
  return result == ETIMEDOUT && (time(NULL) - start) / 3600 == 2;
}
LITMUS(long_waits, 1, first = hours_pass(), , first)

/* ---- Blocking that the runtime cannot see. */

static int pipe_ends[2];
static void ignore_signal(int signal) { (void)signal; }
static void post_on_signal(int signal) { sem_post(&semaphore), (void)signal; }
__attribute__((constructor)) static void make_pipe(void) { first = pipe(pipe_ends); }

LITMUS(on_a_pipe, 1, y = 1; x = (int)read(pipe_ends[0], &(char){0}, 1), while (!y) continue; usleep(100000);
       second = (int)write(pipe_ends[1], "", 1), x)
LITMUS(polling, 1, y = 1; while (!x) poll(NULL, 0, 5), while (!y) continue; sleep(1); x = 1, x)
LITMUS(on_a_timer, 1, signal(SIGALRM, post_on_signal); sem_wait(&semaphore); alarm(1);
       while (sem_wait(&semaphore) != 0) continue; x = 1, , x)

static _Atomic(pthread_t) target;
LITMUS(with_signals, 1, signal(SIGUSR1, ignore_signal); target = pthread_self();
       while (!x) continue, while (!target) continue; pthread_kill(target, SIGUSR1); x = 1, x)
