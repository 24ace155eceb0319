#pragma once

#include <filesystem>
#include <functional>

#include "harness/model/case_result.hpp"
#include "harness/model/case_spec.hpp"
#include "harness/model/catalogue.hpp"

namespace heapstress {

// The worker's side of run_case. Each call writes one line of JSON to the supervisor before it returns.
// It allocates only through operator new, and the report of a crash allocates nothing.
class WorkerReporter final : public CaseReporter {
 public:
  void update_counts(const Counts& totals) override;
  void note_progress() override;
  void set_flags(const std::vector<std::string>& flags) override;
  void identify(const std::string& part, const std::string& build) override;
  void leave_untested(const std::string& reason) override;
  void add_finding(const Finding& finding) override;
  void add_file(const std::string& role, const std::string& name_in_case_folder) override;
  void skip(const std::string& reason) override;
  void describe(const AllocatorInfo& info);
  void describe(const Catalogue& catalogue);

  bool waits_at_finding = false;  // the reporting thread then never goes on
};

using WorkerBody =
    std::function<void(const CaseSpec&, const std::filesystem::path& case_folder, WorkerReporter&)>;

// The whole of a worker's main(): reads the case, reports crashes, runs `body`, passes on what it throws,
// writes the completion record and leaves without running exit handlers.
[[noreturn]] void worker_main(int argc, char** argv, const WorkerBody& body);
// Its last two steps, for any thread of a case whose body will never return.
[[noreturn]] void end_worker();

// From now on a fatal signal in this process is reported on the channel, and the process stops where it is,
// so that the supervisor can read the stack. A handler that is installed later, as the JVM's is, goes first.
void report_crashes();

}  // namespace heapstress
