#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace heapstress {

// Registers are numbered from 0 up to this one, which is always null.
constexpr uint32_t kNullRegister = 126;

// One for each Mutator call that can change the heap; the arguments are that call's, in order.
enum class OpCode : uint16_t {
  kAllocate,
  kTryAllocate,
  kAllocateContended,
  kAllocateShared,
  kAllocateBare,
  kAllocateOfKind,
  kMakeImmediate,
  kMakeOutside,
  kAllocateString,
  kChurn,
  kTryClone,
  kClone,
  kMove,
  kDrop,
  kLoad,
  kStore,
  kExchange,
  kCompareExchange,
  kCopySlots,
  kRead,
  kWrite,
  kHash,
  kSetRoot,
  kGetRoot,
  kPublish,
  kAcquire,
  kSetWeak,
  kGetWeak,
  kSetEphemeron,
  kGetEphemeron,
  kPin,
  kGetPinned,
  kAddFinalizer,
  kRunFinalizers,
  kRunSomeFinalizers,
  kDropFinalized,
  kDefineClass,
  kAllocateBlob,
  kFreeBlob,
  kSetBlobRoot,
  kGetBlobRoot,
  kAttach,
  kDetach,
  kCollect,
  kRunTo,
  kFinishCycle,
  kFailCopies,
  kLimitMarkStack,
  kStep,
  kCheck,
  kSettle,
  kCheckCleared,
  kCollected,  // does nothing: it notes that the operation before it caused a collection
};

constexpr bool is_allocation(OpCode code) { return code <= OpCode::kClone; }

struct Operation {
  OpCode code;
  std::array<uint32_t, 5> arguments{};
  uint16_t thread = 0;

  bool operator==(const Operation&) const = default;
};

using Script = std::vector<Operation>;

// One more than the highest thread that it names, and at least one.
uint32_t thread_count(const Script& script);

// One letter for each argument: 'r' a register, 'n' a number, 'c' a collection kind, 'k' a root kind, 'a' a
// kind of allocation.
std::string_view argument_kinds(OpCode code);
std::string_view root_kind_name(uint32_t kind);

// One operation a line, as in "t0 store r1 5 r2". Empty lines and text after '#' are ignored.
std::string format_script(const Script& script);
Script parse_script(std::string_view text);  // throws a FileError that names the line

// As in "r1[5] = r2".
std::string describe(const Operation& operation);

}  // namespace heapstress
