#include <limits.h>
#include <stdint.h>

#include "stressors/malloc/sketches/sketch.h"

enum { THREAD_COUNT = 8 };
static pthread_key_t key;

/* The key's value counts down the rounds of destructors, and the last one calls the allocator. */
static void destroy(void* rounds) {
  if ((uintptr_t)rounds > 1) {
    pthread_setspecific(key, (void*)((uintptr_t)rounds - 1));
  } else {
    call_free(call_malloc(SIZE));
  }
}

static void* live(void* number) {
  if ((uintptr_t)number % 2 == 0) call_free(call_malloc(SIZE));
  pthread_setspecific(key, (void*)(uintptr_t)PTHREAD_DESTRUCTOR_ITERATIONS);
  return NULL;
}

int main(void) {
  find_allocator();
  call_free(call_malloc(SIZE));
  pthread_key_create(&key, destroy);
  for (int wave = 0; wave < 50 * MARGIN; wave++) {
    pthread_t threads[THREAD_COUNT];
    for (uintptr_t i = 0; i < THREAD_COUNT; i++) pthread_create(&threads[i], NULL, live, (void*)i);
    for (int i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], NULL);
  }
  return 0;
}
