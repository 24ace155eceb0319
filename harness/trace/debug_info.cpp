#include "harness/trace/debug_info.hpp"

#include <dwarf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <span>

#include "harness/trace/frames.hpp"

namespace heapstress {
namespace {

// The file is read and not mapped, or whoever takes this process's stacks would see two copies of it.
int open_own_library(Dwfl_Module* /*module*/, void** /*data*/, const char* path, Dwarf_Addr /*start*/,
                     char** file_name, Elf** elf) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return file;
  *file_name = strdup(path);
  *elf = elf_begin(file, ELF_C_READ, nullptr);
  return file;
}

// That of the C library takes longer to unpack than most cases take to run.
int find_debug_file_unless_of_system(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr start,
                                     const char* path, const char* link, GElf_Word checksum, char** found) {
  if (std::string_view(name).starts_with("/lib") || std::string_view(name).starts_with("/usr/lib")) return -1;
  return dwfl_standard_find_debuginfo(module, data, name, start, path, link, checksum, found);
}

int report_own_library(dl_phdr_info* library, size_t /*size*/, void* session) {
  uint64_t start = UINT64_MAX, end = 0;
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    start = std::min(start, segment.p_vaddr & -segment.p_align);
    end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  dwfl_report_module(static_cast<Dwfl*>(session),
                     *library->dlpi_name != 0 ? library->dlpi_name : "/proc/self/exe",
                     library->dlpi_addr + start, library->dlpi_addr + end);
  return 0;
}

auto* find_range(auto& by_start, uint64_t address) {
  const auto next = by_start.upper_bound(address);
  return next != by_start.begin() && address < std::prev(next)->second.first ? &std::prev(next)->second.second
                                                                             : nullptr;
}

// The linker leaves what it has discarded at address zero.
void add_ranges(auto& by_start, Dwarf_Die& die) {
  Dwarf_Addr base = 0, start = 0, end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start != 0 && start < end) by_start.try_emplace(start, end, die);
  }
}

// Compilers put functions inside namespaces, classes and other functions.
void add_functions(auto& by_start, Dwarf_Die& parent) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
    if (dwarf_tag(&child) == DW_TAG_subprogram) add_ranges(by_start, child);
    if (dwarf_tag(&child) != DW_TAG_inlined_subroutine) add_functions(by_start, child);
  }
}

// Appends the inlined calls below `parent` that hold the address, outermost first.
void find_inlined(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int status = dwarf_child(&parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
    if (dwarf_haspc(&child, address) <= 0) continue;
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
    return find_inlined(child, address, calls);
  }
}

std::string name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  for (const unsigned which : {DW_AT_linkage_name, DW_AT_name}) {
    const char* name = dwarf_formstring(dwarf_attr_integrate(&function, which, &attribute));
    if (name != nullptr) return function_name(name);
  }
  return "??";
}

// The place that `inlined` was called from, as a frame that still lacks its function.
Frame call_site_of(Dwarf_Die& unit, Dwarf_Die& inlined) {
  Dwarf_Attribute attribute;
  Dwarf_Word file_index = 0, line = 0;
  Dwarf_Files* files = nullptr;
  dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_file, &attribute), &file_index);
  dwarf_formudata(dwarf_attr(&inlined, DW_AT_call_line, &attribute), &line);
  dwarf_getsrcfiles(&unit, &files, nullptr);
  const char* file = dwarf_filesrc(files, file_index, nullptr, nullptr);
  return {.file = file != nullptr ? file : "", .line = static_cast<int>(line)};
}

}  // namespace

DebugInfo::DebugInfo() {
  static const Dwfl_Callbacks kCallbacks = {.find_elf = open_own_library,
                                            .find_debuginfo = find_debug_file_unless_of_system};
  session_.reset(dwfl_begin(&kCallbacks));
  dl_iterate_phdr(report_own_library, session());
  dwfl_report_end(session(), nullptr, nullptr);
}

DebugInfo::DebugInfo(pid_t other_process) {
  static const Dwfl_Callbacks kCallbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                            .find_debuginfo = dwfl_standard_find_debuginfo};
  session_.reset(dwfl_begin(&kCallbacks));
  if (dwfl_linux_proc_report(session(), other_process) != 0 ||
      dwfl_report_end(session(), nullptr, nullptr) != 0 ||
      dwfl_linux_proc_attach(session(), other_process, false) != 0) {
    session_.reset();
  }
}

// libdw would search all symbols for each address, and finds no unit in what Clang has compiled.
DebugInfo::Module& DebugInfo::read(Dwfl_Module* module) {
  const auto [entry, is_new] = modules_.try_emplace(module);
  Module& known = entry->second;
  if (!is_new) return known;
  // Backwards, so that a global name wins over a local alias.
  for (int index = dwfl_module_getsymtab(module); index-- > 0;) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    const char* name = dwfl_module_getsym_info(module, index, &symbol, &start, nullptr, nullptr, nullptr);
    if (name == nullptr || symbol.st_size == 0 || GELF_ST_TYPE(symbol.st_info) == STT_OBJECT) continue;
    const char*& best = known.symbols.try_emplace(start, start + symbol.st_size, name).first->second.second;
    if (*best == '_' && *name != '_') best = name;
  }
  for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &known.bias)) != nullptr;)
    add_ranges(known.units, *unit);
  dwfl_module_getdwarf(module, &known.bias);
  return known;
}

// The last still lacks its function.
Stack DebugInfo::source_frames(Module& module, uint64_t address) {
  Stack frames(1);
  Dwarf_Die* unit = find_range(module.units, address);
  if (unit == nullptr) return frames;
  if (Dwarf_Line* row = dwarf_getsrc_die(unit, address)) {
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    frames[0].file = file != nullptr ? file : "";
    dwarf_lineno(row, &frames[0].line);
  }
  if (module.units_read.insert(dwarf_dieoffset(unit)).second) add_functions(module.functions, *unit);
  std::vector<Dwarf_Die> calls;
  if (Dwarf_Die* function = find_range(module.functions, address)) find_inlined(*function, address, calls);
  for (; !calls.empty(); calls.pop_back()) {
    frames.back().function = name_of(calls.back());
    frames.back().inlined = true;
    frames.push_back(call_site_of(*unit, calls.back()));
  }
  return frames;
}

const Stack& DebugInfo::frames_at(uint64_t address) {
  Stack& frames = frames_by_address_[address];
  if (!frames.empty()) return frames;
  Dwfl_Module* module = dwfl_addrmodule(session(), address);
  if (module == nullptr) return frames = {{.function = "??"}};

  Module& known = read(module);
  frames = source_frames(known, address - known.bias);
  if (const char* const* symbol = find_range(known.symbols, address)) {
    frames.back().function = function_name(std::string(*symbol, std::strcspn(*symbol, "@")).c_str());
  } else {
    Dwarf_Addr start = 0;
    const std::filesystem::path file =
        dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
    frames.back().function = fmt::format("{}+{:#x}", file.filename().string(), address - start);
  }
  return frames;
}

}  // namespace heapstress
