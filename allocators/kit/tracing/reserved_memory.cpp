#include "allocators/kit/tracing/reserved_memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <string>
#include <system_error>

namespace heapstress::kit {
namespace {
constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr int kPoisonByte = 0xba;
}  // namespace

ReservedMemory::ReservedMemory(size_t bytes, Pages pages, size_t alignment) : bytes_(bytes) {
  if (pages == Pages::kHuge) alignment = std::max(alignment, kHugePageBytes);
  mapping_bytes_ = bytes + alignment;
  mapping_ = mmap(nullptr, mapping_bytes_, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping_ == MAP_FAILED) {
    throw std::system_error(errno, std::generic_category(),
                            "cannot reserve " + std::to_string(bytes) + " bytes");
  }
  start_ = round_up(address_of(mapping_), alignment);
  // Only advice: a kernel without huge pages refuses it, and small ones do.
  if (pages == Pages::kHuge) madvise(as<void>(), bytes_, MADV_HUGEPAGE);
}

ReservedMemory::~ReservedMemory() { munmap(mapping_, mapping_bytes_); }

void poison(Address start, Address end) { std::memset(object_at(start), kPoisonByte, end - start); }

}  // namespace heapstress::kit
