// What FAULT means in an edit. A collector's faults share one library, and each is a link to it: the name
// that the library is loaded by turns one of them on.
#pragma once

#include <dlfcn.h>
#include <sys/mman.h>

#include <string_view>

namespace heapstress::faulty {

inline bool is_loaded_as(std::string_view path_end) {
  Dl_info library;
  dladdr(reinterpret_cast<const void*>(&is_loaded_as), &library);
  return std::string_view(library.dli_fname).ends_with(path_end);
}

}  // namespace heapstress::faulty

#define FAULT_IS_ON(name)                                                         \
  ([] {                                                                           \
    static const bool is_on = ::heapstress::faulty::is_loaded_as("/" name ".so"); \
    return is_on;                                                                 \
  }())
