#pragma once

#include <string>
#include <vector>

#include "harness/app/option_parser.hpp"
#include "harness/model/case_spec.hpp"
#include "harness/model/run_result.hpp"

namespace heapstress {

uint64_t fresh_seed();

void add_seed_option(OptionParser& parser, uint64_t& seed);     // --seed; set `seed` to its default first
void add_threads_option(OptionParser& parser, CaseSpec& spec);  // -t, --threads
void add_limit_options(OptionParser& parser, CaseSpec& spec);   // --timeout, --max-resident
void add_symbol_prefix_option(OptionParser& parser, std::string& prefix);  // --symbol-prefix
void add_mode_options(OptionParser& parser, Modes& modes);                 // one for each field
void add_shard_option(OptionParser& parser, Shard& shard);                 // --shard K/N

// The arguments of `heapstress stress`, or of an `@run stress` line, as one case for each stressor. What they
// leave unsaid comes from `defaults`, whose flags go first; give it an empty allocator to let the flags
// choose. `parser` may already hold options of the caller's own.
std::vector<CaseSpec> parse_stress_arguments(const Arguments& arguments, const CaseSpec& defaults,
                                             OptionParser parser = {});

// The inverse, for a case of kind kStressor. heapstress_command() makes a rerun command of it.
Arguments stress_arguments(const CaseSpec& spec);  // begins with "stress"

}  // namespace heapstress
