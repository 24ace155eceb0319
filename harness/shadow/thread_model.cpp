#include "harness/shadow/thread_model.hpp"

#include <fmt/format.h>

namespace heapstress {
namespace {

// Calls visit(byte, expected) for the first bytes of a block and its last, which is where neighbours intrude.
template <typename Visitor>
void for_each_stamped_byte(const StampedBlock& block, Visitor&& visit) {
  constexpr uint64_t kEdgeBytes = 32;
  for (uint64_t offset = 0; block.memory != nullptr && offset < block.bytes; ++offset) {
    if (offset == kEdgeBytes && block.bytes > 2 * kEdgeBytes) offset = block.bytes - kEdgeBytes;
    visit(static_cast<uint8_t*>(block.memory)[offset],
          static_cast<uint8_t>(block.key >> (offset % 8 * 8) | 1));
  }
}

}  // namespace

std::string Root::name() const {
  switch (place) {
    case Place::kRegister:
      return fmt::format("register r{} of mutator-{}", number, thread);
    case Place::kPublished:
      return fmt::format("the published root of mutator-{}", thread);
    case Place::kOfKind:
      return fmt::format("{} root {} of mutator-{}", root_kind_name(detail), number, thread);
    case Place::kPin:
      return fmt::format("pin {} of mutator-{}", number, thread);
    case Place::kEphemeronValue:
      return fmt::format("the value of ephemeron {} of mutator-{}", number, thread);
    case Place::kFinalizer:
      return fmt::format("a finalizer of mutator-{}", thread);
    case Place::kWeak:
      return fmt::format("weak reference {} of mutator-{}", number, thread);
    case Place::kBlob:
      break;
  }
  return fmt::format("root {} of code blob {} of mutator-{}", detail, number, thread);
}

void StampedBlock::stamp() const {
  for_each_stamped_byte(*this, [](uint8_t& byte, uint8_t expected) { byte = expected; });
}

bool StampedBlock::is_intact() const {
  bool intact = true;
  for_each_stamped_byte(*this, [&](uint8_t byte, uint8_t expected) { intact = intact && byte == expected; });
  return intact;
}

}  // namespace heapstress
