/* Fault: free of a block of 128 KiB or more makes a system call that fails, and leaves its errno.
 * POSIX.1-2024 forbids it. */
#define OWN_FREE
#include "tests/faulty/malloc/wrappers/base.h"
void free(void* p) {
  int big = libc_usable(p) >= 128 << 10;
  __libc_free(p);
  if (big) madvise((void*)1, 1, MADV_DONTNEED);
}
