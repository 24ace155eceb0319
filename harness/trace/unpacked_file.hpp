#pragma once

#include <array>
#include <filesystem>
#include <istream>
#include <string_view>

struct gzFile_s;

namespace heapstress {

// Reads a file or a pipe once, from its start, unpacking it if it is gzipped. Opening and reading throw a
// FileError that names the file and the cause.
class UnpackedFile : private std::streambuf, public std::istream {
 public:
  explicit UnpackedFile(std::filesystem::path path);
  ~UnpackedFile() override;

  // The next few kilobytes, which stay unread.
  std::string_view preview();

 private:
  std::streambuf::int_type underflow() override;
  [[noreturn]] void refuse(std::string_view cause) const;

  const std::filesystem::path path_;
  gzFile_s* const file_;
  std::array<char, 1 << 16> buffer_;
};

}  // namespace heapstress
