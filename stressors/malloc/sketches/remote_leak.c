#include "stressors/malloc/sketches/footprint.h"

enum { BATCH = 1000 };
static void* batch[BATCH];
static pthread_barrier_t turn;

static void* consume(void* unused) {
  for (;;) {
    pthread_barrier_wait(&turn);
    for (int i = 0; i < BATCH; i++) call_free(batch[i]);
    pthread_barrier_wait(&turn);
  }
  return unused;
}

static void produce(void) {
  for (int round = 0; round < 8; round++) {
    for (int i = 0; i < BATCH; i++) {
      const size_t size = 8 + 8 * (size_t)i;
      batch[i] = call_malloc(size);
      if (batch[i]) memset(batch[i], 1, size);
    }
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
  }
}

int main(void) {
  find_allocator();
  pthread_barrier_init(&turn, NULL, 2);
  pthread_t consumer;
  pthread_create(&consumer, NULL, consume, NULL);
  return check_footprint(produce);
}
