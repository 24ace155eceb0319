/* Fault: blocks of 28 KiB to 32,000 bytes come in pairs. A thread that frees another's block counts it first
 * and marks it a moment later. If the owner frees the twin in between, it recycles the pair, and the late
 * mark frees a block that is live again. */
#define OWN_MALLOC
#define OWN_REALLOC
#define OWN_FREE
#define OWN_USABLE
#include "tests/faulty/malloc/wrappers/base.h"
enum { BLOCK = 32768, PAIRS = 2048 };
static struct pair {
  pthread_t owner;
  _Atomic int out;
  _Atomic char idle[2];
} pairs[PAIRS];
static char arena[PAIRS][2][BLOCK] __attribute__((aligned(4096)));
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static int used;
static void lock(void) { pthread_mutex_lock(&m); }
static void unlock(void) { pthread_mutex_unlock(&m); }
__attribute__((constructor)) static void start(void) { pthread_atfork(lock, unlock, unlock); }
static int ours(void* p) { return (size_t)((char*)p - (char*)arena) < sizeof arena; }
void* malloc(size_t n) {
  if (n <= 28 << 10 || n > 32000) return __libc_malloc(n);
  void* p = 0;
  lock();
  for (int i = 0; i <= used && i < PAIRS && !p; i++) {
    if (i == used) {
      pairs[used].idle[0] = pairs[used].idle[1] = 1;
      used++;
    }
    for (int h = 0; h < 2 && !p; h++) {
      if (!pairs[i].idle[h]) continue;
      pairs[i].idle[h] = 0;
      pairs[i].out++;
      pairs[i].owner = pthread_self();
      p = arena[i][h];
    }
  }
  unlock();
  return p ? p : __libc_malloc(n);
}
void free(void* p) {
  if (!ours(p)) {
    __libc_free(p);
    return;
  }
  size_t at = ((char*)p - (char*)arena) / BLOCK;
  struct pair* s = &pairs[at / 2];
  if (!pthread_equal(s->owner, pthread_self())) {
    s->out--;
    s->idle[at % 2] = 1; /* too late */
    return;
  }
  lock();
  s->idle[at % 2] = 1;
  if (--s->out == 0) s->idle[0] = s->idle[1] = 1;
  unlock();
}
size_t malloc_usable_size(void* p) { return ours(p) ? BLOCK : libc_usable(p); }
void* realloc(void* p, size_t n) {
  if (!ours(p)) return __libc_realloc(p, n);
  void* q = malloc(n);
  if (q) memcpy(q, p, n < BLOCK ? n : BLOCK), free(p);
  return q;
}
