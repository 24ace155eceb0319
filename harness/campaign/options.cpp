#include "harness/campaign/options.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string.hpp>
#include <boost/program_options.hpp>
#include <charconv>
#include <filesystem>
#include <functional>
#include <sstream>

#include "harness/base/files.hpp"
#include "harness/base/text.hpp"
#include "harness/base/units.hpp"

namespace heapstress {
namespace {

namespace po = boost::program_options;

constexpr uint32_t kInActions = kInStressAction | kInProgramAction;
constexpr uint32_t kWithWorkloads = kInStress | kInRun | kInNightly | kInStressAction;
constexpr uint32_t kWithAllocator =
    kInStress | kInRun | kInCertify | kInNightly | kInReplay | kInBench | kInList;
constexpr uint32_t kWithCases = (kWithAllocator & ~kInList) | kInSelftest;
constexpr uint32_t kWithOwnCases = kWithCases & ~kInSelftest;
constexpr uint32_t kWithFlags = kWithOwnCases | kInStressAction;
constexpr uint64_t kMaxJobs = 1024;
constexpr const char* kFlagKey = "allocator flag";
constexpr const char* kSymbolPrefix = "symbol-prefix";

// Ties an option to its place in an Options.
struct Binding {
  const char* value_name;  // empty for a switch
  std::function<void(const std::string& value, const std::string& spelling)> store;
  std::function<Arguments()> show;  // one value for each use; none at the default
};

struct Option {
  std::string names;  // "threads,t"
  uint32_t scopes;
  Binding binding;
  const char* help;  // empty hides it

  std::string name() const { return names.substr(0, names.find(',')); }
};

// `read` turns text into a value. One that is `usual` is not shown.
template <typename Value, typename Read>
Binding scalar(const char* value_name, Value& target, const Value& usual, Read read, const char* unit = "") {
  return {value_name,
          [&target, read](const std::string& value, const std::string& spelling) {
            target = read(value, spelling);
          },
          [&target, usual, unit] {
            return target == usual ? Arguments{} : Arguments{fmt::format("{}{}", target, unit)};
          }};
}

Binding toggle(bool& target) {
  return {"", [&target](const std::string&, const std::string&) { target = true; },
          [&target] { return Arguments(target ? 1 : 0); }};
}

template <typename Count>
Binding count(Count& target, uint64_t lowest = 1, uint64_t highest = UINT64_MAX) {
  return scalar("N", target, Count{0}, [=](const std::string& value, const std::string& spelling) {
    return static_cast<Count>(parse_count_in(value, spelling, lowest, highest));
  });
}

Binding duration(double& seconds, bool may_be_zero = false) {
  const auto read = [=](const std::string& value, const std::string& spelling) {
    const double given = parse_duration_seconds(value, spelling);
    if (given == 0 && !may_be_zero) throw UsageError(spelling + ": must be more than zero");
    return given;
  };
  return scalar("TIME", seconds, 0.0, read, "s");
}

Binding factor(double& target) {
  return scalar("F", target, 1.0, [](const std::string& value, const std::string& spelling) {
    double given = 0;
    const auto [stop, error] = std::from_chars(value.data(), value.data() + value.size(), given);
    if (error == std::errc{} && *stop == '\0' && given > 0 && given <= 1e6) return given;
    throw UsageError(fmt::format("{}: '{}' is not a factor above 0, such as 4 or 0.5", spelling, value));
  });
}

// With `choices`, the first is the default.
Binding text(const char* value_name, std::string& target, const Arguments& choices = {}) {
  const auto read = [=](const std::string& value, const std::string& spelling) {
    if (value.empty()) throw UsageError(spelling + ": the value is empty");
    if (choices.empty() || std::ranges::count(choices, value) != 0) return value;
    throw UsageError(fmt::format("{}: '{}' is neither {}", spelling, value, join(choices, " nor ")));
  };
  return scalar(value_name, target, choices.empty() ? std::string() : choices.front(), read);
}

// Each use adds what `read` makes of it.
Binding list(const char* value_name, Arguments& target, Arguments (*read)(const std::string&) = nullptr) {
  const auto store = [&target, read](const std::string& value, const std::string&) {
    std::ranges::copy(read != nullptr ? read(value) : Arguments{value}, std::back_inserter(target));
  };
  return {value_name, store, [&target] { return target; }};
}

Arguments split_at_commas(const std::string& value) {
  if (value.find('/') != std::string::npos) return {value};
  return names_from(split(value, ','), trim);
}

Binding seed(Options& options) {
  const auto store = [&options](const std::string& value, const std::string& spelling) {
    options.common.seed = parse_count(value, spelling);
    options.has_seed = true;
  };
  return {"N", store, [&options] { return Arguments{std::to_string(options.common.seed)}; }};
}

Binding shard(Shard& target) {
  return {"K/N", [&target](const std::string& value, const std::string& spelling) {
            const auto parts = split(value, '/');
            if (parts.size() != 2)
              throw UsageError(fmt::format("{}: '{}' is not K/N, as in 1/4", spelling, value));
            target.count = parse_count_in(parts[1], "N of --shard K/N", 1, kMaxShards);
            target.index = parse_count_in(parts[0], "K of --shard K/N", 1, target.count);
          }};
}

Binding jobs(uint64_t& target) {
  return scalar("N", target, uint64_t{0}, [](const std::string& value, const std::string& spelling) {
    return value == "auto" ? 0 : parse_count_in(value, spelling, 1, kMaxJobs);
  });
}

Binding workload_option(std::map<std::string, std::string>& target) {
  const auto store = [&target](const std::string& pair, const std::string& spelling) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos)
      throw UsageError(fmt::format("{}: '{}' is not NAME=VALUE", spelling, pair));
    target[pair.substr(0, equals)] = pair.substr(equals + 1);
  };
  return {"NAME=VALUE", store, [&target] {
            return names_from(target, [](const auto& pair) { return pair.first + "=" + pair.second; });
          }};
}

// A value that came from the user's environment may be a secret, and stays there.
Binding variable(Options& options) {
  const auto store = [&options](const std::string& entry, const std::string& spelling) {
    const std::string name = entry.substr(0, entry.find('='));
    if (name.empty()) throw UsageError(fmt::format("{}: '{}' is not NAME or NAME=VALUE", spelling, entry));
    const char* inherited = std::getenv(name.c_str());
    const std::string value = entry.substr(std::min(name.size() + 1, entry.size()));
    if (entry != name && !looks_secret(name)) options.variable_values[name].push_back(value);
    if (entry == name || looks_secret(name) || (inherited != nullptr && value == inherited)) {
      if (entry != name) setenv(name.c_str(), value.c_str(), 1);  // no thread runs yet
      // In a night, a value is part of its cases' ids.
      if (looks_secret(name) || options.command != "nightly") {
        for (std::string& argument : options.arguments) boost::replace_all(argument, entry, name);
      }
      options.common.environment.erase(name);
      options.passed_variables.push_back(name);
    } else {
      options.common.environment[name] = value;
    }
  };
  return {"NAME[=VALUE]", store, [&options] {
            Arguments entries = workload_option(options.common.environment).show();
            std::ranges::copy_if(
                options.passed_variables, std::back_inserter(entries),
                [&](const std::string& name) { return !options.common.environment.contains(name); });
            return entries;
          }};
}

Binding extensions(Arguments& target) {
  const auto store = [&target](const std::string& file, const std::string&) {
    const std::string path = std::filesystem::absolute(file).lexically_normal();
    if (std::ranges::count(target, path) == 0) target.push_back(path);
  };
  return {"FILE", store, [&target] { return target; }};
}

// What shapes a case, and so belongs in its rerun line.
std::vector<Option> case_options(Options& to) {
  CaseSpec& spec = to.common;
  Modes& modes = spec.modes;
  return {
      {"allocator,a", kWithAllocator | kInStressAction, list("NAME", to.allocators, split_at_commas),
       "g1 (the default), parallel, semispace, boehm, hotspot, glibc, 'all' of those, or the path of a "
       "plugin or a malloc library; repeat it to test several. Arguments that start with -X go to it."},
      {"script", kInStress | kInStressAction, text("FILE", to.script),
       "play a list of operations, in place of a stressor"},
      {"load", kWithAllocator & ~kInBench, extensions(spec.extensions),
       "a library of further stressors and checkers; may be repeated"},
      {"seed", kWithWorkloads | kInCertify | kInSelftest, seed(to),
       "the seed of every random choice; by default a fresh one"},
      {"threads,t", kWithWorkloads | kInProgramAction | kInBench, count(spec.threads, 1, kMaxThreads),
       "threads of each workload"},
      {"time", kWithWorkloads | kInProgramAction, duration(spec.seconds),
       "how long each stressor runs, as 10s or 5m; by default about 3s"},
      {"iterations", kWithWorkloads | kInProgramAction, count(spec.iterations),
       "rounds on each thread; with --time, the first reached ends it"},
      {"option", kInStress | kInStressAction, workload_option(spec.options),
       "a stressor's own option, from 'heapstress list'; --NAME VALUE is the same"},
      {"swarm", kWithWorkloads, toggle(modes.swarm), "let the seed pick further modes"},
      {"deterministic", kWithWorkloads, toggle(modes.deterministic),
       "run one mutator at a time, in an order that the seed fixes"},
      {"calls-only", kWithWorkloads | kInBench, toggle(modes.calls_only),
       "ignore the plugin's inline fast paths"},
      {"check-every-collection", kWithWorkloads, toggle(modes.check_every_collection),
       "check the heap after every collection"},
      {"until-proved", kWithWorkloads, toggle(modes.until_proved),
       "go on past --iterations while the stress has not happened"},
      {"collect-every", kWithWorkloads, count(modes.collect_every),
       "force a collection every N allocations on a thread"},
      {"delay-one-in", kWithWorkloads, count(modes.delay_one_in), "delay one operation in N at random"},
      {"fail-copy-every", kWithWorkloads, count(modes.fail_copy_every),
       "make every Nth copy of the collector fail"},
      {"mark-stack-entries", kWithWorkloads, count(modes.mark_stack_entries),
       "make the mark stack overflow at N entries"},
      {"timeout", kWithFlags, duration(spec.timeout_seconds),
       "when a case counts as hung; by default after 60 s without progress"},
      {"max-resident", kWithFlags, scalar("SIZE", spec.max_resident_bytes, uint64_t{0}, parse_size_bytes),
       "the most resident memory that a case may use; by default all share 3/4 of what there is"},
      {"env", kWithOwnCases, variable(to), "a variable for the allocator or the tests; may be repeated"},
      {"timeout-factor", kInRun, factor(to.timeout_factor), "multiplies every time limit (-timeoutFactor:)"},
      {"threads-factor", kInRun | kInActions, factor(to.threads_factor),
       "multiplies threads (-stressThreadsFactor)"},
      {"iterations-factor", kInRun | kInActions, factor(to.iterations_factor),
       "multiplies rounds (-stressIterationsFactor)"},
      {"ignore", kInRun, text("RULE", to.ignore_rule, {"error", "quiet", "run"}),
       "what @ignore means: error (the default), quiet or run (-ignore:)"},
  };
}

// What decides which cases run, how they are watched, and where their results go.
std::vector<Option> campaign_options(Options& to) {
  const auto words = [](const std::string& value) { return split_words(value); };
  const Binding symbol_prefix = {"TEXT", [&to](const std::string& value, const std::string&) {
                                   to.common.options[kSymbolPrefix] = value;
                                 }};
  return {
      {kSymbolPrefix, kInStress | kInStressAction | kInCertify | kInNightly, symbol_prefix,
       "what a malloc library's names begin with; by default nothing, mi_, je_, tc_ or scalable_"},
      {"out", kWithCases | kInCheck | kInReport, text("DIR", to.out),
       "the result folder; by default a new one under heapstress-out/"},
      {"jobs,j", kWithCases & ~kInBench, jobs(to.jobs), "most cases at once, memory allowing"},
      {"fail-fast", kInStress | kInRun | kInCertify | kInNightly, toggle(to.fail_fast),
       "start nothing more after a failure"},
      {"wrapper", kWithOwnCases, text("COMMAND", to.wrapper),
       "run each worker under this, as 'rr record' or 'valgrind'"},
      {"debugger", kWithOwnCases & ~kInNightly, text("COMMAND", to.debugger),
       "at a collector's finding, run 'COMMAND -p PID', as with gdb"},
      {"core", kWithOwnCases, toggle(to.keeps_core),
       "keep a core file of the worker at a collector's finding"},
      {"list,l", kInRun | kInSelftest, toggle(to.list_only), "print what is selected, and run nothing"},
      {"shard", kInRun | kInNightly, shard(to.shard),
       "run part K, counted from 1, of a stable split into N parts"},
      {"allow-flaky", kInRun | kInReport | kInReplay, toggle(to.allow_flaky),
       "a flaky case does not fail the run"},
      {"budget", kInNightly | kInReplay, duration(to.budget_seconds),
       "how long a night lasts, as 8h, or shrinking, by default 55s"},
      {"history", kInNightly | kInReport, text("FILE", to.history),
       "the SQLite file that remembers nights; made if missing"},

      {"keywords,k", kInRun, list("EXPR", to.keyword_expressions),
       "only tests whose keywords match, as 'g1 & !stress' (-k:)"},
      {"exclude", kInRun, list("FILE", to.exclude_lists),
       "leave out the tests of a problem list (-exclude:)"},
      {"match", kInRun, list("FILE", to.match_lists), "only the tests of a problem list (-match:)"},
      {"verify-exclude", kInRun, toggle(to.verify_exclude), "make a stale line of such a list an error"},
      {"status", kInRun, list("LIST", to.statuses, split_at_commas),
       "only tests whose last result was pass, fail, error or notRun (-status:)"},
      {"dir", kInRun, text("DIR", to.base_folder), "where relative targets start (-dir:)"},
      {"repeat", kInRun, count(to.repeat), "run each test N times"},
      {"retries", kInRun, count(to.retries, 0), "run a failed test up to N more times; a pass is flaky"},
      {"retain", kInRun, toggle(to.retain), "keep the working folders of tests that pass"},
      {"vm-options", kInRun, list("FLAGS", to.common.flags, words),
       "the same as giving the flags themselves (-vmoption:)"},

      {"profile", kInCertify, text("NAME", to.profile, {"quick", "full"}),
       "quick (the default) takes seconds, full about half an hour"},
      {"allow", kInCertify, list("WAIVER", to.waivers),
       "waive a KIND of finding, a REQUIREMENT, or KIND:REQUIREMENT; the certificate shows it"},
      {"only", kInCertify, list("REQUIREMENT", to.only_requirements, split_at_commas),
       "test only this, which certifies nothing; may be repeated"},

      {"rounds", kInNightly, count(to.rounds), "end early, once every case has had N fresh seeds"},
      {"shrink-time", kInNightly, duration(to.shrink_seconds, true),
       "the most time for shrinking each bug's first hit; by default 1m, and 0 for none"},
      {"flags", kInNightly, list("FLAGS", to.flag_sets),
       "one set of -X flags for the collectors, in quotes; may be repeated. A bare -X flag joins every set."},
      {"matrix", kInNightly, text("FILE", to.matrix_file),
       "targets, allocators, flags and variables as JSON; options replace its lists"},
      {"resume", kInNightly, toggle(to.resume),
       "carry on with this matrix's last night, if it did not finish"},
      {"verbose,v", kInNightly, toggle(to.verbose), "print every run, and not only each case's first"},
      {"slurm", kInNightly, count(to.slurm_tasks, 1, kMaxShards),
       "run the night as a Slurm job array of N tasks, and merge them"},
      {"slurm-option", kInNightly, list("OPTION", to.slurm_options),
       "for sbatch, as --slurm-option=--partition=gc; may be repeated"},
      {"slurm-task", kInNightly, count(to.slurm_task, 1, kMaxShards), ""},
      {"slurm-submitter", kInNightly, text("DIR", to.slurm_submitter), ""},

      {"shrink", kInReplay, toggle(to.shrink), "reduce the failure to a few steps, and write them as a test"},
      {"attempts", kInReplay, count(to.attempts, 1, 1'000'000),
       "how often to run it; by default once if the replay is exact, else 5"},
      {"verify", kInBench, toggle(to.verify),
       "add the heap oracle, with a checkpoint after every collection"},
      {"steps", kInBench, count(to.steps, 1, UINT32_MAX),
       "steps of the timed pass, in place of the workload's own number"},
      {"scale", kInBench, count(to.scale, 1, 100), "multiplies the steps, the live set and the heap"},
      {"print", kInCheck, list("TYPE", to.printed_events),
       "print the events of this type, such as G1MMU, or of all, as lines of JSON"},
  };
}

std::vector<Option> options_in(uint32_t scopes, Options& to) {
  std::vector<Option> table = case_options(to);
  std::ranges::move(campaign_options(to), std::back_inserter(table));
  std::erase_if(table, [&](const Option& option) { return (option.scopes & scopes) == 0; });
  return table;
}

// Takes text as it is: the bindings convert it.
class NamedValue final : public po::untyped_value {
 public:
  explicit NamedValue(std::string name) : po::untyped_value(name.empty()), name_(std::move(name)) {}
  std::string name() const override { return name_; }

 private:
  std::string name_;
};

po::options_description describe(const std::vector<Option>& table) {
  po::options_description described("Options", 100);
  for (const Option& option : table) {
    described.add_options()(option.names.c_str(), new NamedValue(option.binding.value_name), option.help);
  }
  described.add_options()("help,h", "print this help");
  return described;
}

// Takes a -X flag, or a stressor's own --NAME VALUE, off the front.
std::vector<po::option> take_undeclared(Arguments& rest, const po::options_description& described) {
  const std::string word = rest.front();
  const std::string name = word.starts_with("--") ? word.substr(2, word.find('=') - 2) : "";
  po::option taken(kFlagKey, {word});
  if (!word.starts_with("-X")) {
    const bool has_value = word.size() > name.size() + 2;
    if (name.empty() || described.find_nothrow("option", false) == nullptr ||
        described.find_nothrow(name, false) != nullptr || (!has_value && rest.size() == 1)) {
      return {};
    }
    taken = {"option", {has_value ? word.substr(2) : name + "=" + rest[1]}};
    if (!has_value) rest.erase(rest.begin());
  }
  rest.erase(rest.begin());
  return {taken};
}

std::vector<po::option> split_arguments(Scope scope, const Arguments& arguments,
                                        const std::vector<Option>& table) try {
  po::options_description described = describe(table);
  described.add_options()(kFlagKey, new NamedValue("FLAG"), "");
  // An abbreviation that works today would break when an option is added.
  return po::command_line_parser(arguments)
      .options(described)
      .style(po::command_line_style::unix_style & ~po::command_line_style::allow_guessing)
      .extra_style_parser([&](Arguments& rest) { return take_undeclared(rest, described); })
      .run()
      .options;
} catch (const po::unknown_option& error) {
  const std::string typed = error.get_option_name().substr(0, error.get_option_name().find('='));
  throw UsageError(fmt::format("unknown option '{}'{}", typed, suggestion(typed, option_spellings(scope))));
} catch (const po::error& error) {
  throw UsageError(error.what());
}

void spell(const Option& option, Arguments& words) {
  const size_t comma = option.names.find(',');
  for (const std::string& value : option.binding.show()) {
    words.push_back(comma == std::string::npos ? "--" + option.names : "-" + option.names.substr(comma + 1));
    if (*option.binding.value_name != '\0') words.push_back(value);
  }
}

std::string program_word() {
  const auto program = installation::prefix() / "bin/heapstress";
  const auto in_path = find_program("heapstress", environment_variable("PATH"));
  std::error_code absent;
  return std::filesystem::equivalent(in_path, program, absent) ? "heapstress" : shell_words({program});
}

}  // namespace

bool looks_secret(const std::string& variable) {
  constexpr const char* kWords[] = {"TOKEN", "SECRET", "PASSW", "CREDENTIAL", "_KEY", "AUTH"};
  return std::ranges::any_of(kWords, [&](const char* word) { return boost::icontains(variable, word); });
}

Options parse_options(Scope scope, const Arguments& arguments, Options options) {
  const std::vector<Option> table = options_in(scope, options);
  Arguments flags;
  for (const po::option& given : split_arguments(scope, arguments, table)) {
    const std::string value = given.value.empty() ? "" : given.value.front();
    if (given.string_key == "help") throw HelpRequest();
    if (const auto option = std::ranges::find(table, given.string_key, &Option::name);
        option != table.end()) {
      option->binding.store(value, "--" + given.string_key);
    } else {
      (given.string_key.empty() ? options.operands : flags).push_back(value);
    }
  }
  if (!flags.empty() && (scope & kWithFlags) == 0) {
    throw UsageError(fmt::format("{}: {} takes no -X flags", flags.front(), options.command));
  }
  options.common.flags.insert(options.common.flags.end(), flags.begin(), flags.end());
  if (options.common.timeout_seconds > 0 && options.common.timeout_seconds <= options.common.seconds) {
    throw UsageError(fmt::format("--timeout {:g}s would end every case before its --time of {:g}s is up",
                                 options.common.timeout_seconds, options.common.seconds));
  }
  return options;
}

std::string options_help(Scope scope) {
  Options unused;
  std::vector<Option> table = options_in(scope, unused);
  std::erase_if(table, [](const Option& option) { return *option.help == '\0'; });
  return (std::ostringstream() << describe(table)).str();
}

Arguments option_spellings(Scope scope) {
  Options unused;
  Arguments spellings;
  for (const Option& option : options_in(scope, unused)) {
    for (const std::string_view name : split(option.names, ',')) {
      spellings.push_back(fmt::format("{}{}", name.size() == 1 ? "-" : "--", name));
    }
  }
  return spellings;
}

Arguments spell_options(const Arguments& names, Options options) {
  const std::vector<Option> table = case_options(options);
  Arguments words;
  for (const std::string& name : names) spell(*std::ranges::find(table, name, &Option::name), words);
  return words;
}

std::string rerun_command(Scope scope, Arguments start, Options options) {
  options.allocators = Arguments(options.common.allocator.empty() ? 0 : 1, options.common.allocator);
  for (const Option& option : case_options(options)) {
    if ((option.scopes & scope) != 0) spell(option, start);
    if (option.name() != "allocator") continue;
    for (const std::string& flag : options.common.flags)
      start.push_back(flag.starts_with("-X") ? flag : "--vm-options=" + flag);
  }
  return heapstress_command(start);
}

std::string heapstress_command(const Arguments& arguments) {
  static const std::string kProgram = program_word();
  return kProgram + " " + shell_words(arguments);
}

}  // namespace heapstress
