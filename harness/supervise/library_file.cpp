#include "harness/supervise/library_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gelf.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "harness/base/errors.hpp"
#include "harness/instrumented/runtime_interface.hpp"
#include "harness/supervise/descriptor.hpp"

extern "C" const Elf64_Ehdr __ehdr_start;  // the linker's name for this program's own ELF header

namespace heapstress {
namespace {

// Calls visit(section's data, index of its string table) for each section of that type.
void for_each_section(Elf* elf, uint32_t type, const auto& visit) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type)
      visit(elf_getdata(section, nullptr), header.sh_link);
  }
}

bool is_sanitizer_runtime(std::string_view library) {
  const auto runtimes = {"libasan.", "libtsan.", "libclang_rt.asan", "libclang_rt.tsan",
                         instrumented::kRuntimeLibrary};
  return std::ranges::any_of(runtimes, [&](const char* runtime) { return library.starts_with(runtime); });
}

std::string build_id_of(Elf* elf) {
  const void* start = nullptr;
  const ssize_t length = std::max<ssize_t>(dwelf_elf_gnu_build_id(elf, &start), 0);
  const auto* bytes = static_cast<const unsigned char*>(start);
  return fmt::format("{:02x}", fmt::join(bytes, bytes + length, ""));
}

// The loader would die of SIGBUS on a file that ends inside a segment.
bool is_cut_short(Elf* elf, const GElf_Ehdr& header, uint64_t file_bytes) {
  for (int index = 0; index < header.e_phnum; ++index) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, index, &segment) == nullptr) return true;
    if (segment.p_type == PT_LOAD && segment.p_offset + segment.p_filesz > file_bytes) return true;
  }
  return header.e_shoff > file_bytes;
}

}  // namespace

LibraryFile inspect_library(const std::filesystem::path& path) {
  const auto unusable = [&](std::string_view cause) {
    return FileError(fmt::format("cannot use {}: {}", path.string(), cause));
  };
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file.is_open()) throw unusable(std::strerror(errno));

  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.number(), ELF_C_READ, nullptr), elf_end);
  if (elf_kind(elf.get()) == ELF_K_AR) {
    throw unusable(
        "it is a static library; if its objects have -fPIC, wrap it with: "
        "cc -shared -o libNAME.so -Wl,--whole-archive FILE -Wl,--no-whole-archive");
  }
  GElf_Ehdr header;
  if (gelf_getehdr(elf.get(), &header) == nullptr || header.e_type != ET_DYN) {
    throw unusable("it is not a shared library");
  }
  if (header.e_machine != __ehdr_start.e_machine || header.e_ident[EI_CLASS] != ELFCLASS64) {
    throw unusable("it was built for another architecture");
  }
  if (is_cut_short(elf.get(), header, std::filesystem::file_size(path))) throw unusable("it is truncated");

  LibraryFile library{.build_id = build_id_of(elf.get())};
  for_each_section(elf.get(), SHT_DYNAMIC, [&](Elf_Data* entries, size_t strings) {
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(entries, index, &entry) != nullptr; ++index) {
      // A position-independent program has the type of a library.
      if (entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE) != 0)
        throw unusable("it is a program, not a shared library");
      const char* needed =
          entry.d_tag == DT_NEEDED ? elf_strptr(elf.get(), strings, entry.d_un.d_val) : nullptr;
      if (needed != nullptr && library.sanitizer_runtime.empty() && is_sanitizer_runtime(needed))
        library.sanitizer_runtime = needed;
    }
  });
  for_each_section(elf.get(), SHT_DYNSYM, [&](Elf_Data* symbols, size_t strings) {
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
      const char* name = elf_strptr(elf.get(), strings, symbol.st_name);
      if (name == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
      library.has_malloc |= library.symbols.emplace_back(name).ends_with("malloc");
      library.is_plugin |= library.symbols.back() == "heapstress_plugin";
    }
  });
  return library;
}

}  // namespace heapstress
