/* A malloc with a heap of 64-byte blocks for each thread, which a later thread adopts. It is sound unless
 * FAULT is 1: then an exit gives the heap up before it has moved the remote frees to its list. */
#define OWN_MALLOC
#define OWN_REALLOC
#define OWN_FREE
#define OWN_USABLE
#include "tests/faulty/malloc/wrappers/base.h"

enum { BLOCK = 64, HEAPS = 16, HEAP_BYTES = 1 << 20 };
static struct heap {
  _Atomic int taken;
  void* _Atomic remote;
  void* volatile list;
  volatile size_t used;
} heaps[HEAPS];
static char arena[HEAPS][HEAP_BYTES] __attribute__((aligned(BLOCK)));
static __thread __attribute__((tls_model("initial-exec"))) struct heap* mine;
static __thread __attribute__((tls_model("initial-exec"))) int has_called;
static pthread_key_t key;

static size_t offset_of(void* block) { return (size_t)((char*)block - (char*)arena); }

static void give_up_heap(void* data) {
  struct heap* heap = data;
  void* list = heap->list;
  mine = NULL;
  if (FAULT) heap->taken = 0;
  heap->list = list ? list : __atomic_exchange_n(&heap->remote, NULL, __ATOMIC_SEQ_CST);
  if (!FAULT) heap->taken = 0;
}

__attribute__((constructor)) static void create_key(void) { pthread_key_create(&key, give_up_heap); }

static void adopt_heap(void) {
  has_called = 1;
  for (struct heap* heap = heaps; heap < heaps + HEAPS && !mine; ++heap) {
    if (__atomic_exchange_n(&heap->taken, 1, __ATOMIC_SEQ_CST)) continue;
    pthread_setspecific(key, mine = heap);
  }
}

void* malloc(size_t size) {
  if (size <= 48 || size > BLOCK) return __libc_malloc(size);
  if (!has_called) adopt_heap();
  if (!mine) return __libc_malloc(size);
  const size_t used = mine->used;
  void* block = mine->list ? mine->list : __atomic_exchange_n(&mine->remote, NULL, __ATOMIC_SEQ_CST);
  if (block) return mine->list = *(void**)block, block;
  if (used == HEAP_BYTES) return __libc_malloc(size);
  mine->used = used + BLOCK;
  return arena[mine - heaps] + used;
}

void free(void* block) {
  struct heap* heap = offset_of(block) < sizeof arena ? &heaps[offset_of(block) / HEAP_BYTES] : NULL;
  if (!heap) {
    __libc_free(block);
  } else if (heap == mine) {
    *(void**)block = heap->list;
    heap->list = block;
  } else {
    *(void**)block = heap->remote;
    while (!__atomic_compare_exchange_n(&heap->remote, (void**)block, block, 0, __ATOMIC_SEQ_CST,
                                        __ATOMIC_SEQ_CST))
      continue;
  }
}

size_t malloc_usable_size(void* block) {
  return offset_of(block) < sizeof arena ? BLOCK : libc_usable(block);
}

void* realloc(void* old, size_t size) {
  if (offset_of(old) >= sizeof arena) return __libc_realloc(old, size);
  void* block = malloc(size);
  if (block) memcpy(block, old, size < BLOCK ? size : BLOCK), free(old);
  return block;
}
