#include "stressors/malloc/sketches/footprint.h"

static void* call_once(void* unused) {
  call_free(call_malloc(100));
  return unused;
}

static void run_short_threads(void) {
  for (int i = 0; i < 400; i++) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, call_once, NULL) == 0) pthread_join(thread, NULL);
  }
}

int main(void) {
  find_allocator();
  return check_footprint(run_short_threads);
}
