#include "harness/trace/unpacked_file.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <cstring>

#include "harness/base/errors.hpp"

namespace heapstress {

UnpackedFile::UnpackedFile(std::filesystem::path path)
    : std::istream(this), path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe")) {
  if (file_ == nullptr) refuse(std::strerror(errno));
  exceptions(badbit);  // lets the FileError through
}

UnpackedFile::~UnpackedFile() { gzclose(file_); }

std::string_view UnpackedFile::preview() {
  sgetc();
  return {gptr(), egptr()};
}

std::streambuf::int_type UnpackedFile::underflow() {
  const int bytes = gzread(file_, buffer_.data(), buffer_.size());
  int error = Z_OK;
  gzerror(file_, &error);
  if (error == Z_ERRNO) refuse(std::strerror(errno));
  if (error != Z_OK) refuse(error == Z_BUF_ERROR ? "the gzip file is truncated" : "the gzip file is damaged");
  setg(buffer_.data(), buffer_.data(), buffer_.data() + bytes);
  return bytes == 0 ? EOF : static_cast<unsigned char>(buffer_[0]);
}

void UnpackedFile::refuse(std::string_view cause) const {
  throw FileError(fmt::format("cannot read {}: {}", path_.string(), cause));
}

}  // namespace heapstress
