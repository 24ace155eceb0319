#include "harness/instrumented/runtime/machine_code.hpp"

#include <Zydis/Zydis.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>

extern "C" const char __start_heapstress_hooks[], __stop_heapstress_hooks[];  // made by the linker
extern "C" void __sanitizer_cov_trace_pc();

namespace heapstress::instrumented {
namespace {

struct Library {
  uintptr_t address = 0;
  uintptr_t code_start = 0, code_end = 0, end = 0;
  uintptr_t unwind_index = 0;

  bool has_code_at(uintptr_t place) const { return place >= code_start && place < code_end; }
};

std::array<Library, 16> libraries;
size_t library_count = 0;
uint64_t loads_seen = 0;

template <typename Value>
Value read_at(uintptr_t address) {
  Value value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

bool needs_runtime(const Elf64_Dyn* entries) {
  const char* strings = nullptr;
  for (const Elf64_Dyn* entry = entries; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) strings = reinterpret_cast<const char*>(entry->d_un.d_ptr);
  }
  for (const Elf64_Dyn* entry = entries; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && std::strcmp(strings + entry->d_un.d_val, kRuntimeLibrary) == 0)
      return true;
  }
  return false;
}

int note_library(dl_phdr_info* loaded, size_t /*size*/, void* /*data*/) {
  const bool is_program = loaded->dlpi_name[0] == '\0';
  if (is_program && loaded->dlpi_adds == loads_seen) return 1;
  loads_seen = loaded->dlpi_adds;
  Library library{.address = loaded->dlpi_addr};
  bool is_instrumented = false;
  for (const Elf64_Phdr& segment : std::span(loaded->dlpi_phdr, loaded->dlpi_phnum)) {
    const uintptr_t start = library.address + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) library.end = start + segment.p_memsz;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      if (library.code_start == 0) library.code_start = start;
      library.code_end = library.end;
    }
    if (segment.p_type == PT_GNU_EH_FRAME) library.unwind_index = start;
    if (segment.p_type == PT_DYNAMIC)
      is_instrumented = needs_runtime(reinterpret_cast<const Elf64_Dyn*>(start));
  }
  if (is_program) {
    main_code_start = library.code_start;
    main_code_bytes = library.code_end - library.code_start;
  }
  if (!is_instrumented || is_in_instrumented_library(library.code_start) || library_count == libraries.size())
    return 0;
  if (library_count == 0) first_library_address = library.address;
  libraries[library_count++] = library;
  return 0;
}

const Library* library_at(uintptr_t address) {
  for (const Library& library : std::span(libraries).first(library_count)) {
    if (library.has_code_at(address)) return &library;
  }
  return nullptr;
}

struct Instruction {
  ZydisDecodedInstruction decoded;
  uintptr_t end;
  uintptr_t target;  // of a call or jump; zero if a register holds it

  bool is(ZydisInstructionCategory category) const { return decoded.meta.category == category; }
};

std::optional<Instruction> decode(const Library& library, uintptr_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  Instruction instruction{};
  const ZydisDecodedInstruction& decoded = instruction.decoded;
  if (!library.has_code_at(address) ||
      !ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, reinterpret_cast<const void*>(address),
                                                  library.code_end - address, &instruction.decoded)))
    return std::nullopt;
  instruction.end = address + decoded.length;
  if (decoded.raw.imm[0].is_relative) {
    instruction.target = instruction.end + decoded.raw.imm[0].value.s;
  } else if ((decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0 &&
             (instruction.is(ZYDIS_CATEGORY_CALL) || instruction.is(ZYDIS_CATEGORY_UNCOND_BR))) {
    const uintptr_t slot = instruction.end + decoded.raw.disp.value;
    if (slot >= library.code_end && slot + sizeof slot <= library.end)
      instruction.target = read_at<uintptr_t>(slot);
  }
  return instruction;
}

// Looks through a stub of the procedure linkage table.
uintptr_t final_target(const Library& library, uintptr_t target) {
  std::optional<Instruction> first = decode(library, target);
  if (first && first->decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64) first = decode(library, first->end);
  return first && first->is(ZYDIS_CATEGORY_UNCOND_BR) ? first->target : target;
}

bool is_hook(uintptr_t function) {
  return function >= reinterpret_cast<uintptr_t>(__start_heapstress_hooks) &&
         function < reinterpret_cast<uintptr_t>(__stop_heapstress_hooks);
}

bool orders_memory(const ZydisDecodedInstruction& decoded) {
  constexpr uint8_t kRegisterOperands = 3;
  switch (decoded.mnemonic) {
    case ZYDIS_MNEMONIC_XCHG:
      return (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0 && decoded.raw.modrm.mod != kRegisterOperands;
    case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_SFENCE:
    case ZYDIS_MNEMONIC_LFENCE:
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_SYSCALL:
      return true;
    default:
      return (decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0;
  }
}

// Follows every path from `address` to its first call.
void follow(const Library& library, uintptr_t address, int& instructions_left, Continuation& found) {
  while (!found.may_synchronize) {
    const std::optional<Instruction> instruction = decode(library, address);
    if (!instruction || --instructions_left < 0 || instruction->is(ZYDIS_CATEGORY_RET) ||
        orders_memory(instruction->decoded)) {
      found.may_synchronize = true;
      return;
    }
    const bool jumps = instruction->is(ZYDIS_CATEGORY_UNCOND_BR);
    if (jumps || instruction->is(ZYDIS_CATEGORY_CALL)) {
      if (is_hook(final_target(library, instruction->target))) return;
      if (!jumps) {
        found = {found.call_return != 0 && found.call_return != instruction->end, instruction->end};
        return;
      }
    }
    if (instruction->is(ZYDIS_CATEGORY_COND_BR))
      follow(library, instruction->target, instructions_left, found);
    address = jumps ? instruction->target : instruction->end;
  }
}

// The linker's index for unwinding lists where every function starts, even in a stripped library.
struct UnwindIndex {
  struct Entry {
    int32_t start, description;
  };
  static constexpr uint32_t kUsualEncodings = 0x3b031b01;

  uint32_t encodings;
  int32_t descriptions;
  uint32_t entry_count;
};

}  // namespace

constinit uintptr_t first_library_address = 0;
constinit uintptr_t main_code_start = 0, main_code_bytes = 0;
std::array<bool, kSiteCount> reached_edges;

void note_loaded_libraries() { dl_iterate_phdr(note_library, nullptr); }
bool is_in_instrumented_library(uintptr_t address) { return library_at(address) != nullptr; }

Continuation continuation_at(uintptr_t return_address) {
  constexpr int kMostInstructions = 200;
  struct Known {
    uintptr_t return_address = 0;
    Continuation continuation;
  };
  static constinit std::array<Known, 8192> cache{};
  Known& known = cache[site_of(return_address) % cache.size()];
  if (known.return_address == return_address) return known.continuation;

  const Library* library = library_at(return_address);
  known = {return_address, {.may_synchronize = library == nullptr}};
  int instructions_left = kMostInstructions;
  if (library != nullptr) follow(*library, return_address, instructions_left, known.continuation);
  return known.continuation;
}

void visit_functions(void (*visit)(const FunctionCoverage&, void* data), void* data) {
  constexpr size_t kLengthOffsetInDescription = 12;
  static std::array<uint64_t, 1 << 16> edges;
  const auto edge_hook = reinterpret_cast<uintptr_t>(__sanitizer_cov_trace_pc);
  for (const Library& library : std::span(libraries).first(library_count)) {
    if (library.unwind_index == 0) continue;
    const auto index = read_at<UnwindIndex>(library.unwind_index);
    if (index.encodings != UnwindIndex::kUsualEncodings) continue;
    const auto* entries = reinterpret_cast<const UnwindIndex::Entry*>(library.unwind_index + sizeof index);
    for (const UnwindIndex::Entry& entry : std::span(entries, index.entry_count)) {
      const uintptr_t start = library.unwind_index + entry.start;
      const auto bytes =
          read_at<uint32_t>(library.unwind_index + entry.description + kLengthOffsetInDescription);
      size_t count = 0;
      for (auto instruction = decode(library, start); instruction && instruction->end <= start + bytes;
           instruction = decode(library, instruction->end)) {
        if (instruction->is(ZYDIS_CATEGORY_CALL) && count < edges.size() &&
            final_target(library, instruction->target) == edge_hook)
          edges[count++] = instruction->end;
      }
      visit({bytes, std::span(edges).first(count)}, data);
    }
  }
}

}  // namespace heapstress::instrumented
