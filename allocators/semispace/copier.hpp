#pragma once

#include <cstring>

#include "allocators/kit/runtime/collector.hpp"
#include "allocators/kit/tracing/gc_word.hpp"
#include "allocators/kit/tracing/task.hpp"

namespace heapstress::semispace {

// Cheney's algorithm: the copies themselves are the queue. Those below `scanned_` refer only to copies, and
// those from there to `top_` are waiting.
class Copier final : public kit::Tracer {
 public:
  explicit Copier(kit::Address to_space) : start_(to_space), scanned_(to_space), top_(to_space) {}

  hs_ref survivor(hs_ref object) override {
    if (kit::address_of(object) - start_ < copied_bytes()) return object;
    const kit::GcWord word = kit::GcWord::load(object);
    return word.is_copied() ? word.forwardee(object) : nullptr;
  }

  void keep_alive(hs_ref* slot) override {
    hs_ref copied = survivor(*slot);
    *slot = copied != nullptr ? copied : copy(*slot);
  }

  void drain() override {
    for (; scanned_ < top_; scanned_ = kit::end_of(kit::object_at(scanned_))) {
      for (hs_ref& slot : kit::slots_of(kit::object_at(scanned_))) {
        if (slot != nullptr) keep_alive(&slot);
      }
    }
  }

  size_t copied_bytes() const { return top_ - start_; }

 private:
  hs_ref copy(hs_ref object) {
    hs_ref copied = kit::object_at(top_);
    std::memcpy(copied, object, hs_object_bytes(object));
    top_ = kit::end_of(copied);
    kit::GcWord::copied_to(copied).store(object);
    return copied;
  }

  kit::Address start_, scanned_, top_;
};

}  // namespace heapstress::semispace
