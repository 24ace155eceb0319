#include "allocators/hotspot/jvm_output.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <atomic>
#include <mutex>
#include <string_view>
#include <system_error>
#include <utility>

namespace heapstress::hotspot {
namespace {

const hs_host* log_host = nullptr;
struct stat counted_log = {};
std::atomic<uint64_t> young_pauses, mixed_pauses, full_pauses, cleanup_pauses;

std::mutex start_up_mutex;
std::string start_up_messages;
bool is_starting_up = true;

thread_local bool is_silenced = false;
thread_local std::string unfinished_line;  // the JVM prints a line in pieces

bool is_counted_log(FILE* stream) {
  struct stat file = {};
  return fstat(fileno(stream), &file) == 0 && file.st_dev == counted_log.st_dev &&
         file.st_ino == counted_log.st_ino;
}

// As "GC(7) Pause Young (Mixed) (G1 Evacuation Pause) 40M->30M(64M) 2.1ms", printed before the pause ends,
// or ZGC's "GC(7) Minor Collection (Timer) 30M(62%)->8M(16%) 0.021s", printed after its event.
void count_collection(std::string_view line) {
  // Serial logs a young pause even if it gives up at once for lack of room. That is no collection.
  static thread_local bool has_given_up = false;
  const auto has = [&](std::string_view words) { return line.find(words) != std::string_view::npos; };
  if (has(":: Collection attempt not safe ::")) has_given_up = true;
  if (has(") Pause Init Mark (Young)")) ++young_pauses;
  if (!has("->")) return;
  if (has(") Pause Young ") && !std::exchange(has_given_up, false)) {
    ++(has("(Mixed)") ? mixed_pauses : young_pauses);
  }
  if (has(") Minor Collection ")) ++young_pauses;
  if (has(") Pause Full ") || has(") Major Collection ") || has(") Garbage Collection ")) ++full_pauses;
  if (has(") Pause Cleanup ")) ++cleanup_pauses;
  // Asking for the roots tells the harness of a collection that mutators wait for, so that it sees thrashing.
  if (has(") Pause ") || has("(Allocation Stall)") || has("(WhiteBox Initiated")) {
    uint32_t unused_count = 0;
    log_host->roots(&unused_count);
  }
}

void note_start_up_message(std::string_view line) {
  const bool is_plain_log = line.starts_with('[') && line.find("[error") == std::string_view::npos;
  if (line.empty() || is_plain_log || line == "Error occurred during initialization of VM") return;
  const std::lock_guard lock(start_up_mutex);
  if (is_starting_up) start_up_messages.append(start_up_messages.empty() ? "" : "; ").append(line);
}

void deliver_line(FILE* stream, std::string_view line_with_end) {
  if (stream != stdout && stream != stderr) return count_collection(line_with_end);
  note_start_up_message(line_with_end.substr(0, line_with_end.size() - 1));
  if (stream == stdout) {
    log_host->write_log(line_with_end.data(), line_with_end.size());
  } else {
    std::fwrite(line_with_end.data(), 1, line_with_end.size(), stderr);
  }
}

}  // namespace

std::string set_up_output(const hs_host& host) {
  log_host = &host;
  const int file = memfd_create("counted-log", MFD_CLOEXEC);
  if (file < 0 || fstat(file, &counted_log) != 0)
    throw std::system_error(errno, std::system_category(), "memfd");
  return "-Xlog:gc=trace:file=/proc/self/fd/" + std::to_string(file) + ":none:filecount=0";
}

int print_for_jvm(FILE* stream, const char* format, va_list arguments) {
  if (stream != stdout && stream != stderr && !is_counted_log(stream)) {
    return std::vfprintf(stream, format, arguments);
  }
  char* piece = nullptr;
  const int length = vasprintf(&piece, format, arguments);
  if (length < 0) return length;
  if (!is_silenced) unfinished_line.append(piece, length);
  std::free(piece);
  for (size_t end = 0; (end = unfinished_line.find('\n')) != std::string::npos;) {
    deliver_line(stream, std::string_view(unfinished_line).substr(0, end + 1));
    unfinished_line.erase(0, end + 1);
  }
  return length;
}

std::string take_start_up_messages() {
  const std::lock_guard lock(start_up_mutex);
  is_starting_up = false;
  return std::move(start_up_messages);
}

void silently(const std::function<void()>& body) {
  is_silenced = true;
  body();
  is_silenced = false;
}

hs_stats logged_collections() {
  return {
      .young = young_pauses, .mixed = mixed_pauses, .full = full_pauses, .marking_cycles = cleanup_pauses};
}

}  // namespace heapstress::hotspot
