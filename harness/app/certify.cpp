#include <fmt/format.h>

#include "harness/app/command.hpp"
#include "harness/base/files.hpp"
#include "harness/campaign/allocator.hpp"
#include "suites/certify/certification.hpp"

namespace heapstress {
namespace {

int run_certify_command(const Options& options) {
  Arguments named = options.allocators;
  named.insert(named.end(), options.operands.begin(), options.operands.end());
  if (named.size() != 1 || named[0].empty()) {
    throw UsageError("name one allocator: a name from 'heapstress list', or the path of a library");
  }
  const CertificationRequest request{
      .common = with_allocator(options.common, sole_allocator(named)),
      .depth = options.profile == "full" ? ProfileDepth::kFull : ProfileDepth::kQuick,
      .waivers = options.waivers,
      .only_requirements = options.only_requirements,
      .fail_fast = options.fail_fast};
  Campaign campaign(options, standard_reports());
  campaign.print(fmt::format("Seed {}\n", options.common.seed));
  const Certificate certificate =
      certify(request, campaign, [&](const CaseResult& result, Shown shown) { campaign.add(result, shown); });
  // As when a crash at load is waived: no case failed, and every view of the run must still say "not
  // certified".
  if (verdict_of(certificate) == Verdict::kNotRun) {
    campaign.add({.id = "certificate",
                  .allocator = certificate.allocator,
                  .seed = certificate.seed,
                  .reason = why_not_certified(certificate)},
                 Shown::kNot);
  }
  write_file(campaign.folder().path() / "certificate.json", certificate_json(certificate));
  campaign.print(certificate_table(certificate));
  return campaign.finish();
}

const CommandRegistration kCertifyCommand({"certify", kInCertify, "ALLOCATOR [-XFLAG...]",
                                           "Test a collector or a malloc library against every requirement",
                                           R"(
    heapstress certify /usr/lib/x86_64-linux-gnu/libmimalloc.so.2
    heapstress certify ./libmine.so --symbol-prefix my_ --allow fork-deadlock
    heapstress certify ./my-collector.so --only weak --fail-fast --seed 7)",
                                           run_certify_command});

}  // namespace
}  // namespace heapstress
