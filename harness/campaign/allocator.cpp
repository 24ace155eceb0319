#include "harness/campaign/allocator.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <unistd.h>

#include <gnu/libc-version.h>
#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <mutex>
#include <set>

#include "harness/base/clock.hpp"
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/campaign/options.hpp"
#include "harness/instrumented/runtime_interface.hpp"
#include "harness/model/model_json.hpp"
#include "harness/supervise/library_file.hpp"
#include "harness/supervise/run_case.hpp"

namespace heapstress {
namespace {

const std::map<std::string, std::string, std::less<>> kCollectorsByFlag = {{"UseG1GC", "g1"},
                                                                           {"UseParallelGC", "parallel"}};
const std::map<std::string, std::string> kPackagesOfOptionalPlugins = {{"boehm", "libgc-dev"},
                                                                       {"hotspot", "default-jdk-headless"}};

// "UseG1GC" for -XX:+UseG1GC and -XX:-UseG1GC, and "" for a flag that is no switch.
std::string_view switch_name(std::string_view flag) {
  return flag.starts_with("-XX:+") || flag.starts_with("-XX:-") ? flag.substr(5) : "";
}

bool is_for_the_launcher(const std::string& flag) {
  const std::string_view name = switch_name(flag);
  return kCollectorsByFlag.contains(name) || name == "UnlockDiagnosticVMOptions" ||
         name == "UnlockExperimentalVMOptions";
}

// For each of our collectors that the flags mention, the last flag that does.
std::map<std::string, std::string> collector_flags(const Arguments& flags) {
  std::map<std::string, std::string> last;
  for (const std::string& flag : flags) {
    const auto collector = kCollectorsByFlag.find(switch_name(flag));
    if (collector != kCollectorsByFlag.end()) last[collector->second] = flag;
  }
  return last;
}

bool turns_on(const std::string& flag) { return flag.starts_with("-XX:+"); }

std::string collector_chosen_by(const Arguments& flags) {
  auto last = collector_flags(flags);
  if (turns_on(last["g1"]) && turns_on(last["parallel"])) {
    throw UsageError("-XX:+UseG1GC and -XX:+UseParallelGC contradict each other");
  }
  return turns_on(last["parallel"]) ? "parallel" : "g1";
}

void refuse_contradicting_flags(const std::string& allocator, const Arguments& flags) {
  for (const auto& [collector, flag] : collector_flags(flags)) {
    if (turns_on(flag) != (collector == allocator)) {
      throw UsageError(fmt::format("{} contradicts the allocator {}", flag, allocator));
    }
  }
}

bool looks_like_path(const std::string& allocator) {
  return allocator.find('/') != std::string::npos || allocator.ends_with(".so") ||
         allocator.ends_with(".a") || allocator.find(".so.") != std::string::npos;
}

// Each place that calls this has a table of its own, as each lambda has a type of its own.
template <typename Make>
const auto& once_for(const std::string& key, const Make& make) {
  static std::mutex mutex;
  static std::map<std::string, decltype(make())> made;
  const std::lock_guard lock(mutex);
  const auto found = made.find(key);
  return found != made.end() ? found->second : made.emplace(key, make()).first->second;
}

std::string path_of_glibc() {
  link_map* library = nullptr;
  dlinfo(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_LINKMAP, &library);
  return library->l_name;
}

std::string library_path(const std::string& name) {
  if (name == "glibc") return path_of_glibc();
  if (looks_like_path(name)) {
    // Only "." is dropped: ".." after a symbolic link does not mean what it seems to.
    std::filesystem::path path;
    for (const auto& part : std::filesystem::absolute(name)) {
      if (part != ".") path /= part;
    }
    return path;
  }
  const auto path = installation::plugin_folder() / (name + ".so");
  if (std::filesystem::exists(path)) return path;
  if (const auto package = kPackagesOfOptionalPlugins.find(name);
      package != kPackagesOfOptionalPlugins.end()) {
    throw FileError(
        fmt::format("the {} plugin was not built; install {} and build again", name, package->second));
  }
  if (name.ends_with("-instrumented") && name != "hotspot-instrumented" && name != "boehm-instrumented" &&
      std::ranges::count(bundled_plugins(), name.substr(0, name.rfind('-'))) != 0) {
    throw FileError(
        fmt::format("{0} is built only when asked for; in a checkout, run ./dev run certify {0}", name));
  }
  const std::string hint = suggestion(name, allocator_names({"all"}));
  throw UsageError(
      fmt::format("unknown allocator '{}'{}", name,
                  hint.empty() ? "; give a name from 'heapstress list' or a library's path" : hint));
}

// A variable tunes the allocator if it is of a well-known family, or if the library holds its name as a
// string. Nothing else is recorded, since an environment holds secrets.
bool is_tuning(const std::string& name, const Allocator& allocator, std::string_view library) {
  static const std::set<std::string> kGeneral = {"HOME",  "HOSTNAME", "LANG",   "LOGNAME", "PATH",
                                                 "SHELL", "TERM",     "TMPDIR", "USER"};
  const auto has_word = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return boost::icontains(name, word); });
  };
  if (looks_secret(name) || kGeneral.contains(name)) return false;
  if (has_word({"MALLOC", "GLIBC_TUNABLES", "SCUDO_", "SAN_OPTIONS", "MMTK_"})) return true;
  if (name.starts_with("GC_") && library.find("libgc.") != std::string_view::npos) return true;
  if (name == "JAVA_TOOL_OPTIONS" || name == "_JAVA_OPTIONS") return allocator.name == "hotspot";
  const std::string_view with_end(name.c_str(), name.size() + 1);
  for (size_t at = library.find(with_end); name.size() > 3 && at != std::string_view::npos;
       at = library.find(with_end, at + 1)) {
    if (at > 0 && std::isalnum(static_cast<unsigned char>(library[at - 1])) == 0 && library[at - 1] != '_')
      return true;
  }
  return false;
}

std::map<std::string, std::string> tuning_of(const Allocator& allocator, std::string_view library) {
  std::map<std::string, std::string> tuning;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string name(split(*variable, '=').front());
    const char* value = std::getenv(name.c_str());
    if (value == nullptr || !is_tuning(name, allocator, library)) continue;
    tuning[name] = value;
    if (!name.ends_with("JAVA_TOOL_OPTIONS") && !name.ends_with("JAVA_OPTIONS")) continue;
    Arguments flags = split_words(value);  // of which properties and agents may hold passwords
    std::erase_if(flags, [](const std::string& flag) { return !flag.starts_with("-X"); });
    tuning[name] = join(flags);
  }
  return tuning;
}

Allocator read_allocator(const std::string& name) {
  const std::string path = library_path(name);
  Allocator allocator{.is_malloc = true, .name = looks_like_path(name) ? path : name, .path = path};
  if (name == "glibc") {
    allocator.build_id = gnu_get_libc_version();
    allocator.tuning = tuning_of(allocator, "");
    return allocator;
  }
  const LibraryFile file = inspect_library(path);
  const std::string contents = read_file(path);
  allocator.is_malloc = !file.is_plugin;
  allocator.build_id = file.build_id.empty() ? digest_of(contents) : file.build_id;
  allocator.sanitizer_runtime = file.sanitizer_runtime;
  allocator.is_instrumented = file.sanitizer_runtime == instrumented::kRuntimeLibrary;
  allocator.counts_coverage = contents.find(".gcda") != std::string::npos;
  allocator.tuning = tuning_of(allocator, contents);
  return allocator;
}

CaseSpec bare_case(const CaseSpec& spec) {
  return {.allocator = spec.allocator, .flags = spec.flags, .environment = spec.environment};
}

}  // namespace

const Allocator& find_allocator(const std::string& name_or_path) {
  return once_for(name_or_path, [&] { return read_allocator(name_or_path); });
}

CaseSpec with_allocator(CaseSpec spec, const std::string& name_or_path) {
  const std::string by_flags = collector_chosen_by(spec.flags);
  const std::string name = name_or_path.empty() ? by_flags : name_or_path;
  const Allocator& allocator = find_allocator(name);
  spec.allocator = allocator.name;
  if (allocator.is_malloc && !spec.flags.empty()) {
    throw UsageError(
        fmt::format("{}: {} is a malloc library, and takes no -X flags", spec.flags.front(), name));
  }
  // A JVM, or someone's plugin, may itself hold several collectors to choose from.
  if (name != "hotspot" && !looks_like_path(name)) {
    refuse_contradicting_flags(name.substr(0, name.find("-instrumented")), spec.flags);
    std::erase_if(spec.flags, is_for_the_launcher);
  }
  return spec;
}

Arguments allocator_names(const Arguments& given) {
  if (given.empty()) return {""};
  Arguments names;
  for (const std::string& word : given) {
    Arguments meant = word == "all" ? bundled_plugins() : Arguments{find_allocator(word).name};
    if (word == "all") {
      std::erase_if(meant, [](const std::string& name) { return name.ends_with("-instrumented"); });
      meant.emplace_back("glibc");
    }
    std::ranges::copy_if(meant, std::back_inserter(names),
                         [&](const auto& name) { return std::ranges::count(names, name) == 0; });
  }
  return names;
}

std::string sole_allocator(const Arguments& given) {
  const Arguments names = allocator_names(given);
  if (names.size() > 1)
    throw UsageError(fmt::format("this takes one allocator, not {}", join(names, " and ")));
  return names.front();
}

std::string label_among(const Arguments& names, const std::string& name) {
  const auto file_name = [](const std::string& path) {
    return std::filesystem::path(path).filename().string();
  };
  const auto is_namesake = [&](const std::string& other) {
    return other != name && file_name(other) == file_name(name);
  };
  return std::ranges::any_of(names, is_namesake) ? name : file_name(name);
}

Arguments bundled_plugins() {
  Arguments names;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(installation::plugin_folder(), no_folder)) {
    if (entry.is_regular_file() && entry.path().extension() == ".so") names.push_back(entry.path().stem());
  }
  std::sort(names.begin(), names.end());
  return names;
}

const AllocatorInfo& describe_allocator(const CaseSpec& spec) {
  return once_for(encode_json_text(bare_case(spec)), [&] {
    const Allocator& allocator = find_allocator(spec.allocator);
    if (allocator.is_malloc) return AllocatorInfo{.name = std::filesystem::path(allocator.name).filename()};
    return ask_for_plugin(bare_case(spec), {.preload = allocator.sanitizer_runtime});
  });
}

const Catalogue& catalogue_with(const Arguments& extensions) {
  return once_for(join(extensions, "\n"), [&] {
    for (const std::string& path : extensions) inspect_library(path);
    return ask_for_catalogue(extensions);
  });
}

std::map<std::string, std::string> try_allocator(const CaseSpec& spec, double longest_seconds) {
  return once_for(encode_json_text(bare_case(spec)), [&] {
    const Allocator& allocator = find_allocator(spec.allocator);
    if (allocator.is_malloc) return CaseResult().identity;
    const ScratchFolder scratch;
    CaseSpec probe = bare_case(spec);
    probe.kind = CaseKind::kScript;
    write_file(probe.workload = scratch.path() / "script", "t0 drop r0\n");
    const WorkerSetup setup{.preload = allocator.sanitizer_runtime,
                            .capture_stacks = false,
                            .stop_at_ns = now_ns() + static_cast<uint64_t>(longest_seconds * 1e9)};
    return supervise_worker(probe, scratch.path(), setup).identity;
  });
}

}  // namespace heapstress
