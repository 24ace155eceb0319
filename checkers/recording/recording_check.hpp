#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "harness/model/case_result.hpp"
#include "harness/model/event.hpp"

namespace heapstress {

// Checks a .jfr file or a GC log, gzipped or not, and shows every event to `on_event`. A file without
// collections is skipped. The events that a report draws go into the new recording `chart_file`, if that is
// not empty. Throws a FileError if the file cannot be read to its end.
CaseResult check_recording(const std::filesystem::path& file,
                           const std::function<void(const Event&)>& on_event,
                           const std::filesystem::path& chart_file = {});

// One line of JSON, without its line end.
std::string event_json(const Event& event);

}  // namespace heapstress
