#include "harness/base/mapped_memory.hpp"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "harness/base/errors.hpp"
#include "harness/base/machine.hpp"
#include "harness/base/units.hpp"

namespace heapstress {

MappedMemory::MappedMemory(size_t bytes)
    : start_(
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)),
      bytes_(bytes) {
  if (start_ != MAP_FAILED) return;
  const std::string rationing = memory_rationing();
  throw UsageError((rationing.empty() ? "this machine" : rationing) + " leaves the harness no room for " +
                   format_bytes(bytes) + " more");
}

MappedMemory::~MappedMemory() { munmap(start_, bytes_); }

void MappedMemory::prefer_huge_pages(size_t from_byte) const {
  madvise(as<char>() + from_byte, bytes_ - from_byte, MADV_HUGEPAGE);
}

uint64_t address_space_limit_bytes() {
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return limit.rlim_cur;
}

void share_malloc_arenas_if_limited() {
  if (address_space_limit_bytes() != UINT64_MAX) mallopt(M_ARENA_MAX, 2);
}

}  // namespace heapstress
