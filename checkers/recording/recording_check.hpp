#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "harness/model/case_result.hpp"
#include "harness/model/event.hpp"

namespace heapstress {

// Runs the event checkers on a .jfr file, and shows every event to `on_event`. A recording without
// collections is skipped. Throws a FileError if the file cannot be read to its end.
CaseResult check_recording(const std::filesystem::path& jfr_file,
                           const std::function<void(const Event&)>& on_event);

// One line of JSON, without its line end.
std::string event_json(const Event& event);

}  // namespace heapstress
