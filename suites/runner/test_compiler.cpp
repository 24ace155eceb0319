// The cache has two kinds of entry. RECIPE.inputs lists the files that the last compilation by that recipe
// read, where a recipe is the command, the compiler and the harness build. KEY.so is the library, where the
// key covers the recipe and the contents of those files. So a hit costs no run of the compiler.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <mutex>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/model/finding.hpp"
#include "suites/runner/action_run.hpp"

namespace heapstress {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr double kCompileTimeoutSeconds = 600;
constexpr std::chrono::days kKeepUnusedEntries{30};

std::string variable_or(const char* name, const std::string& otherwise) {
  const std::string value = environment_variable(name);
  return trim(value).empty() ? otherwise : value;
}

// Each bundled library lies beside a copy of its source, so an edited test is never taken for it.
std::optional<fs::path> find_prebuilt(const Paths& sources) {
  fs::path copy = installation::plugin_folder() / "tests" / sources.front().filename();
  if (sources.size() > 1 || !fs::exists(copy) || read_file(copy) != read_file(sources.front()))
    return std::nullopt;
  return fs::exists(copy.replace_extension(".so")) ? std::optional(copy) : std::nullopt;
}

// Empty if the user has no folder that can hold it.
fs::path open_cache() {
  const std::string home = variable_or("HOME", "");
  const fs::path base = variable_or("XDG_CACHE_HOME", home.empty() ? "" : home + "/.cache");
  if (base.empty()) return {};
  const fs::path folder = fs::absolute(base) / "heapstress/tests-1";
  std::error_code unwritable;
  fs::create_directories(folder, unwritable);
  return access(folder.c_str(), W_OK) == 0 ? folder : fs::path();
}

void prune_cache(const fs::path& cache) {
  std::error_code gone;
  for (const fs::directory_entry& entry : fs::directory_iterator(cache, gone)) {
    const auto used = entry.last_write_time(gone);
    if (!gone && used < fs::file_time_type::clock::now() - kKeepUnusedEntries) fs::remove(entry, gone);
  }
}

// Changes when the program that `word` names is replaced.
std::string program_identity(const std::string& word) {
  const fs::path program = find_program(word, environment_variable("PATH"));
  if (program.empty()) return word;
  return fmt::format("{} {} {}", fs::canonical(program).string(), fs::file_size(program),
                     fs::last_write_time(program).time_since_epoch().count());
}

// The prerequisites in a rule that -MMD wrote.
Paths parse_make_rule(const std::string& rule) {
  Paths inputs;
  for (std::string_view line : split(std::string_view(rule).substr(rule.find(':') + 1), '\n')) {
    if (line.ends_with('\\')) line.remove_suffix(1);
    for (const std::string& word : suites::split_escaped_words(line)) {
      inputs.emplace_back(boost::replace_all_copy(word, "$$", "$"));
    }
  }
  return inputs;
}

// Our own headers stay out, so that a replay is built against those of the release that runs it.
ProgramSource with_files(ProgramSource program, const Paths& inputs) {
  for (const fs::path& input : inputs) {
    if (!is_within(input, installation::prefix() / "include"))
      program.files[plain_path(input)] = read_file(input);
  }
  return program;
}

class CachedCompilation {
 public:
  CachedCompilation(const ProgramSource& program, fs::path folder, const Campaign& campaign)
      : program_(program),
        folder_(std::move(folder)),
        campaign_(campaign),
        command_(split_words(variable_or("CXX", "g++"))),
        cache_(open_cache()) {
    recipe_ = program_identity(installation::worker_folder() / "heapstress-worker");
    for (const std::string& word : command_) recipe_ += "\n" + program_identity(word);
    command_.insert(command_.end(), {"-std=c++20", "-Og", "-g", "-fno-optimize-sibling-calls", "-fPIC",
                                     "-shared", "-I" + (installation::prefix() / "include").string(),
                                     "-I" + (installation::prefix() / "include/heapstress").string()});
    for (const std::string& included : program.include_folders) command_.push_back("-I" + included);
    const Arguments& sources = program.sources;
    // One translation unit, so that there is one list of inputs.
    for (size_t index = 1; index < sources.size(); ++index)
      command_.insert(command_.end(), {"-include", sources[index]});
    command_.push_back(sources.front());
    recipe_ += "\n" + join(command_, "\n");
  }

  Compilation get() {
    if (cache_.empty()) return compile();
    const std::lock_guard lock(recipe_mutex());
    if (const auto library = find_cached()) {
      return {{.verdict = Verdict::kPassed},
              *library,
              with_files(program_, parse_make_rule(read_file(inputs_file())))};
    }
    // File times come from a coarse clock, so the start is marked by one of them.
    write_file(rule_file(), "");
    const auto started = fs::last_write_time(rule_file());
    Compilation made = compile();
    if (made.result.verdict == Verdict::kPassed) store(made.library, started);
    fs::remove(rule_file());
    return made;
  }

 private:
  fs::path rule_file() const { return folder_ / "test.d"; }
  fs::path inputs_file() const { return cache_ / (digest_of(recipe_) + ".inputs"); }

  // The variants of one file wait for each other, and compile once.
  std::mutex& recipe_mutex() const {
    static std::mutex table_mutex;
    static std::map<std::string, std::mutex> mutexes;
    const std::lock_guard lock(table_mutex);
    return mutexes[recipe_];
  }

  // Nothing if an input is gone.
  std::optional<fs::path> entry_for(const std::string& rule) const try {
    std::string contents = recipe_;
    for (const fs::path& input : parse_make_rule(rule))
      contents += input.string() + digest_of(read_file(input));
    return cache_ / (digest_of(contents) + ".so");
  } catch (const FileError&) {
    return std::nullopt;
  }

  std::optional<fs::path> find_cached() const {
    if (!fs::exists(inputs_file())) return std::nullopt;
    std::optional<fs::path> library = entry_for(read_file(inputs_file()));
    if (!library || !fs::exists(*library)) return std::nullopt;
    std::error_code not_ours;
    for (const fs::path& used : {*library, inputs_file()}) {
      fs::last_write_time(used, fs::file_time_type::clock::now(), not_ours);
    }
    return library;
  }

  Compilation compile() const {
    const fs::path library = folder_ / "test.so";
    ProcessSpec spec{
        .argv = command_,
        .timeout_seconds = kCompileTimeoutSeconds * std::max(1.0, campaign_.options().timeout_factor),
        .stop_at_ns = campaign_.stop_at_ns,
        .capture_stacks = false};
    spec.argv.insert(spec.argv.end(), {"-o", library, "-MMD", "-MT", "test", "-MF", rule_file()});
    const ProcessResult ended = run_compiler(spec);
    CaseResult result = judge_process(spec, ended, "the compiler", folder_);
    if (result.verdict == Verdict::kFailed)
      result.findings = {make_finding("compile-error", first_error(ended.output))};
    if (result.verdict != Verdict::kPassed) return {result};
    return {result, library, with_files(program_, parse_make_rule(read_file(rule_file())))};
  }

  static ProcessResult run_compiler(const ProcessSpec& spec) try {
    return run_process(spec);
  } catch (const FileError& fault) {
    throw FileError(fmt::format("{}; a .cpp test needs g++, or a C++20 compiler named by CXX", fault.what()));
  }

  static std::string first_error(const std::string& output) {
    for (const std::string_view line : split(output, '\n')) {
      if (line.find("error:") != std::string_view::npos) return std::string(line);
    }
    return "compilation failed";
  }

  // An input that was saved during the compilation may not be what the compiler read.
  void store(fs::path& library, fs::file_time_type started) const {
    const std::string rule = read_file(rule_file());
    const std::optional<fs::path> entry = entry_for(rule);
    const auto was_saved_meanwhile = [&](const fs::path& input) {
      const auto saved = fs::last_write_time(input);
      return saved > started && saved <= fs::file_time_type::clock::now();
    };
    if (!entry || std::ranges::any_of(parse_make_rule(rule), was_saved_meanwhile)) return;
    prune_cache(cache_);
    write_file(*entry, read_file(library));
    write_file(inputs_file(), rule);
    fs::remove(std::exchange(library, *entry));
  }

  const ProgramSource& program_;
  const fs::path folder_;
  const Campaign& campaign_;
  Arguments command_;
  fs::path cache_;
  std::string recipe_;
};

}  // namespace

Compilation compile_test(const ProgramSource& program, const fs::path& folder, const Campaign& campaign) {
  const Paths sources(program.sources.begin(), program.sources.end());
  if (const auto prebuilt = find_prebuilt(sources))
    return {{.verdict = Verdict::kPassed}, *prebuilt, with_files(program, sources)};
  return CachedCompilation(program, folder, campaign).get();
}

ProgramSource unpack_program(const ProgramSource& program, const fs::path& folder) {
  // No path from the file can lead out of the folder, as ".." at the root is the root.
  const auto moved = [&](const std::string& path) {
    return folder / ("/" / fs::path(path)).lexically_normal().relative_path();
  };
  for (const auto& [path, text] : program.files) {
    fs::create_directories(moved(path).parent_path());
    write_file(moved(path), text);
  }
  ProgramSource unpacked;
  for (const std::string& source : program.sources) unpacked.sources.push_back(moved(source));
  for (const std::string& included : program.include_folders)
    unpacked.include_folders.push_back(moved(included));
  return unpacked;
}

}  // namespace heapstress
