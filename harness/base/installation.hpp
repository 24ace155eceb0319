#pragma once

#include <filesystem>
#include <string_view>

// Where the parts of heapstress are, found from the running program. A build folder has the same layout.
namespace heapstress::installation {

std::string_view version();
std::filesystem::path prefix();
std::filesystem::path worker_folder();
std::filesystem::path plugin_folder();
std::filesystem::path data_folder();

}  // namespace heapstress::installation
