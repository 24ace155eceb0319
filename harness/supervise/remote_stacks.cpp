#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "harness/supervise/process.hpp"
#include "harness/supervise/process_table.hpp"
#include "harness/trace/debug_info.hpp"

namespace heapstress {
namespace {

constexpr size_t kMaxFrames = 64;
constexpr size_t kMaxProcesses = 64;

int collect_address(Dwfl_Frame* frame, void* data) {
  auto& addresses = *static_cast<std::vector<Dwarf_Addr>*>(data);
  Dwarf_Addr address = 0;
  bool is_exact = false;
  if (!dwfl_frame_pc(frame, &address, &is_exact)) return DWARF_CB_ABORT;
  addresses.push_back(is_exact ? address : address - 1);  // a return address lies past its call
  return addresses.size() < kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
}

Stack missing_stack(std::string_view cause) { return {{.function = fmt::format("(no stack: {})", cause)}}; }

Stack stack_in(DebugInfo& process, pid_t thread) {
  if (process.session() == nullptr) return missing_stack("the process cannot be read");
  std::vector<Dwarf_Addr> addresses;
  dwfl_getthread_frames(process.session(), thread, collect_address, &addresses);
  if (addresses.empty()) return missing_stack(fmt::format("ptrace: {}", dwfl_errmsg(-1)));

  Stack stack;
  for (const Dwarf_Addr address : addresses)
    std::ranges::copy(process.frames_at(address), std::back_inserter(stack));
  return stack;
}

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

Stack stack_of_thread(pid_t process, pid_t thread) {
  DebugInfo remote(process);
  return stack_in(remote, thread);
}

std::vector<ThreadStack> freeze_and_take_stacks(pid_t ancestor) {
  std::vector<ProcessEntry> processes = descendants_of(ancestor);
  for (const ProcessEntry& process : processes) kill(process.id, SIGSTOP);
  processes.resize(std::min(processes.size(), kMaxProcesses));

  std::vector<ThreadStack> stacks;
  for (const ProcessEntry& process : processes) {
    DebugInfo remote(process.id);
    for (const ProcessEntry& thread : threads_once_interruptible(process.id)) {
      if (thread.state == 'Z') continue;
      stacks.push_back(
          {fmt::format("{} (thread {} of process {})", thread.name, thread.id, process.id),
           thread.state == 'D' ? missing_stack("uninterruptible sleep") : stack_in(remote, thread.id)});
    }
  }
  return stacks;
}

}  // namespace heapstress
