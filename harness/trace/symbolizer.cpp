#include "harness/trace/symbolizer.hpp"

#include <link.h>
#include <unwind.h>

#include <utility>

#include "harness/trace/debug_info.hpp"
#include "harness/trace/frames.hpp"

namespace heapstress {
namespace {

// Recursion makes endlessly many different stacks.
constexpr size_t kMaxCachedStacks = 1024;

struct StackCapture {
  uint64_t innermost;
  std::span<uint64_t> addresses;
  size_t count = 0;
};

_Unwind_Reason_Code capture_frame(_Unwind_Context* context, void* data) {
  auto& capture = *static_cast<StackCapture*>(data);
  const uint64_t address = _Unwind_GetIP(context);
  if (address == 0 || capture.count == capture.addresses.size()) return _URC_END_OF_STACK;
  if (capture.count > 0 || address == capture.innermost) capture.addresses[capture.count++] = address;
  return _URC_NO_REASON;
}

uint64_t count_library_loads() {
  uint64_t loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* data) {
        *static_cast<uint64_t*>(data) = library->dlpi_adds;
        return 1;
      },
      &loads);
  return loads;
}

}  // namespace

size_t capture_stack(const void* innermost, std::span<uint64_t> addresses) noexcept {
  StackCapture capture{reinterpret_cast<uint64_t>(innermost), addresses};
  _Unwind_Backtrace(capture_frame, &capture);
  return capture.count;
}

Symbolizer::Symbolizer() = default;
Symbolizer::~Symbolizer() = default;

std::shared_ptr<const Stack> Symbolizer::symbolize(std::span<const uint64_t> return_addresses) {
  if (stacks_.size() >= kMaxCachedStacks) stacks_.clear();
  std::shared_ptr<const Stack>& cached = stacks_[{return_addresses.begin(), return_addresses.end()}];
  if (cached) return cached;

  if (const uint64_t loads = count_library_loads(); loads != std::exchange(libraries_loaded_, loads))
    debug_info_ = std::make_unique<DebugInfo>();
  Stack stack;
  for (const uint64_t address : return_addresses) {
    const Stack& frames = debug_info_->frames_at(address - 1);  // within the call
    stack.insert(stack.end(), frames.begin(), frames.end());
  }
  if (stack.size() > kMaxStackDepth) stack.resize(kMaxStackDepth);
  cached = std::make_shared<const Stack>(std::move(stack));
  return cached;
}

}  // namespace heapstress
