#include "harness/trace/symbolizer.hpp"

#include <backtrace.h>
#include <fmt/format.h>
#include <link.h>
#include <unwind.h>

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

// Code without debug information is ordinary; its frames are named from the symbol table or by address.
void ignore_missing_debug_information(void*, const char*, int) {}

int add_source_frame(void* data, uintptr_t, const char* file, int line, const char* function) {
  static_cast<Stack*>(data)->push_back({.function = function ? function_name(function) : "",
                                        .file = file ? file : "",
                                        .line = line,
                                        .inlined = true});
  return 0;
}

// Debug information leaves out the scope of a function with internal linkage; its symbol has it.
void name_frame_by_symbol(void* data, uintptr_t, const char* symbol, uintptr_t, uintptr_t) {
  Frame& frame = *static_cast<Frame*>(data);
  if (symbol == nullptr) return;
  const std::string name = function_name(symbol);
  if (frame.function.empty() || frame_matches({.function = name}, frame.function)) frame.function = name;
}

}  // namespace

size_t capture_stack(const void* innermost, std::span<uint64_t> addresses) noexcept {
  StackCapture capture{reinterpret_cast<uint64_t>(innermost), addresses};
  _Unwind_Backtrace(capture_frame, &capture);
  return capture.count;
}

// A state knows only the libraries that were loaded when it was first used.
backtrace_state* Symbolizer::current_state() {
  const uint64_t loads = count_library_loads();
  if (state_ == nullptr || loads != libraries_loaded_) {
    state_ = backtrace_create_state(nullptr, 0, ignore_missing_debug_information, nullptr);
    libraries_loaded_ = loads;
  }
  return state_;
}

const Stack& Symbolizer::frames_at(uint64_t return_address) {
  Stack& frames = frames_by_address_[return_address];
  if (!frames.empty()) return frames;

  backtrace_state* state = current_state();
  const uint64_t call = return_address - 1;
  backtrace_pcinfo(state, call, add_source_frame, ignore_missing_debug_information, &frames);
  if (frames.empty()) frames.emplace_back();
  Frame& outermost = frames.back();
  outermost.inlined = false;
  backtrace_syminfo(state, call, name_frame_by_symbol, ignore_missing_debug_information, &outermost);
  if (outermost.function.empty()) outermost.function = fmt::format("{:#x}", call);
  return frames;
}

std::shared_ptr<const Stack> Symbolizer::symbolize(std::span<const uint64_t> return_addresses) {
  if (stacks_.size() >= kMaxCachedStacks) stacks_.clear();
  std::shared_ptr<const Stack>& cached = stacks_[{return_addresses.begin(), return_addresses.end()}];
  if (cached) return cached;

  Stack stack;
  for (const uint64_t address : return_addresses) {
    const Stack& frames = frames_at(address);
    stack.insert(stack.end(), frames.begin(), frames.end());
  }
  if (stack.size() > kMaxStackDepth) stack.resize(kMaxStackDepth);
  cached = std::make_shared<const Stack>(std::move(stack));
  return cached;
}

}  // namespace heapstress
