#pragma once

#include <fmt/format.h>
#include <heapstress/host.h>

#include <mutex>
#include <string>
#include <utility>

namespace heapstress::kit {

// The case's gc.log. Text is gathered in an Entry and written in one piece, so lines never interleave.
class LogOutput {
 public:
  explicit LogOutput(const hs_host& host) : host_(host), origin_ns_(host.now_ns()) {}

  class Entry {
   public:
    explicit Entry(LogOutput& output) : output_(output), lock_(output.mutex_) {}
    ~Entry() {
      if (!text().empty()) output_.host_.write_log(text().data(), text().size());
      text().clear();
    }
    std::string& text() { return output_.pending_; }

   private:
    LogOutput& output_;
    std::lock_guard<std::mutex> lock_;
  };

  uint64_t now_ns() const { return host_.now_ns(); }
  uint64_t uptime_ns(uint64_t time_ns) const { return time_ns > origin_ns_ ? time_ns - origin_ns_ : 0; }

 private:
  const hs_host& host_;
  uint64_t origin_ns_;
  std::mutex mutex_;
  std::string pending_;
};

template <class... Args>
void append(std::string& text, fmt::format_string<Args...> format, Args&&... args) {
  text += fmt::format(format, std::forward<Args>(args)...);
}

inline double in_millis(uint64_t nanos) { return static_cast<double>(nanos) / 1e6; }
inline double in_seconds(uint64_t nanos) { return static_cast<double>(nanos) / 1e9; }
inline uint64_t in_kibibytes(uint64_t bytes) { return bytes >> 10; }
inline uint64_t in_mebibytes(uint64_t bytes) { return bytes >> 20; }

}  // namespace heapstress::kit
