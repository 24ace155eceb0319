#pragma once

#include "allocators/kit/tracing/address.hpp"

namespace heapstress::kit {

/// A range of address space that reads as zero and takes memory only where it is touched.
class ReservedMemory {
 public:
  enum class Pages { kSmall, kHuge };

  /// `alignment` is a power of two. Throws std::system_error if the address space is refused.
  explicit ReservedMemory(size_t bytes, Pages pages = Pages::kSmall, size_t alignment = 1);
  ~ReservedMemory();
  ReservedMemory(const ReservedMemory&) = delete;
  ReservedMemory& operator=(const ReservedMemory&) = delete;

  Address start() const { return start_; }
  Address end() const { return start_ + bytes_; }
  size_t bytes() const { return bytes_; }
  bool contains(const void* pointer) const { return address_of(pointer) - start_ < bytes_; }

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(start_);
  }

 private:
  void* mapping_;
  size_t mapping_bytes_;
  Address start_;
  size_t bytes_;
};

/// Overwrites freed memory with a pattern that is neither a plausible shape nor a mappable address.
void poison(Address start, Address end);

}  // namespace heapstress::kit
