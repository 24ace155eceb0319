#include "stressors/malloc/sketches/footprint.h"

static void allocate_and_free(void) {
  int (*call_posix_memalign)(void**, size_t, size_t) = find("posix_memalign");
  for (int i = 0; i < 64; i++) {
    void* p = NULL;
    if (call_posix_memalign(&p, ALIGNMENT, SIZE) == 0) memset(p, 1, SIZE < 4096 ? SIZE : 4096);
    call_free(p);
  }
}

int main(void) {
  find_allocator();
  return check_footprint(allocate_and_free);
}
