/* Fault: no alignment above a page is ever served, so not even a 2 MiB huge-page buffer. */
#define OWN_MEMALIGN
#include "tests/faulty/malloc/wrappers/base.h"
void* memalign(size_t a, size_t n) { return a > 4096 ? refuse() : __libc_memalign(a, n); }
