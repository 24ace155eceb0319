#include "harness/supervise/library_file.hpp"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>

#include <cstring>
#include <memory>
#include <vector>

#include "harness/base/errors.hpp"
#include "harness/instrumented/runtime_interface.hpp"
#include "harness/supervise/descriptor.hpp"

extern "C" const Elf64_Ehdr __ehdr_start;  // the linker's name for this program's own ELF header

namespace heapstress {
namespace {

std::vector<std::string_view> defined_symbols(Elf* elf) {
  std::vector<std::string_view> names;
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(elf_getdata(section, nullptr), index, &symbol) != nullptr; ++index) {
      const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
      if (name != nullptr && symbol.st_shndx != SHN_UNDEF) names.emplace_back(name);
    }
  }
  return names;
}

// A position-independent program has the type of a library.
bool is_program(Elf* elf) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(elf_getdata(section, nullptr), index, &entry) != nullptr; ++index) {
      if (entry.d_tag == DT_FLAGS_1) return (entry.d_un.d_val & DF_1_PIE) != 0;
    }
  }
  return false;
}

std::string sanitizer_runtime_of(Elf* elf) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNAMIC) continue;
    GElf_Dyn entry;
    for (int index = 0; gelf_getdyn(elf_getdata(section, nullptr), index, &entry) != nullptr; ++index) {
      const char* needed =
          entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : nullptr;
      for (const char* runtime :
           {"libasan.", "libtsan.", "libclang_rt.asan", "libclang_rt.tsan", instrumented::kRuntimeLibrary}) {
        if (needed != nullptr && std::string_view(needed).starts_with(runtime)) return needed;
      }
    }
  }
  return "";
}

std::string build_id_of(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t length = dwelf_elf_gnu_build_id(elf, &bytes);
  std::string hex;
  for (ssize_t index = 0; index < length; ++index) {
    hex += fmt::format("{:02x}", static_cast<const unsigned char*>(bytes)[index]);
  }
  return hex;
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
  if (is_program(elf.get())) throw unusable("it is a program, not a shared library");
  LibraryFile library{.build_id = build_id_of(elf.get()),
                      .sanitizer_runtime = sanitizer_runtime_of(elf.get())};
  for (const std::string_view name : defined_symbols(elf.get())) {
    library.symbols.emplace_back(name);
    library.is_plugin |= name == "heapstress_plugin";
    library.has_malloc |= name.ends_with("malloc");
  }
  return library;
}

}  // namespace heapstress
