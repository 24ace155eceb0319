/* Fault: malloc refuses everything above 4 KiB, so that not even `ls /` runs. */
#define OWN_MALLOC
#include "tests/faulty/malloc/wrappers/base.h"
void* malloc(size_t n) { return n > 4096 ? refuse() : __libc_malloc(n); }
