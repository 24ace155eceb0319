#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "tests/faulty/malloc/faulty_malloc.h"

/* ---- A page of state for each thread, given back by a key destructor ---- */

static _Thread_local size_t* thread_calls;
static _Thread_local bool thread_has_ended;
static pthread_key_t state_key;
static pthread_once_t state_key_once = PTHREAD_ONCE_INIT;

static void end_thread_state(void* state) {
  munmap(state, 4 * KIB);
  thread_has_ended = !FAULT("state-used-after-exit");
}

static void create_state_key(void) { pthread_key_create(&state_key, end_thread_state); }

void touch_thread_state(bool from_calloc) {
  if (thread_has_ended) return;
  if (!thread_calls) {
    void* state = mmap(NULL, 4 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (state == MAP_FAILED && !FAULT("thread-state-unchecked")) return;
    thread_calls = state;
    pthread_once(&state_key_once, create_state_key);
    if (!(from_calloc && FAULT("calloc-first-leaks"))) pthread_setspecific(state_key, state);
  }
  ++*thread_calls;
}

/* ---- One free list of 64-byte blocks, linked through `owner` ---- */

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static struct header* volatile pool;

static void lock_pool(void) { pthread_mutex_lock(&pool_lock); }
static void unlock_pool(void) { pthread_mutex_unlock(&pool_lock); }

__attribute__((constructor)) static void guard_pool_across_fork(void) {
  pthread_atfork(lock_pool, unlock_pool, unlock_pool);
}

struct header* take_from_pool(void) {
  lock_pool();
  struct header* header = pool;
  if (header) pool = (struct header*)header->owner;
  unlock_pool();
  return header ? header : __libc_malloc(sizeof *header + 64);
}

void return_to_pool(struct header* header, bool locked) {
  if (locked) lock_pool();
  header->owner = pool;
  pool = header;
  if (locked) unlock_pool();
}

/* ---- One large block, kept for calloc and purged once it has been idle ---- */

static struct header* idle_block;
static long idle_since_ms;

static long now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool keep_idle_block(struct header* header) {
  struct header* none = NULL;
  if (!__atomic_compare_exchange_n(&idle_block, &none, header, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    return false;
  idle_since_ms = now_ms();
  return true;
}

struct header* take_idle_block(size_t size, bool* purged) {
  struct header* header = __atomic_exchange_n(&idle_block, NULL, __ATOMIC_ACQ_REL);
  if (!header) return NULL;
  if (header->size < size) {
    __libc_free(header->base);
    return NULL;
  }
  *purged = now_ms() - idle_since_ms >= 100;
  const uintptr_t first_page = ((uintptr_t)(header + 1) + 4 * KIB - 1) & -(4 * KIB);
  const uintptr_t end_page = ((uintptr_t)(header + 1) + header->size) & -(4 * KIB);
  if (*purged) madvise((void*)first_page, end_page - first_page, MADV_DONTNEED);
  header->size = size;
  return header;
}
