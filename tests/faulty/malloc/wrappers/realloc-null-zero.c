/* Fault: realloc(NULL, 0) gives null although malloc(0) gives a block; C says that the two are one call. */
#define OWN_REALLOC
#include "tests/faulty/malloc/wrappers/base.h"
void* realloc(void* p, size_t n) { return !p && !n ? 0 : __libc_realloc(p, n); }
