#include "harness/run/case_observer.hpp"

#include <unistd.h>

#include <thread>

#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {
namespace {

struct LogFolder {
  LogFolder() { std::filesystem::create_directory(path); }
  ~LogFolder() { std::filesystem::remove_all(path); }

  const std::filesystem::path path =
      std::filesystem::temp_directory_path() / ("case-log-" + std::to_string(getpid()));
};

}  // namespace

TEST_CASE("readers get every line of a log that rotates while it is written") {
  const LogFolder folder;
  CaseLog log(folder.path, {.file_bytes = 1000, .readable_files = SIZE_MAX});
  std::string written, passed;
  std::atomic<bool> is_done = false;
  std::thread writer([&] {
    for (int line = 0; line < 20'000; ++line) {
      const std::string text = std::to_string(line) + "\n";
      log.write(text);
      written += text;
    }
    is_done = true;
  });
  const auto pass_on = [&] { log.pass_on([&](std::string_view text) { passed += text; }); };
  while (!is_done) pass_on();
  writer.join();
  pass_on();

  CHECK((passed == written));
  CHECK((log.whole_text() == written));
  CHECK(written.ends_with(read_file(folder.path / CaseLog::kEarlierName) + read_file(log.path())));
  CHECK(std::filesystem::file_size(log.path()) <= 1000);
}

TEST_CASE("a log that has lost its start is not passed off as whole") {
  const LogFolder folder;
  CaseLog log(folder.path, {.file_bytes = 3, .readable_files = 1});
  const auto add = [&](std::string_view text) {
    log.write(text);
    log.pass_on([](std::string_view) {});
  };
  add("first\n");
  CHECK(log.whole_text() == "first\n");
  add("second\n");
  CHECK_THROWS_AS(log.whole_text(), FileError);
}

}  // namespace heapstress
