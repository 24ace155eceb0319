#include <sys/wait.h>
#include <time.h>

#include "stressors/malloc/sketches/sketch.h"

enum { THREAD_COUNT = 4, BATCH = 200 };

/* More than a thread's own cache holds. */
static void allocate_and_free(void) {
  void* batch[BATCH];
  const int count = SIZE > 65536 ? 4 : BATCH;
  for (int i = 0; i < count; i++) batch[i] = call_malloc(SIZE);
  for (int i = 0; i < count; i++) call_free(batch[i]);
}

static void* churn(void* unused) {
  for (;;) allocate_and_free();
  return unused;
}

int main(void) {
  find_allocator();
  for (int i = 0; i < THREAD_COUNT; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
  }
  const time_t start = time(NULL);
  for (int forks = 0; forks < 50 * MARGIN && time(NULL) - start <= MARGIN; forks++) {
    usleep(500);
    const pid_t child = fork();
    if (child == 0) {
      alarm(MARGIN);
      allocate_and_free();
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status != 0) return fail("the child could not allocate");
  }
  return 0;
}
