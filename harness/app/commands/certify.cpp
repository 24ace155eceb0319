#include <fmt/core.h>

#include "harness/app/case_options.hpp"
#include "harness/base/files.hpp"
#include "suites/certify/certification.hpp"

namespace heapstress {
namespace {

constexpr uint64_t kMostCertifyJobs = 64;

ProfileDepth parse_profile(const std::string& name) {
  if (name == "quick") return ProfileDepth::kQuick;
  if (name == "full") return ProfileDepth::kFull;
  throw UsageError(fmt::format("--profile: '{}' is neither quick nor full", name));
}

CertificationRequest parse_certify_arguments(const Arguments& arguments, std::string& out) {
  CertificationRequest request{.seed = fresh_seed()};
  Arguments allocators;
  CaseSpec limits;
  OptionParser parser;
  parser.add_list("allocator,a", "NAME", allocators, "");
  parser.add_value(
      "profile", "NAME", [&](const std::string& name) { request.depth = parse_profile(name); },
      "quick (the default) takes seconds, full about half an hour");
  add_seed_option(parser, request.seed);
  parser.add_list("allow", "KIND", request.allowed_kinds,
                  "waive findings of this kind, once for each; the certificate shows it");
  add_symbol_prefix_option(parser, request.symbol_prefix);
  parser.add_count("jobs,j", request.jobs, "cases at a time; by default 2", 1, kMostCertifyJobs);
  add_limit_options(parser, limits);
  add_out_option(parser, out);
  const ParsedArguments parsed = parser.parse(arguments);

  allocators.insert(allocators.end(), parsed.operands.begin(), parsed.operands.end());
  if (allocators.size() != 1 || allocators[0].empty()) {
    throw UsageError("name one allocator: a name from 'heapstress list', or the path of a library");
  }
  request.allocator = choose_allocator(allocators[0], parsed.allocator_flags);
  request.timeout_seconds = limits.timeout_seconds;
  request.max_resident_bytes = limits.max_resident_bytes;
  return request;
}

int run_certify_command(const Arguments& arguments) {
  std::string out;
  const CertificationRequest request = parse_certify_arguments(arguments, out);
  ResultFolder results(out);
  results.console().print(fmt::format("Seed {}\n", request.seed));
  const Certificate certificate =
      certify(request, results, [&](const CaseResult& result) { results.add(result); });
  write_file(results.path() / "certificate.json", certificate_json(certificate));
  results.console().print(certificate_table(certificate));
  const int code = results.finish({.hang_is_failure = true});
  // As when a crash at load is waived: no case failed, but nothing was tested either.
  return code == kExitPassed && verdict_of(certificate) != Verdict::kPassed ? kExitNothingRan : code;
}

const CommandRegistration kCertifyCommand({"certify", "ALLOCATOR [-XFLAG...]",
                                           "Test a collector or a malloc library against every requirement",
                                           R"(
    heapstress certify /usr/lib/x86_64-linux-gnu/libmimalloc.so.2
    heapstress certify ./libmine.so --symbol-prefix my_ --allow fork-deadlock
    heapstress certify ./my-collector.so --profile full --seed 7)",
                                           run_certify_command});

}  // namespace
}  // namespace heapstress
