#include "harness/plugin/plugin_library.hpp"
#include "harness/supervise/worker_main.hpp"
#include "harness/worker/heap_case.hpp"

int main(int argc, char** argv) {
  using namespace heapstress;
  worker_main(argc, argv, [](const CaseSpec& spec, const auto& case_folder, WorkerReporter& reporter) {
    if (spec.kind == CaseKind::kDescribe) {
      reporter.describe(describe_plugin(spec.allocator));
    } else {
      run_heap_case(spec, case_folder, reporter);
    }
  });
}
