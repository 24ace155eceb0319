/* Fault: even a free sets up the thread's 8 KiB of state, which a key destructor gives back. A thread whose
 * first call is a free in the last round of destructors never does. Allocating calls are sound: they use no
 * state. */
#define OWN_FREE
#include "tests/faulty/malloc/wrappers/base.h"
static pthread_key_t key;
static int have_key;
static __thread __attribute__((tls_model("initial-exec"))) int set_up;
static void end(void* state) { munmap(state, 8192); }
__attribute__((constructor)) static void start(void) { have_key = !pthread_key_create(&key, end); }
void free(void* p) {
  if (p && have_key && !set_up) {
    int saved = errno;
    set_up = 1;
    void* state = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (state != MAP_FAILED) pthread_setspecific(key, state);
    errno = saved;
  }
  __libc_free(p);
}
