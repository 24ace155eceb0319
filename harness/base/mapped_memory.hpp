#pragma once

#include <cstddef>
#include <cstdint>

namespace heapstress {

// Zeroed address space that no allocator under test knows about. Pages cost memory once they are touched.
class MappedMemory {
 public:
  explicit MappedMemory(size_t bytes);
  ~MappedMemory();
  MappedMemory(const MappedMemory&) = delete;
  MappedMemory& operator=(const MappedMemory&) = delete;

  template <typename T>
  T* as() const {
    return static_cast<T*>(start_);
  }
  size_t bytes() const { return bytes_; }
  void prefer_huge_pages(size_t from_byte = 0) const;

 private:
  void* start_;
  size_t bytes_;
};

// What `ulimit -v` allows this process, or UINT64_MAX.
uint64_t address_space_limit_bytes();

// Under such a limit, keeps glibc from reserving 64 MiB for the malloc arena of each thread.
void share_malloc_arenas_if_limited();

}  // namespace heapstress
