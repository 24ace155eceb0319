// For some flags JNI_CreateJavaVM returns an error, and for others it ends the process. So it runs on a
// thread of its own, which the JVM's exit and abort hooks can leave behind.
#include "allocators/hotspot/launcher.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <future>
#include <thread>
#include <vector>

#include "allocators/hotspot/jvm_output.hpp"

namespace heapstress::hotspot {
namespace {

constexpr std::pair<const char*, const char*> kRefusedFlags[] = {
    {"-Xlog:async", "collections are counted as they are logged"},
    {"-XX:-FlightRecorder", "events come from the recorder"},
    {"-XX:+ExitOnOutOfMemoryError", "workloads run out of memory on purpose"}};

std::promise<JavaVM*> launched_vm;  // null if it did not start
std::atomic<bool> is_launching = true;

void abandon_launch() {
  if (!is_launching.exchange(false)) return;
  launched_vm.set_value(nullptr);
  for (;;) pause();
}

void abandon_launch_on_exit(jint /*code*/) { abandon_launch(); }

std::string classes_beside_plugin() {
  Dl_info plugin{};
  dladdr(&is_launching, &plugin);
  auto jar = std::filesystem::absolute(plugin.dli_fname).replace_filename("hotspot.jar");
  if (!std::filesystem::exists(jar)) throw std::runtime_error(jar.string() + " is missing");
  return jar;
}

bool chooses_collector(const std::string& flag) {
  constexpr std::string_view kChoices[] = {"-XX:+UseG1GC", "-XX:+UseParallelGC", "-XX:+UseSerialGC",
                                           "-XX:+UseZGC",  "-XX:+UseEpsilonGC",  "-XX:+UseShenandoahGC"};
  return std::ranges::count(kChoices, flag) > 0;
}

// Of two flags for one option the later wins, so the user's stand between our defaults and our needs.
std::vector<std::string> jvm_flags(const hs_host& host, const hs_config& config,
                                   const std::filesystem::path& temporary_folder) {
  std::vector<std::string> flags = {
      "-XX:+UnlockDiagnosticVMOptions",
      "-XX:+UnlockExperimentalVMOptions",
      "-XX:+PerfDisableSharedMem",  // a worker that is killed would leave a file in /tmp
      "-XX:-UseGCOverheadLimit",    // it refuses allocations that fit
      "-XX:ErrorFile=" + std::string(config.case_folder) + "/hs_err.log",
      // Compiling the library code that starts the recorder would take as long as running it.
      "-XX:CompileCommand=quiet",
      "-XX:CompileCommand=CompileThresholdScaling,j*.*,8.0",
  };
  for (const char* const* flag = config.flags; *flag != nullptr; ++flag) {
    flags.emplace_back(*flag);
    for (const auto& [refused, reason] : kRefusedFlags) {
      if (flags.back().starts_with(refused))
        throw RefusedFlags(flags.back() + " cannot be used, because " + reason);
    }
  }
  // JDK 25 hangs as it starts if the objects of its class archive do not fit in this mode's young generation.
  if (std::ranges::count(flags, "-XX:ShenandoahGCMode=generational") > 0) {
    flags.insert(flags.begin(), "-Xshare:off");
  }
  // A JVM on a small machine would choose Serial.
  if (std::ranges::none_of(flags, chooses_collector)) flags.insert(flags.begin(), "-XX:+UseG1GC");
  flags.insert(flags.end(), {"-Xrs", "-XX:+UnlockDiagnosticVMOptions", "-XX:+WhiteBoxAPI",
                             "-Xbootclasspath/a:" + classes_beside_plugin(),
                             "-Djava.io.tmpdir=" + temporary_folder.string(), set_up_output(host)});
  return flags;
}

void create_vm(decltype(&JNI_CreateJavaVM) create, std::vector<std::string> flags) {
  // The hooks come first, to be in place when a flag is refused. The JVM may write into the strings.
  std::string print_hook = "vfprintf", abort_hook = "abort", exit_hook = "exit";
  std::vector<JavaVMOption> options = {{print_hook.data(), reinterpret_cast<void*>(print_for_jvm)},
                                       {abort_hook.data(), reinterpret_cast<void*>(abandon_launch)},
                                       {exit_hook.data(), reinterpret_cast<void*>(abandon_launch_on_exit)}};
  for (std::string& flag : flags) options.push_back({flag.data(), nullptr});
  JavaVMInitArgs arguments{JNI_VERSION_10, static_cast<jint>(options.size()), options.data(), JNI_FALSE};
  JavaVM* vm = nullptr;
  void* unused_env = nullptr;
  if (create(&vm, &unused_env, &arguments) != JNI_OK) abandon_launch();
  if (!is_launching.exchange(false)) return;
  vm->DetachCurrentThread();
  launched_vm.set_value(vm);
}

}  // namespace

JavaVM& launch_jvm(const Jdk& jdk, const hs_host& host, const hs_config& config,
                   const std::filesystem::path& temporary_folder) {
  void* library = dlopen(jdk.library.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* create = library != nullptr ? dlsym(library, "JNI_CreateJavaVM") : nullptr;
  if (create == nullptr) throw std::runtime_error(dlerror());
  // The locale decides which paths Java can name, and how the log writes a decimal point.
  setenv("LC_ALL", "C.UTF-8", 1);
  // The JVM would pass a crash on to these handlers. Without them it writes hs_err.log and aborts, which the
  // harness still reports.
  for (const int fatal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) std::signal(fatal, SIG_DFL);

  std::future<JavaVM*> launch = launched_vm.get_future();
  std::thread(create_vm, reinterpret_cast<decltype(&JNI_CreateJavaVM)>(create),
              jvm_flags(host, config, temporary_folder))
      .detach();
  JavaVM* vm = launch.get();
  const std::string messages = take_start_up_messages();
  if (vm != nullptr) return *vm;
  if (messages.empty()) throw std::runtime_error("the JVM crashed as it started");
  throw RefusedFlags("the JVM did not start: " + messages);
}

}  // namespace heapstress::hotspot
