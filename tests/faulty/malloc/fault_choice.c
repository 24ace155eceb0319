#include <dlfcn.h>
#include <string.h>

#include "tests/faulty/malloc/faulty_malloc.h"

bool fault_is(const char* name) {
  Dl_info library;
  dladdr((void*)fault_is, &library);
  const char* file = basename(library.dli_fname);
  return strncmp(file, name, strlen(name)) == 0 && strcmp(file + strlen(name), ".so") == 0;
}
