#include <sys/resource.h>

#include "stressors/malloc/sketches/sketch.h"

static pthread_barrier_t drained;

static void* call_for_the_first_time(void* unused) {
  pthread_barrier_wait(&drained);
  call_malloc(SIZE);
  return unused;
}

/* Every call may return null, but none may crash. */
int main(void) {
  find_allocator();
  pthread_barrier_init(&drained, NULL, 2);
  pthread_t thread;
  pthread_create(&thread, NULL, call_for_the_first_time, NULL);
  call_malloc(1);

  const struct rlimit no_more_address_space = {0, 0};
  setrlimit(RLIMIT_AS, &no_more_address_space);
  for (size_t size = 64 << 20; size >= 8; size /= 2) {
    for (int i = 0; i < 100000 && call_malloc(size); i++) continue;
  }
  call_malloc(SIZE);
  pthread_barrier_wait(&drained);
  return pthread_join(thread, NULL);
}
