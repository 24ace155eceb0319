/* Sound mallocs whose footprint rises for a long time. Build with one of QUARANTINE, LARGE_CACHE and
 * GUARD_PAGES. */
#define OWN_FREE
#if defined(LARGE_CACHE) || defined(GUARD_PAGES)
#define OWN_MALLOC
#endif
#if defined(GUARD_PAGES)
#define OWN_CALLOC
#define OWN_REALLOC
#define OWN_MEMALIGN
#define OWN_USABLE
#endif
#include "tests/faulty/malloc/wrappers/base.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
__attribute__((constructor)) static void guard_fork(void) { pthread_atfork(lock, unlock, unlock); }

#if defined(QUARANTINE)

/* A freed block waits in a random one of many places until another takes it, so growth slows but never quite
 * ends. There are fewer places for larger blocks: 2 MiB for each power of two. */
static void* places[22][1 << 17];
static uint64_t random_state = 1;

void free(void* block) {
  if (!block) return;
  const int scale = 64 - __builtin_clzl(libc_usable(block));
  if (scale < 22) {
    lock();
    random_state = random_state * 6364136223846793005U + 1;
    void** place = &places[scale][(random_state >> 33) % ((2U << 20) >> scale)];
    void* evicted = *place;
    *place = block;
    unlock();
    block = evicted;
  }
  __libc_free(block);
}

#elif defined(LARGE_CACHE)

/* Each thread keeps up to 4,000 blocks of each small size that it frees, whoever allocated them. */
enum { CLASSES = 64, CACHED_BLOCKS = 4000 };
static __thread __attribute__((tls_model("initial-exec"))) struct {
  void* lists[CLASSES];
  int counts[CLASSES];
  enum { UNUSED, IN_USE, ENDED } stage;
} cache;
static pthread_key_t key;

static void flush(void* unused) {
  (void)unused;
  cache.stage = ENDED;
  for (int size_class = 0; size_class < CLASSES; ++size_class) {
    for (void* block; (block = cache.lists[size_class]); __libc_free(block))
      cache.lists[size_class] = *(void**)block;
  }
}

__attribute__((constructor)) static void create_key(void) { pthread_key_create(&key, flush); }

/* Only malloc sets the cache up. One that began with a late free could never be flushed. */
void* malloc(size_t size) {
  if (cache.stage == UNUSED) cache.stage = pthread_setspecific(key, &cache) == 0 ? IN_USE : ENDED;
  const size_t size_class = size <= 24 ? 1 : (size + 7) / 16;
  void* block = size < 16 * CLASSES - 8 ? cache.lists[size_class] : NULL;
  if (!block) return __libc_malloc(size);
  cache.lists[size_class] = *(void**)block;
  --cache.counts[size_class];
  return block;
}

void free(void* block) {
  const size_t size_class = libc_usable(block) / 16;
  if (!block || cache.stage != IN_USE || size_class >= CLASSES || cache.counts[size_class] == CACHED_BLOCKS) {
    __libc_free(block);
    return;
  }
  *(void**)block = cache.lists[size_class];
  cache.lists[size_class] = block;
  ++cache.counts[size_class];
}

#else

/* Each block ends at an unreadable page of its own mapping, and a freed mapping stays reserved for a while.
 */
enum { PAGE = 4096, RESERVED_MAPPINGS = 1024 };
struct mapping {
  char* start;
  size_t length, size;
};
static struct mapping reserved[RESERVED_MAPPINGS];
static size_t next_reserved;

static struct mapping* mapping_of(void* block) { return (struct mapping*)((uintptr_t)block & -8) - 1; }

void* memalign(size_t alignment, size_t size) {
  if (alignment < 16) alignment = 16;
  if (size >> 46 || alignment >> 46) return refuse();
  const size_t length = ((size + alignment + sizeof(struct mapping) + PAGE - 1) & -(size_t)PAGE) + PAGE;
  char* start = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return refuse();
  (void)mprotect(start + length - PAGE, PAGE, PROT_NONE);
  void* block = (void*)((uintptr_t)(start + length - PAGE - size) & -alignment);
  *mapping_of(block) = (struct mapping){start, length, size};
  return block;
}

void free(void* block) {
  if (!block) return;
  const int saved_errno = errno;
  struct mapping mapping = *mapping_of(block);
  if (mapping.length < 32 << 20) {
    (void)mmap(mapping.start, mapping.length, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    lock();
    struct mapping* place = &reserved[next_reserved++ % RESERVED_MAPPINGS];
    const struct mapping evicted = *place;
    *place = mapping;
    unlock();
    mapping = evicted;
  }
  if (mapping.start) munmap(mapping.start, mapping.length);
  errno = saved_errno;
}

void* malloc(size_t size) { return memalign(16, size); }
size_t malloc_usable_size(void* block) { return block ? mapping_of(block)->size : 0; }

void* calloc(size_t count, size_t size) {
  return __builtin_mul_overflow(count, size, &size) ? refuse() : memalign(16, size);
}

void* realloc(void* old, size_t size) {
  void* block = memalign(16, size);
  if (!block || !old) return block;
  memcpy(block, old, size < mapping_of(old)->size ? size : mapping_of(old)->size);
  free(old);
  return block;
}

#endif
