// Each run of steps becomes one line of main(). Blocks lie in the array p, which is volatile so that the
// compiler can neither remove a call nor assume its result. Only the check that the fault needs is written.
#include "harness/malloc/worker/program_writer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <set>

#include "harness/base/units.hpp"
#include "harness/malloc/worker/program_templates.hpp"

namespace heapstress::malloc_worker {
namespace {

// The number of instructions before a hold differs a little between the host and the program.
constexpr size_t kHoldMargin = 40;

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string literal(size_t size) {
  char text[SIZE_TEXT_BYTES];
  return size_text(size, text);
}

std::string c_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text)
    quoted += (letter == '"' || letter == '\\' ? "\\" : "") + std::string(1, letter);
  return quoted + '"';
}

// The frame of a program: how it reaches the library's entries, and the templates and headers that it needs.
class ProgramFrame {
 public:
  ProgramFrame(const shared_state& state, const HostSpec& host) : state_(state), host_(host) {
    if (state.pool.is_pool)
      look_up("pool_create", "void (*{})(void)", "heapstress_pool_create", "do_nothing");
  }

  std::string call_expression(const call& call, const std::string& block) {
    std::vector<std::string> arguments;
    for (const char parameter : std::string_view(entry_points[call.entry].parameters)) {
      const bool is_typed = parameter == 'a' && is_operator(call.entry);
      const size_t number = parameter == 'c' ? call.count : parameter == 's' ? call.size : call.alignment;
      arguments.push_back(parameter == 'o'   ? "(void**)&" + block
                          : parameter == 'b' ? block
                          : parameter == 'n' ? "std::nothrow"
                          : is_typed         ? fmt::format("std::align_val_t({})", literal(number))
                                             : literal(number));
    }
    return fmt::format("{}({})", function(call.entry), fmt::join(arguments, ", "));
  }

  // A pointer that keeps glibc's function unless the library is loaded.
  std::string look_up(const std::string& name, std::string_view type, std::string_view symbol,
                      std::string_view fallback) {
    if (!names_.insert(name).second) return name;
    pointers_ += fmt::format("static {} = {};\n", fmt::format(fmt::runtime(type), name), fallback);
    lookups_ += fmt::format("  FIND({}, \"{}\");\n", name, symbol);
    return name;
  }

  Program finish(const std::string& own_helpers, const std::string& body, size_t blocks,
                 size_t threads) const {
    std::string text = pointers_ + own_helpers;
    if (!lookups_.empty()) {
      const char* scope =
          host_.library->sanitizer_runtime.empty()
              ? "RTLD_DEFAULT"
              : R"(getenv("LIBRARY") ? dlmopen(LM_ID_BASE, getenv("LIBRARY"), RTLD_NOW | RTLD_DEEPBIND) : RTLD_DEFAULT)";
      text += fmt::format("#define FIND(f, name) f = (__typeof__(f))(dlsym({}, name) ?: (void*)f)\n", scope);
    }
    text += fmt::format("\nint main({}) {{\n{}{}{}}}\n", mentions(body, "argv") ? "int, char** argv" : "void",
                        lookups_, state_.pool.is_pool ? "  pool_create();\n" : "", body);
    for (auto part = std::rbegin(kProgramTemplates); part != std::rend(kProgramTemplates); ++part) {
      if (uses(text, part->use)) text.insert(0, std::string(part->text) + '\n');
    }
    if (mentions(text, "MOST_KIB"))
      text.insert(0, fmt::format("#define MOST_KIB {}\n", host_.resident_limit_bytes / kKiB));
    if (threads > 1) text.insert(0, fmt::format("#define THREADS {}\n", threads));
    if (mentions(text, "p[")) text.insert(0, fmt::format("static void* volatile p[{}];\n", blocks));
    if (asks_too_much) text.insert(0, "#pragma GCC diagnostic ignored \"-Walloc-size-larger-than=\"\n");
    std::set<std::string_view> headers;
    for (const ProgramTemplate& include : kProgramIncludes) {
      if (mentions(text, include.use)) headers.insert(include.text);
    }
    return {
        fmt::format("#define _GNU_SOURCE 1\n#include <{}>\n\n{}", fmt::join(headers, ">\n#include <"), text),
        threads > 1 || mentions(text, "operator ")};
  }

  bool asks_too_much = false;

 private:
  // As a whole word, where it begins with one.
  static bool uses(std::string_view text, std::string_view use) {
    const auto is_in_word = [](char letter) {
      return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
    };
    for (size_t place = text.find(use); place != std::string_view::npos; place = text.find(use, place + 1)) {
      if (place == 0 || !is_in_word(use.front()) || !is_in_word(text[place - 1])) return true;
    }
    return false;
  }

  std::string function(enum entry entry) {
    const entry_point& point = entry_points[entry];
    if ((state_.reached_by_name >> entry & 1) != 0 || state_.symbols[entry][0] == '\0') return point.name;
    std::vector<std::string_view> parameters;
    for (const char parameter : std::string_view(point.parameters)) {
      parameters.emplace_back(parameter == 'o'                         ? "void**"
                              : parameter == 'b'                       ? "void*"
                              : parameter == 'n'                       ? "const std::nothrow_t&"
                              : parameter == 'a' && is_operator(entry) ? "std::align_val_t"
                                                                       : "size_t");
    }
    const char* result = entry == POSIX_MEMALIGN ? "int"
                         : entry == USABLE_SIZE  ? "size_t"
                         : entry < FREE          ? "void*"
                                                 : "void";
    const std::string type = fmt::format("{} (*{{}})({})", result, fmt::join(parameters, ", "));
    const bool glibc_lacks_it = entry == FREE_SIZED || entry == FREE_ALIGNED_SIZED;
    return look_up(
        fmt::format("call_{}", is_operator(entry) ? point.after_prefix : point.name), type,
        state_.symbols[entry],
        glibc_lacks_it ? fmt::format("({})(void*)free", fmt::format(fmt::runtime(type), "")) : point.name);
  }

  const shared_state& state_;
  const HostSpec& host_;
  std::set<std::string> names_;
  std::string pointers_, lookups_;
};

class ScriptWriter {
 public:
  ScriptWriter(const FailingScript& script, const HostSpec& host)
      : script_(script), state_(*script.state), steps_(renumbered(script.steps)), frame_(state_, host) {}

  Program write() {
    const auto loop = std::ranges::find(steps_, LOOP, &step::action);
    std::string body = opening() + lines_of({steps_.begin(), loop}, "  ");
    if (loop != steps_.end()) body += rounds_of({loop + 1, steps_.end()});
    uint32_t blocks = 1;
    uint32_t threads = 0;
    for (const step& step : steps_)
      blocks = std::max(blocks, step.block), threads = std::max(threads, step.thread);
    if (fault() == CONTENTS_LOST)
      body += fmt::format("  for (i = 0; i < {}; i++) check_stamps(i, SIZE_MAX);\n", blocks);
    body += is_watched() ? "  return FINISHED;\n" : "  return 0;\n";
    return frame_.finish("", body, blocks, threads + 1);
  }

 private:
  enum fault fault() const { return script_.symptom.fault; }

  // An alarm in main() would come too late, or an exit code of zero would hide the fault.
  bool is_watched() const {
    const HostEnding ending = script_.symptom.ending;
    return ending == HostEnding::kExitedEarly || ending == HostEnding::kOverMemory ||
           (state_.stage == LOADING && ending == HostEnding::kStalled);
  }

  bool has(const std::function<bool(const step&)>& test) const { return std::ranges::any_of(steps_, test); }
  bool has_guards() const {
    return has([](const step& step) { return step.call.guarded; });
  }

  std::string opening() const {
    std::string text;
    if (has(is_held)) {
      const size_t middle = state_.held_after_instructions;
      const size_t margin = kHoldMargin + middle / 20;
      text += fmt::format("  hold_after_each({}, {}, argv);\n", middle > margin ? middle - margin : 1,
                          middle + margin);
    }
    if (script_.symptom.finding.kind == "hang" && !is_watched()) text += "  alarm(2);\n";
    if (script_.symptom.is_growth()) text += "  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);\n";
    return text;
  }

  std::string rounds_of(std::span<const step> steps) {
    const size_t rounds = script_.settings.rounds;
    const std::string head = fmt::format("  for (int round = 0; round < {}; round++) {{\n", rounds);
    const std::string lines = lines_of(steps, "    ");
    if (state_.grown_bytes == 0) return head + lines + "  }\n";
    return fmt::format(R"(  long halfway_kib = 0;
{0}    if (round == {1}) halfway_kib = {2}_kib();
{3}  }}
  fprintf(stderr, "the second half added %ld {2} KiB\n", {2}_kib() - halfway_kib);
  CHECK({2}_kib() - halfway_kib < {4});
)",
                       head, rounds / 2, state_.grew_in_address_space ? "mapped" : "resident", lines,
                       state_.grown_bytes / kKiB / 3);
  }

  std::string lines_of(std::span<const step> steps, const std::string& indent) {
    std::string text;
    for (const Run& run : fold_into_runs(steps)) {
      const std::string head = fmt::format("for (i = 0; i < {}; i++) ", run.repeats);
      const bool is_block = run.lines() > run.length;
      if (is_block) text += indent + head + "{\n";
      for (size_t index = run.first; index < run.first + run.length; ++index) {
        const step& step = steps[index];
        const long stride =
            run.repeats == 1 ? 0 : static_cast<long>(steps[index + run.length].block) - step.block;
        std::string line = statements(step, block_number(step.block, stride));
        if (run.repeats > 1 && !is_block) line = fmt::format("{}{{ {} }}", head, line);
        if (step.action == CALL && step.thread != 0)
          line = fmt::format("on({}, [] {{ {} }});", step.thread, line);
        text += fmt::format("{}{}{}\n", indent, is_block ? "  " : "", line);
      }
      if (is_block) text += indent + "}\n";
    }
    return text;
  }

  static std::string block_number(long block, long stride) {
    if (stride == 0) return std::to_string(block - 1);
    const std::string term = std::abs(stride) == 1 ? "i" : fmt::format("{} * i", std::abs(stride));
    return block == 1 && stride > 0 ? term : fmt::format("{} {} {}", block - 1, stride > 0 ? '+' : '-', term);
  }

  std::string statements(const step& step, const std::string& number) {
    const size_t amount = step.call.size;
    switch (step.action) {
      case CALL:
        frame_.asks_too_much |=
            std::max(requested_bytes(&step.call), amount) > PTRDIFF_MAX || step.call.count > PTRDIFF_MAX;
        return step.call.entry < FREE ? request(step, number) : release(step, number);
      case START_THREAD:
        return fmt::format("start({});", step.thread);
      case DESTRUCTOR_ROUND:
        return fmt::format("next_destructor_round({});", step.thread);
      case JOIN_THREAD:
        return fmt::format("end({});", step.thread);
      case HELD_EXIT:
        return fmt::format(
            "on({0}, [] {{ threads[{0}].job = nullptr; single_step(); }});  // it begins to exit",
            step.thread);
      case RESUME:
        return has([](const struct step& other) { return other.action == HELD_EXIT; })
                   ? fmt::format("sem_post(&resumed); pthread_join(threads[{}].id, nullptr);", step.thread)
                   : "sem_post(&resumed); sem_wait(&done);";
      case CREATE_KEY:
        return has([](const struct step& other) { return other.thread != 0; })
                   ? "pthread_key_create(&key, [](void* thread) { serve(thread); });"
                   : "pthread_key_create(&key, NULL);";
      case FORK:
        return "go_on_in_child();";
      case SLEEP:
        return fmt::format("usleep({});", amount * 3 / 2);  // shrinking has left no margin
      case CAP:
        return fmt::format("limit_address_space(mapped_kib() * 1024 + {});", amount);
      case LIFT_CAP:
        return "limit_address_space(RLIM_INFINITY);";
      case PAD:
        return fmt::format("mmap(NULL, {}, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);", amount);
      case RESET:
        return frame_.look_up("pool_reset", "void (*{})(void)", "heapstress_pool_reset", "do_nothing") +
               "(); memset((void*)p, 0, sizeof p);";
      default:
        return fmt::format("CHECK(system({}) == 0);", c_string(state_.command));
    }
  }

  // Whether p must say which blocks are live.
  bool tracks_blocks() const { return fault() == OVERLAP || fault() == CONTENTS_LOST || has_guards(); }

  static std::string held(const step& step, const std::string& call) {
    return is_held(step) ? fmt::format("single_step(); {} await_resume();", call) : call;
  }

  std::string release(const step& step, const std::string& number) {
    const call& call = step.call;
    std::string block = call.has_block ? fmt::format("p[{}]", number) : "null";
    if (call.entry == USABLE_SIZE) {
      return fmt::format(fmt::runtime(call.has_block ? "{};" : "CHECK({} == 0);"),
                         frame_.call_expression(call, block));
    }
    std::string text;
    if (call.has_block && fault() == CONTENTS_LOST)
      text += fmt::format("check_stamps({}, SIZE_MAX); ", number);
    if (call.guarded) text += fmt::format("guard({}); ", number);
    if (call.has_block && tracks_blocks()) block = fmt::format("drop({})", number);
    const std::string made = frame_.call_expression(call, block) + ";";
    // A pool need not take null.
    text += state_.pool.is_pool && !is_held(step) ? fmt::format("if (p[{}]) {{ {} }}", number, made)
                                                  : held(step, made);
    if (fault() == ERRNO_CHANGED && !is_operator(call.entry))
      text = "ERRNO = EDOM; " + text + " CHECK(ERRNO == EDOM);";
    return text + (call.guarded ? " unguard();" : "");
  }

  bool is_blamed(const call& call) const { return script_.symptom.call && call == *script_.symptom.call; }

  std::string request(const step& step, const std::string& number) {
    const call& call = step.call;
    const std::string slot = fmt::format("p[{}]", number);
    if (fault() == FAILURE_REPORT && is_blamed(call)) return posix_memalign_checks(call);
    // The result goes straight into its place, unless the old block may stay or other threads look meanwhile.
    const bool may_keep_old = call.has_block && requested_bytes(&call) != 0;
    const std::string result = may_keep_old || is_held(step) ? "q" : slot;
    const std::string old = !call.has_block ? "null" : is_held(step) ? fmt::format("drop({})", number) : slot;
    std::string text =
        call.entry == POSIX_MEMALIGN
            ? fmt::format("if ({}) {{ {} = NULL; }}", frame_.call_expression(call, result), result)
            : fmt::format("{} = {};", result, frame_.call_expression(call, old));
    if (is_operator(call.entry)) text = with_new_checks(call, result, text);
    text = held(step, text);
    if (call.guarded) text = fmt::format("guard({}); {} unguard();", number, text);
    if (is_blamed(call) && fault() == ERRNO_UNSET) text = "ERRNO = 0; " + text;
    if (is_blamed(call) || (script_.symptom.is_growth() && state_.grown_bytes == 0))
      text += check_of(call, result);
    const std::string use = use_of_block(step, number);
    if (result == slot) return text + use;
    return text + (use.empty() ? fmt::format(" if (q) {{ {} = q; }}", slot)
                               : fmt::format(" if (q) {{ {} = q;{} }}", slot, use));
  }

  std::string check_of(const call& call, const std::string& result) {
    const auto check = [&](std::string_view condition, const std::string& argument = "") {
      return fmt::format(" CHECK({});", fmt::format(fmt::runtime(condition), result, argument));
    };
    switch (fault()) {
      case MISALIGNED:
        return check("(uintptr_t){0} % {1} == 0", literal(promised_alignment(&call)));
      case SIZE_WRAP:
        return check("{0} == NULL");
      case ERRNO_UNSET:
        return check("{0} != NULL || ERRNO == ENOMEM");
      case NULL_REALLOC_DIFFERS:
        return fmt::format(" q = {};", frame_.call_expression({.entry = MALLOC}, "")) + check("!{0} == !q");
      case WRONG_USABLE_SIZE:
        return check("!{0} || {1} < (size_t)1 << 56",
                     fmt::format("{} - {}", usable_size(result), bytes_of(call)));
      case FALSE_EXHAUSTION:
      case LEAK:
      case REMOTE_LEAK:
      case THREAD_LEAK:
        return check("{0} != NULL");
      default:
        return "";
    }
  }

  std::string usable_size(const std::string& block) {
    return frame_.call_expression({.entry = USABLE_SIZE}, block);
  }

  static size_t bytes_of(const call& call) {
    const size_t unit = call.entry == PVALLOC ? promised_alignment(&call) : 1;
    return (requested_bytes(&call) + unit - 1) & -unit;
  }

  // What the host does with a new block, as far as that bears on the fault.
  std::string use_of_block(const step& step, const std::string& number) {
    const size_t bytes = bytes_of(step.call);
    const bool is_of_one_call = fault() != FAULT_COUNT && fault() != NOT_ZEROED &&
                                !script_.symptom.is_corruption() && !script_.symptom.is_growth();
    if (is_of_one_call || requested_bytes(&step.call) >> 40 != 0) return "";
    const bool uses_usable_size = (script_.settings.left_out >> USABLE_SIZE & 1) == 0;
    const std::string extent = uses_usable_size ? usable_size(fmt::format("p[{}]", number)) : literal(bytes);
    const auto apply = [&](const char* helper, const std::string& size) {
      return fmt::format(" {}({}, {});", helper, number, size);
    };
    if (fault() == CONTENTS_LOST)
      return (step.call.has_block ? apply("check_stamps", literal(bytes)) : "") + apply("stamp", extent);
    std::string text;
    if (fault() == OVERLAP) text += apply("claim", extent);
    if (fault() != OVERLAP && has_guards()) text += fmt::format(" size[{}] = {};", number, extent);
    if (fault() == NOT_ZEROED && step.call.entry == CALLOC) text += apply("check_zero", literal(bytes));
    return text + apply(step.dense || fault() == NOT_ZEROED || bytes == 0 ? "fill" : "touch", extent);
  }

  std::string posix_memalign_checks(const call& call) {
    const bool is_valid = call.alignment >= sizeof(void*) && std::has_single_bit(call.alignment);
    return fmt::format(
        "{{ q = (void*)&q; const int error = {}; CHECK({}); CHECK(error == 0 || q == NULL || q == &q); }}",
        frame_.call_expression(call, "q"),
        !is_valid        ? "error == EINVAL"
        : call.size == 0 ? "error == 0 ? q != &q : error == ENOMEM"
                         : "error == 0 ? q != &q && q != NULL : error == ENOMEM");
  }

  std::string with_new_checks(const call& call, const std::string& result, std::string text) const {
    const bool may_fail = call.size > kMiB || call.handler != NO_HANDLER || fault() == WRONG_NEW_FAILURE;
    if (throws(call.entry) && may_fail) {
      text = fmt::format("try {{ {0} CHECK({1} != NULL); }} catch (const std::bad_alloc&) {{ {1} = NULL; }}",
                         text, result);
    }
    const auto with_handler = [&](const std::string& body, const std::string& otherwise) {
      return fmt::format(
          "handler_calls = 0; std::set_new_handler([] {{ ++handler_calls; {} }}); {} CHECK({} != NULL{});",
          body, text, result, otherwise);
    };
    switch (call.handler) {
      case HANDLER_GIVES_UP:
        return with_handler(
            fmt::format("if (handler_calls == {}) std::set_new_handler(nullptr);", int{HANDLER_CALLS}),
            fmt::format(" || handler_calls == {}", int{HANDLER_CALLS}));
      case HANDLER_THROWS:
        return with_handler("throw std::bad_alloc();", " || handler_calls > 0");
      case HANDLER_MAKES_ROOM:
        return with_handler("limit_address_space(RLIM_INFINITY); std::set_new_handler(nullptr);", "");
      default:
        return text;
    }
  }

  const FailingScript& script_;
  const shared_state& state_;
  const Steps steps_;
  ProgramFrame frame_;
};

}  // namespace

Program program_of_script(const FailingScript& script, const HostSpec& host) {
  return ScriptWriter(script, host).write();
}

Program program_of_race(size_t size, bool forks, const shared_state& state, const HostSpec& host) {
  ProgramFrame frame(state, host);
  size = std::clamp<size_t>(size, sizeof(void*), 16 * kMiB);
  const std::string helpers = fmt::format(
      "#define SIZE {}\n#define TAKE() {}\n#define GIVE(block) {}\n{}\n", size,
      frame.call_expression({.size = size, .entry = MALLOC}, ""),
      frame.call_expression({.size = size, .entry = state.pool.is_pool ? FREE_SIZED : FREE}, "block"),
      kRacingThreads);
  return frame.finish(helpers, fmt::format("  race({:d});\n", forks), 64, 1);
}

}  // namespace heapstress::malloc_worker
