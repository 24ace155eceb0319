#include "reports/console/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "harness/base/clock.hpp"
#include "reports/console/case_text.hpp"

namespace heapstress {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";
constexpr double kRedrawSeconds = 0.1;

bool output_is_terminal() {
  const char* type = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (type == nullptr || std::string_view(type) != "dumb");
}

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void write_now(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace

Console::Console() : on_terminal_(output_is_terminal()), start_ns_(now_ns()), last_line_ns_(start_ns_) {}

Console::~Console() { on_text(""); }

void Console::on_status(std::string_view activity, const Counts& so_far) {
  const std::lock_guard lock(mutex_);
  // The longer a piped run lasts, the more rarely it speaks.
  const double pause_seconds =
      on_terminal_ ? kRedrawSeconds : std::clamp(seconds_since(start_ns_) / 4, 1.0, 300.0);
  if (mid_line_ || seconds_since(last_line_ns_) < pause_seconds) return;
  last_line_ns_ = now_ns();
  status_shown_ = on_terminal_;
  const std::string line = fmt::format("{} {}", activity, headline_counts(so_far));
  write_now(on_terminal_ ? fmt::format("{}{}", kEraseLine, line.substr(0, terminal_columns() - 1))
                         : fmt::format("{}\n", line));
}

void Console::on_text(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(status_shown_, false)) write_now(kEraseLine);
  if (text.empty()) return;
  write_now(text);
  mid_line_ = !text.ends_with('\n');
  last_line_ns_ = now_ns();
}

void Console::on_case(const CaseResult& result, const std::filesystem::path& result_folder) {
  const bool in_colour = on_terminal_ && std::getenv("NO_COLOR") == nullptr;
  on_text((mid_line_ ? "\n" : "") + case_text(result, result_folder, in_colour));
}

}  // namespace heapstress
