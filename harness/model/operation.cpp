#include "harness/model/operation.hpp"

#include <fmt/args.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <span>
#include <utility>

#include "harness/base/errors.hpp"
#include "harness/base/text.hpp"
#include "harness/model/case_spec.hpp"

namespace heapstress {
namespace {

struct OperationSyntax {
  std::string_view name, argument_kinds, sentence;
};

// In the order of OpCode.
constexpr OperationSyntax kOperationSyntax[] = {
    {"allocate", "rnn", "{0} = new object with {1} slots and {2} payload words"},
    {"try-allocate", "rnn", "{0} = new object with {1} slots and {2} payload words, if it fits"},
    {"allocate-contended", "rn", "{0} = new object with {1} slots that any thread may exchange"},
    {"allocate-shared", "rn", "{0} = new object with {1} slots, which the threads share out"},
    {"allocate-bare", "rn", "{0} = new object with {1} slots and no payload"},
    {"allocate-of-kind", "rnna", "{0} = new {3} object with {1} slots and {2} payload words"},
    {"make-immediate", "rr", "{0} = an immediate that looks like {1}"},
    {"make-outside", "rn", "{0} = object {1} of those outside the heap"},
    {"allocate-string", "rn", "{0} = new string with contents {1}"},
    {"churn", "nn", "allocate and drop {0} objects of {1} payload words"},
    {"try-clone", "rr", "{0} = clone of {1}, if it fits"},
    {"clone", "rr", "{0} = clone of {1}"},
    {"move", "rr", "{0} = {1}"},
    {"drop", "r", "{0} = null"},
    {"load", "rrn", "{0} = {1}[{2}]"},
    {"store", "rnr", "{0}[{1}] = {2}"},
    {"exchange", "rnr", "exchange {0}[{1}] with {2}"},
    {"compare-exchange", "rnrr", "if {0}[{1}] is {2}, exchange it with {3}"},
    {"copy-slots", "rnrnn", "copy {4} slots from {0}[{1}] to {2}[{3}]"},
    {"read", "rn", "read payload word {1} of {0}"},
    {"write", "rnnn", "write payload word {1} of {0}"},
    {"hash", "r", "take the identity hash of {0}"},
    {"set-root", "knr", "{0} root {1} = {2}"},
    {"get-root", "rkn", "{0} = {1} root {2}"},
    {"publish", "r", "publish {0} to the other threads"},
    {"acquire", "rn", "{0} = what thread {1} published"},
    {"set-weak", "nr", "weak reference {0} = {1}"},
    {"get-weak", "rn", "{0} = weak reference {1}"},
    {"set-ephemeron", "nrr", "ephemeron {0} = key {1}, value {2}"},
    {"get-ephemeron", "rn", "{0} = value of ephemeron {1}"},
    {"pin", "nr", "pin {0} = {1}"},
    {"get-pinned", "rn", "{0} = pin {1}"},
    {"add-finalizer", "r", "give {0} a finalizer"},
    {"run-finalizers", "r", "run the queued finalizers, and revive one object in {0}"},
    {"run-some-finalizers", "rn", "run at most {1} queued finalizers, and revive one object in {0}"},
    {"drop-finalized", "", "take one object from the finalizer queue, and drop it"},
    {"define-class", "rn", "charge {1} bytes of metadata to the loader {0}"},
    {"allocate-blob", "nnn", "blob {0} = {2} bytes of code of type {1}"},
    {"free-blob", "n", "free blob {0}"},
    {"set-blob-root", "nnr", "root {1} of blob {0} = {2}"},
    {"get-blob-root", "rnn", "{0} = root {2} of blob {1}"},
    {"attach", "", "block, and go on as a newly attached thread"},
    {"detach", "", "end that new thread, and go on as the one that blocked"},
    {"collect", "c", "collect: {0}"},
    {"run-to", "n", "run the concurrent cycle to its phase {0}, and hold it"},
    {"finish-cycle", "", "finish the concurrent cycle"},
    {"fail-copies", "n", "make one copy in {0} fail"},
    {"limit-mark-stack", "n", "limit the mark stack to {0} entries"},
    {"step", "", "let the collector take a concurrent step"},
    {"check", "", "check the heap"},
    {"settle", "", "collect fully, and check that the garbage is gone"},
    {"check-cleared", "c", "collect ({0}), and check that weak references to garbage are cleared"},
    {"collected", "c", "(that caused a {0} collection)"},
};
static_assert(std::size(kOperationSyntax) == static_cast<size_t>(OpCode::kCollected) + 1);

// In the order of the ABI's HS_KIND_, HS_COLLECT_ and HS_ROOT_ constants.
constexpr std::string_view kAllocationKindNames[] = {"pointerless", "conservative"};
constexpr std::string_view kCollectionKindNames[] = {"full", "young", "cycle"};
constexpr std::string_view kRootKindNames[] = {
    "thread",   "string-table", "universe",          "jni-handles",  "monitors",
    "profiler", "management",   "system-dictionary", "loader-graph", "jvmti"};

const OperationSyntax& syntax_of(OpCode code) { return kOperationSyntax[static_cast<size_t>(code)]; }

std::span<const std::string_view> names_for(char kind) {
  if (kind == 'a') return kAllocationKindNames;
  if (kind == 'c') return kCollectionKindNames;
  if (kind == 'k') return kRootKindNames;
  return {};
}

std::string format_argument(char kind, uint32_t value) {
  if (kind == 'r') return value == kNullRegister ? "null" : fmt::format("r{}", value);
  return kind == 'n' ? std::to_string(value) : std::string(names_for(kind)[value]);
}

uint32_t parse_prefixed(std::string_view word, std::string_view prefix, uint64_t limit) {
  uint32_t value = 0;
  if (word.starts_with(prefix)) {
    const auto [end, error] = std::from_chars(word.data() + prefix.size(), word.data() + word.size(), value);
    if (error == std::errc{} && end == word.data() + word.size() && value < limit) return value;
  }
  throw FileError(fmt::format("'{0}' is not one of {1}0 to {1}{2}", word, prefix, limit - 1));
}

uint32_t parse_argument(char kind, std::string_view word) {
  if (kind == 'r') return word == "null" ? kNullRegister : parse_prefixed(word, "r", kNullRegister);
  if (kind == 'n') return parse_prefixed(word, "", uint64_t{1} << 32);
  const auto names = names_for(kind);
  const auto name = std::find(names.begin(), names.end(), word);
  if (name == names.end())
    throw FileError(fmt::format("'{}' is not one of {}", word, fmt::join(names, ", ")));
  return name - names.begin();
}

// By hand, because the shrinker has scripts of 100,000 lines read many times a second.
void split_in_lower_case(std::string_view line, std::vector<std::string>& words) {
  words.clear();
  bool is_in_word = false;
  for (const unsigned char letter : line) {
    const bool was_in_word = std::exchange(is_in_word, letter != ' ' && letter != '\t');
    if (is_in_word && !was_in_word) words.emplace_back();
    if (is_in_word) words.back() += static_cast<char>(std::tolower(letter));
  }
}

Operation parse_operation(const std::vector<std::string>& words) {
  const auto thread = static_cast<uint16_t>(parse_prefixed(words[0], "t", kMaxThreads));
  const std::string_view name = words.size() > 1 ? std::string_view(words[1]) : "";
  const auto* syntax = std::ranges::find(kOperationSyntax, name, &OperationSyntax::name);
  if (syntax == std::end(kOperationSyntax)) {
    const Arguments names = names_from(kOperationSyntax, &OperationSyntax::name);
    throw FileError(fmt::format("'{}' is not an operation{}", name, suggestion(std::string(name), names)));
  }
  if (words.size() != syntax->argument_kinds.size() + 2) {
    throw FileError(fmt::format("{} takes {} arguments", name, syntax->argument_kinds.size()));
  }
  Operation operation{static_cast<OpCode>(syntax - std::begin(kOperationSyntax)), {}, thread};
  for (size_t index = 0; index + 2 < words.size(); ++index) {
    operation.arguments[index] = parse_argument(syntax->argument_kinds[index], words[index + 2]);
  }
  return operation;
}

}  // namespace

uint32_t thread_count(const Script& script) {
  uint32_t threads = 1;
  for (const Operation& operation : script) threads = std::max<uint32_t>(threads, operation.thread + 1);
  return threads;
}

std::string_view argument_kinds(OpCode code) { return syntax_of(code).argument_kinds; }

std::string_view root_kind_name(uint32_t kind) { return kRootKindNames[kind]; }

std::string format_script(const Script& script) {
  std::string text;
  for (const Operation& operation : script) {
    const OperationSyntax& syntax = syntax_of(operation.code);
    text += fmt::format("t{} {}", operation.thread, syntax.name);
    for (size_t index = 0; index < syntax.argument_kinds.size(); ++index) {
      text += ' ';
      text += format_argument(syntax.argument_kinds[index], operation.arguments[index]);
    }
    text += '\n';
  }
  return text;
}

Script parse_script(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  Script script;
  std::vector<std::string> words;
  for (size_t line_number = 1; !text.empty(); ++line_number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    split_in_lower_case(line.substr(0, line.find('#')), words);
    try {
      if (!words.empty()) script.push_back(parse_operation(words));
    } catch (const FileError& error) {
      throw FileError(fmt::format("line {} of the operations: {}", line_number, error.what()));
    }
  }
  return script;
}

std::string describe(const Operation& operation) {
  const OperationSyntax& syntax = syntax_of(operation.code);
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (size_t index = 0; index < syntax.argument_kinds.size(); ++index) {
    arguments.push_back(format_argument(syntax.argument_kinds[index], operation.arguments[index]));
  }
  return fmt::vformat(syntax.sentence, arguments);
}

}  // namespace heapstress
