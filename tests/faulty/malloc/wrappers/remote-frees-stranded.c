/* Fault: a 256-byte block that another thread frees is used again only once its whole slab is free, or the
 * owner frees into that slab. One survivor thus holds 64 KiB. */
#define OWN_MALLOC
#define OWN_REALLOC
#define OWN_FREE
#define OWN_USABLE
#include "tests/faulty/malloc/wrappers/base.h"
enum { BLOCK = 256, SLAB = 65536, SLABS = 16384 };
static struct slab {
  void* parked;
  int live;
} slabs[SLABS];
static pthread_t owner[SLABS * (SLAB / BLOCK)];
static char arena[SLABS][SLAB] __attribute__((aligned(4096)));
static void* ready;
static int used;
static pthread_mutex_t m = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&m); }
static void unlock(void) { pthread_mutex_unlock(&m); }
__attribute__((constructor)) static void start(void) { pthread_atfork(lock, unlock, unlock); }
static size_t offset(void* p) { return (char*)p - (char*)arena; }
static void push(void** list, void* p) {
  *(void**)p = *list;
  *list = p;
}
void* malloc(size_t n) {
  if (n <= BLOCK - 16 || n > BLOCK) return __libc_malloc(n);
  lock();
  if (!ready && used < SLABS) {
    for (int i = 0; i < SLAB; i += BLOCK) push(&ready, arena[used] + i);
    used++;
  }
  void* p = ready;
  if (p) ready = *(void**)p, slabs[offset(p) / SLAB].live++, owner[offset(p) / BLOCK] = pthread_self();
  unlock();
  return p ? p : __libc_malloc(n);
}
void free(void* p) {
  if (offset(p) >= sizeof arena) {
    __libc_free(p);
    return;
  }
  struct slab* s = &slabs[offset(p) / SLAB];
  lock();
  push(&s->parked, p);
  if (--s->live == 0 || owner[offset(p) / BLOCK] == pthread_self())
    while ((p = s->parked)) s->parked = *(void**)p, push(&ready, p);
  unlock();
}
size_t malloc_usable_size(void* p) { return offset(p) < sizeof arena ? BLOCK : libc_usable(p); }
void* realloc(void* p, size_t n) {
  if (offset(p) >= sizeof arena) return __libc_realloc(p, n);
  void* q = malloc(n);
  if (q) memcpy(q, p, n < BLOCK ? n : BLOCK), free(p);
  return q;
}
