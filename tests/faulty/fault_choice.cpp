#include <dlfcn.h>

#include <filesystem>

#include "allocators/kit/tracing/fault_hook.hpp"

namespace heapstress::kit {

bool is_chosen_fault(const char* name) {
  Dl_info library;
  dladdr(reinterpret_cast<const void*>(&is_chosen_fault), &library);
  return std::filesystem::path(library.dli_fname).stem() == name;
}

}  // namespace heapstress::kit
