#include "harness/run/proof.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "harness/model/finding.hpp"
#include "harness/plugin/heap.hpp"

namespace heapstress {

uint64_t Proof::count(const std::string& name) const { return count_in(counts_, name); }

bool Proof::has(const std::string& capability) const { return heap_.has(capability); }

bool Proof::is_collector(const std::string& family) const {
  return heap_.info().collector != nullptr && family == heap_.info().collector;
}

void Proof::require(const std::string& count_name, uint64_t at_least) {
  require_that(count(count_name) >= at_least,
               fmt::format("{} is {}, not at least {}", count_name, count(count_name), at_least));
}

void Proof::require_cause(const std::vector<std::string>& causes) {
  const bool names_causes = has("events") && (is_collector("G1") || is_collector("Parallel"));
  if (!names_causes || count("forced_collections") > 0) return require("collections");
  require_that(std::any_of(causes.begin(), causes.end(),
                           [&](const std::string& cause) { return count("cause." + cause) > 0; }),
               fmt::format("no collection had the cause '{}'", fmt::join(causes, "' or '")));
}

void Proof::confirm(const std::vector<std::string>& situations, const std::string& what) {
  bool is_any_counted = false, is_any_reached = false;
  for (const std::string& situation : situations) {
    is_any_counted = is_any_counted || is_counted("situation." + situation);
    is_any_reached = is_any_reached || count("situation." + situation) > 0;
  }
  const std::string names = fmt::format("'{}'", fmt::join(situations, "' or '"));
  if (is_any_counted) return require_that(is_any_reached, "the collector never counted " + names);
  leave_unconfirmed(what, "the collector has no count of " + names);
}

void Proof::leave_unconfirmed(const std::string& what, const std::string& why) {
  unconfirmed_.push_back(fmt::format("Nothing shows that {}: {}.", what, why));
}

std::string Proof::describe_missing() const {
  return fmt::format("The stress did not happen: {}.", fmt::join(missing_, "; "));
}

std::vector<Finding> Proof::notes() const {
  if (!missing_.empty()) return {make_finding("no-stress", describe_missing())};
  std::vector<Finding> notes;
  notes.reserve(unconfirmed_.size());
  for (const std::string& message : unconfirmed_) notes.push_back(make_finding("unconfirmed", message));
  return notes;
}

void Proof::hope_for(const std::string& count_name, uint64_t at_least) {
  hopes_are_met_ = hopes_are_met_ && count(count_name) >= at_least;
}

void Proof::require_that(bool holds, const std::string& what_is_missing) {
  if (!holds) missing_.push_back(what_is_missing);
}

}  // namespace heapstress
