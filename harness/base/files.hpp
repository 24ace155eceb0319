#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace heapstress {

// Both throw a FileError that names the file and the cause.
std::string read_file(const std::filesystem::path& path);
// Replaces the file in one step, so that a kill or a full disk leaves the old contents.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace heapstress
