#include "harness/supervise/worker_main.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>

#include "harness/base/errors.hpp"
#include "harness/model/model_json.hpp"
#include "harness/supervise/channel.hpp"
#include "harness/supervise/process.hpp"

namespace heapstress {
namespace {

void send_line(std::string_view tag, const std::string& body) {
  std::string line = std::string(tag) + ' ' + body;
  std::replace(line.begin(), line.end(), '\n', ' ');
  line += '\n';

  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(kChannelDescriptor, rest.data(), rest.size()));
    if (written <= 0) return;
    rest.remove_prefix(written);
  }
}

// Without a supervisor, as under a debugger, the records go to standard output.
bool open_channel() {
  const bool supervised = fcntl(kChannelDescriptor, F_SETFD, FD_CLOEXEC) == 0;
  if (!supervised) dup3(STDOUT_FILENO, kChannelDescriptor, O_CLOEXEC);
  return supervised;
}

}  // namespace

void WorkerReporter::update_counts(const Counts& totals) {
  send_line(channel::kCounts, encode_json_text(totals));
}

void WorkerReporter::note_progress() { send_line(channel::kProgress, ""); }

void WorkerReporter::set_flags(const std::vector<std::string>& flags) {
  send_line(channel::kFlags, encode_json_text(flags));
}

void WorkerReporter::identify(const std::string& part, const std::string& build) {
  send_line(channel::kIdentity, part + ' ' + build);
}

void WorkerReporter::leave_untested(const std::string& reason) { send_line(channel::kUntested, reason); }

void WorkerReporter::add_finding(const Finding& finding) {
  send_line(channel::kFinding, encode_json_text(finding));
  while (waits_at_finding && is_fault(finding)) pause();
}

void WorkerReporter::add_file(const std::string& role, const std::string& name_in_case_folder) {
  send_line(channel::kFile, role + ' ' + name_in_case_folder);
}

void WorkerReporter::skip(const std::string& reason) { send_line(channel::kSkip, reason); }

void WorkerReporter::describe(const AllocatorInfo& info) {
  send_line(channel::kAllocator, encode_json_text(info));
}

void WorkerReporter::describe(const Catalogue& catalogue) {
  send_line(channel::kCatalogue, encode_json_text(catalogue));
}

void worker_main(int argc, char** argv, const WorkerBody& body) {
  if (argc != 3) {
    std::fprintf(stderr, "usage: %s SPEC-AS-JSON CASE-FOLDER\nheapstress runs this for each case.\n",
                 argv[0]);
    _exit(2);
  }
  if (open_channel()) report_crashes();
  // By lines, so that a crash loses no output; in a buffer that the malloc under test does not own.
  static char output_buffer[BUFSIZ];
  std::setvbuf(stdout, output_buffer, _IOLBF, sizeof output_buffer);

  try {
    const auto spec = decode_json_text<CaseSpec>(argv[1]);
    WorkerReporter reporter;
    reporter.waits_at_finding = spec.waits_at_finding;
    if (spec.waits_at_finding) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // the debugger is no ancestor
    body(spec, argv[2], reporter);
  } catch (const UsageError& error) {
    send_line(channel::kUsageError, error.what());
  } catch (const FileError& error) {
    send_line(channel::kFileError, error.what());
  } catch (const std::exception& error) {
    send_line(channel::kInternalError, error.what());
  }
  end_worker();
}

void end_worker() {
  std::fflush(nullptr);
  send_line(channel::kDone, "");
  if (std::getenv(channel::kRunExitHandlers) == nullptr) _exit(0);
  alarm(10);
  std::exit(0);
}

}  // namespace heapstress
