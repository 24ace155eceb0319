#include <errno.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "harness/malloc/runtime/runtime.h"

size_t thread_count(size_t usual) { return state->settings.threads != 0 ? state->settings.threads : usual; }

static void* thread_main(void* data) {
  const struct thread* thread = data;
  self = thread->actor;
  ++self->counters[THREADS];
  ++self->steps;
  thread->body(thread->data);
  return NULL;
}

void start_thread(struct thread* thread, int actor, job* body, void* data) {
  static uint32_t lives;
  if (state->pool.single_threaded) skip_workload("the pool is single-threaded");
  *thread = (struct thread){.actor = &state->actors[actor], .body = body, .data = data};
  thread->actor->random = random_bits();
  thread->actor->thread = __atomic_add_fetch(&lives, 1, __ATOMIC_RELAXED);
  record_action(START_THREAD, thread->actor->thread, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, MIB);
  if (pthread_create(&thread->handle, &attributes, thread_main, thread) != 0) {
    give_up("a new thread was refused");
  }
  pthread_attr_destroy(&attributes);
}

void join_thread(struct thread* thread) {
  pthread_join(thread->handle, NULL);
  record_action(JOIN_THREAD, thread->actor->thread, 0);
  ++self->steps;
}

void create_key(pthread_key_t* key, job* destructor) {
  record_action(CREATE_KEY, 0, 0);
  pthread_key_create(key, destructor);
}

void note_destructor_round(void) { record_action(DESTRUCTOR_ROUND, self->thread, 0); }

void await(sem_t* semaphore) {
  while (sem_wait(semaphore) != 0) continue;
}

static void sleep_microseconds(long microseconds) {
  struct timespec rest = {microseconds / 1000000, microseconds % 1000000 * 1000};
  while (nanosleep(&rest, &rest) != 0) continue;
}

void pause_microseconds(long microseconds) {
  record_action(SLEEP, 0, (size_t)microseconds);
  sleep_microseconds(microseconds);
}

static _Thread_local timer_t interruption_timer;
static _Thread_local uint64_t interruption_random; /* apart, so that timing does not change the calls */
static _Thread_local long interruption_interval_ns;
static _Thread_local volatile bool interrupting;

static void arm_interruption(void) {
  interruption_random = interruption_random * UINT64_C(6364136223846793005) + 1;
  /* Where arming takes longer than the interval, the thread would never get on. */
  static _Thread_local uint64_t last_steps;
  static _Thread_local long grace_ns;
  grace_ns = self->steps == last_steps ? grace_ns + 250 : 0;
  last_steps = self->steps;
  const long spread_ns = (long)(interruption_random >> 33) % interruption_interval_ns;
  const struct itimerspec once = {.it_value.tv_nsec = interruption_interval_ns / 2 + spread_ns + grace_ns};
  timer_settime(interruption_timer, 0, &once, NULL);
}

static void on_interruption(int signal) {
  (void)signal;
  if (!interrupting) return;
  const int saved_errno = errno;
  ++self->counters[INTERRUPTIONS];
  sleep_microseconds(interruption_random >> 60 == 0 ? 400 : 20);
  arm_interruption();
  errno = saved_errno;
}

void with_interruptions(long mean_interval_microseconds, job* body, void* data) {
  const struct sigaction action = {.sa_handler = on_interruption, .sa_flags = SA_RESTART};
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN + 5};
  event._sigev_un._tid = gettid();
  sigaction(event.sigev_signo, &action, NULL);
  if (timer_create(CLOCK_MONOTONIC, &event, &interruption_timer) != 0) give_up("the system refused a timer");
  interruption_random = random_bits();
  interruption_interval_ns = 1000 * mean_interval_microseconds;
  interrupting = true;
  arm_interruption();
  body(data);
  interrupting = false;
  timer_delete(interruption_timer);
}
