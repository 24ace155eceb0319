#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <map>
#include <memory>

#include "harness/supervise/process.hpp"
#include "harness/supervise/process_table.hpp"
#include "harness/trace/frames.hpp"

namespace heapstress {
namespace {

constexpr size_t kMaxFrames = 64;
constexpr size_t kMaxProcesses = 64;

bool is_function_die(Dwarf_Die* die) {
  return dwarf_tag(die) == DW_TAG_subprogram || dwarf_tag(die) == DW_TAG_inlined_subroutine;
}

// Appends the functions below `parent` that hold the address, outermost first. Unlike dwarf_getscopes it also
// looks inside namespaces, classes and other functions, where compilers put lambdas.
bool find_functions(Dwarf_Die* parent, Dwarf_Addr address, std::vector<Dwarf_Die>& functions) {
  Dwarf_Die child;
  for (int status = dwarf_child(parent, &child); status == 0; status = dwarf_siblingof(&child, &child)) {
    const bool holds_address = is_function_die(&child) && dwarf_haspc(&child, address) > 0;
    if (holds_address) functions.push_back(child);
    if (find_functions(&child, address, functions) || holds_address) return true;
  }
  return false;
}

std::string name_of_inlined(Dwarf_Die* function) {
  Dwarf_Attribute attribute;
  for (const unsigned which : {DW_AT_linkage_name, DW_AT_name}) {
    const char* name = dwarf_formstring(dwarf_attr_integrate(function, which, &attribute));
    if (name != nullptr) return function_name(name);
  }
  return "??";
}

// The place that `inlined` was called from, as a frame that still lacks its function.
Frame call_site_of(Dwarf_Die* unit, Dwarf_Die* inlined) {
  Dwarf_Attribute attribute;
  Dwarf_Word file_index = 0;
  Dwarf_Word line = 0;
  Dwarf_Files* files = nullptr;
  dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file_index);
  dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line);
  dwarf_getsrcfiles(unit, &files, nullptr);
  const char* file = dwarf_filesrc(files, file_index, nullptr, nullptr);
  return {.file = file != nullptr ? file : "", .line = static_cast<int>(line)};
}

std::string symbol_at(Dwfl_Module* module, Dwarf_Addr address) {
  GElf_Off offset = 0;
  GElf_Sym symbol;
  const char* name = dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  if (name != nullptr) return function_name(std::string(name, std::strcspn(name, "@")).c_str());
  Dwarf_Addr start = 0;
  const std::filesystem::path file =
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  return fmt::format("{}+{:#x}", file.filename().string(), address - start);
}

// One frame, after those that were inlined into it.
Stack frames_at(Dwfl* session, Dwarf_Addr address) {
  Dwfl_Module* module = dwfl_addrmodule(session, address);
  if (module == nullptr) return {{.function = "??"}};

  Stack frames(1);
  if (Dwfl_Line* row = dwfl_module_getsrc(module, address)) {
    const char* file = dwfl_lineinfo(row, nullptr, &frames[0].line, nullptr, nullptr, nullptr);
    frames[0].file = file != nullptr ? file : "";
  }
  Dwarf_Addr bias = 0;
  std::vector<Dwarf_Die> functions;
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr) find_functions(unit, address - bias, functions);
  for (; functions.size() > 1; functions.pop_back()) {
    frames.back().function = name_of_inlined(&functions.back());
    frames.back().inlined = true;
    frames.push_back(call_site_of(unit, &functions.back()));
  }
  frames.back().function = symbol_at(module, address);
  return frames;
}

int collect_address(Dwfl_Frame* frame, void* data) {
  auto& addresses = *static_cast<std::vector<Dwarf_Addr>*>(data);
  Dwarf_Addr address = 0;
  bool is_exact = false;
  if (!dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
  addresses.push_back(is_exact ? address : address - 1);  // a return address lies past its call
  return addresses.size() < kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

Stack missing_stack(std::string_view cause) { return {{.function = fmt::format("(no stack: {})", cause)}}; }

class RemoteProcess {
 public:
  explicit RemoteProcess(pid_t process) {
    static const Dwfl_Callbacks kCallbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                              .find_debuginfo = dwfl_standard_find_debuginfo};
    session_.reset(dwfl_begin(&kCallbacks));
    attached_ = session_ != nullptr && dwfl_linux_proc_report(session_.get(), process) == 0 &&
                dwfl_report_end(session_.get(), nullptr, nullptr) == 0 &&
                dwfl_linux_proc_attach(session_.get(), process, false) == 0;
  }

  Stack stack_of(pid_t thread) {
    if (!attached_) return missing_stack("the process cannot be read");
    std::vector<Dwarf_Addr> addresses;
    dwfl_getthread_frames(session_.get(), thread, collect_address, &addresses);
    if (addresses.empty()) return missing_stack(fmt::format("ptrace: {}", dwfl_errmsg(-1)));

    Stack stack;
    for (const Dwarf_Addr address : addresses) {
      Stack& frames = frames_by_address_[address];
      if (frames.empty()) frames = frames_at(session_.get(), address);
      stack.insert(stack.end(), frames.begin(), frames.end());
    }
    return stack;
  }

 private:
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  bool attached_ = false;
  std::map<Dwarf_Addr, Stack> frames_by_address_;
};

// Attaching to a thread in uninterruptible sleep would block for as long as it sleeps.
std::vector<ProcessEntry> threads_once_interruptible(pid_t process) {
  constexpr int kAttempts = 50;
  for (int attempt = 1;; ++attempt) {
    std::vector<ProcessEntry> threads = threads_of(process);
    const auto is_asleep = [](const ProcessEntry& thread) { return thread.state == 'D'; };
    if (attempt == kAttempts || std::none_of(threads.begin(), threads.end(), is_asleep)) return threads;
    usleep(10'000);
  }
}

}  // namespace

Stack stack_of_thread(pid_t process, pid_t thread) { return RemoteProcess(process).stack_of(thread); }

std::vector<ThreadStack> freeze_and_take_stacks(pid_t ancestor) {
  std::vector<ProcessEntry> processes = descendants_of(ancestor);
  for (const ProcessEntry& process : processes) kill(process.id, SIGSTOP);
  processes.resize(std::min(processes.size(), kMaxProcesses));

  std::vector<ThreadStack> stacks;
  for (const ProcessEntry& process : processes) {
    RemoteProcess remote(process.id);
    for (const ProcessEntry& thread : threads_once_interruptible(process.id)) {
      if (thread.state == 'Z') continue;
      stacks.push_back(
          {fmt::format("{} (thread {} of process {})", thread.name, thread.id, process.id),
           thread.state == 'D' ? missing_stack("uninterruptible sleep") : remote.stack_of(thread.id)});
    }
  }
  return stacks;
}

}  // namespace heapstress
