#include "harness/app/option_parser.hpp"

#include <fmt/core.h>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "harness/base/suggestion.hpp"
#include "harness/base/units.hpp"

namespace heapstress {
namespace {

namespace po = boost::program_options;

constexpr unsigned kHelpColumns = 100;
constexpr const char* kAllocatorFlagKey = "allocator flag";

std::string long_name(const std::string& names) { return names.substr(0, names.find(',')); }
std::string long_spelling(const std::string& names) { return "--" + long_name(names); }

// Takes text as it is: the handlers convert it.
class NamedValue final : public po::untyped_value {
 public:
  explicit NamedValue(std::string name) : po::untyped_value(name.empty()), name_(std::move(name)) {}
  std::string name() const override { return name_; }

 private:
  std::string name_;
};

std::vector<po::option> take_allocator_flag(Arguments& rest) {
  if (!rest.front().starts_with("-X")) return {};
  const po::option flag(kAllocatorFlagKey, {rest.front()});
  rest.erase(rest.begin());
  return {flag};
}

std::vector<po::option> split_arguments(const Arguments& arguments, const po::options_description& described,
                                        const Arguments& spellings) {
  try {
    // An abbreviation that works today would break when an option is added.
    const int style = po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
    return po::command_line_parser(arguments)
        .options(described)
        .style(style)
        .extra_style_parser(take_allocator_flag)
        .run()
        .options;
  } catch (const po::unknown_option& error) {
    const std::string typed = error.get_option_name().substr(0, error.get_option_name().find('='));
    throw UsageError(fmt::format("unknown option '{}'{}", typed, suggestion(typed, spellings)));
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
}

}  // namespace

void OptionParser::add_switch(const std::string& names, bool& target, const std::string& help) {
  add_value(
      names, "", [&target](const std::string&) { target = true; }, help);
}

void OptionParser::add_text(const std::string& names, const std::string& value_name, std::string& target,
                            const std::string& help) {
  const auto store = [&target, names](const std::string& value) {
    if (value.empty()) throw UsageError(long_spelling(names) + ": the value is empty");
    target = value;
  };
  add_value(names, value_name, store, help);
}

void OptionParser::add_list(const std::string& names, const std::string& value_name, Arguments& target,
                            const std::string& help) {
  add_value(
      names, value_name, [&target](const std::string& value) { target.push_back(value); }, help);
}

void OptionParser::add_count(const std::string& names, uint64_t& target, const std::string& help,
                             uint64_t lowest, uint64_t highest) {
  const auto store = [=, &target](const std::string& value) {
    target = parse_count_in(value, long_spelling(names), lowest, highest);
  };
  add_value(names, "N", store, help);
}

void OptionParser::add_duration(const std::string& names, double& target_seconds, const std::string& help) {
  const auto store = [&target_seconds, names](const std::string& value) {
    target_seconds = parse_duration_seconds(value, long_spelling(names));
    if (target_seconds == 0) throw UsageError(long_spelling(names) + ": must be more than zero");
  };
  add_value(names, "TIME", store, help);
}

void OptionParser::add_size(const std::string& names, uint64_t& target_bytes, const std::string& help) {
  const auto store = [&target_bytes, names](const std::string& value) {
    target_bytes = parse_size_bytes(value, long_spelling(names));
  };
  add_value(names, "SIZE", store, help);
}

void OptionParser::add_value(const std::string& names, const std::string& value_name, Handler handler,
                             const std::string& help) {
  options_.push_back({names, value_name, std::move(handler), help});
}

bool OptionParser::has(const std::string& name) const { return find(name) != nullptr; }

const OptionParser::Option* OptionParser::find(const std::string& name) const {
  for (const Option& option : options_) {
    if (long_name(option.names) == name) return &option;
  }
  return nullptr;
}

ParsedArguments OptionParser::parse(const Arguments& arguments) const {
  po::options_description all;
  po::options_description shown("Options", kHelpColumns);
  Arguments spellings = {"--help"};
  for (const Option& option : options_) {
    all.add_options()(option.names.c_str(), new NamedValue(option.value_name), option.help.c_str());
    if (!option.help.empty()) shown.add(all.options().back());
    spellings.push_back(long_spelling(option.names));
  }
  all.add_options()("help,h", "print this help");
  shown.add(all.options().back());
  all.add_options()(kAllocatorFlagKey, new NamedValue("FLAG"), "");

  ParsedArguments parsed;
  for (const po::option& given : split_arguments(arguments, all, spellings)) {
    const std::string value = given.value.empty() ? "" : given.value.front();
    if (given.string_key == "help") throw HelpRequest((std::ostringstream() << shown).str());
    if (const Option* option = find(given.string_key)) {
      option->handler(value);
    } else {
      (given.string_key.empty() ? parsed.operands : parsed.allocator_flags).push_back(value);
    }
  }
  return parsed;
}

uint64_t parse_count_in(const std::string& text, const std::string& what, uint64_t lowest, uint64_t highest) {
  const uint64_t count = parse_count(text, what);
  if (count < lowest) throw UsageError(fmt::format("{}: must be at least {}, not {}", what, lowest, count));
  if (count > highest) throw UsageError(fmt::format("{}: must be at most {}, not {}", what, highest, count));
  return count;
}

}  // namespace heapstress
