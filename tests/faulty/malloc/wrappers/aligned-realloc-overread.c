/* Fault: growing an aligned block of 8 MiB or more copies the padding's length too, so it reads past the old
 * block's end. */
#define OWN_REALLOC
#include "tests/faulty/malloc/wrappers/base.h"
void* realloc(void* p, size_t n) {
  size_t old = libc_usable(p);
  if (old < 8 << 20 || n <= old || !(((size_t*)p)[-1] & 2) || !((size_t*)p)[-2]) return __libc_realloc(p, n);
  size_t padding = ((size_t*)p)[-2]; /* non-zero only for a mapped block that was moved up to an alignment */
  if (padding > 4096) padding = 4096;
  void* q = __libc_malloc(n);
  if (q) {
    memcpy(q, p, old + padding < n ? old + padding : n);
    __libc_free(p);
  }
  return q;
}
