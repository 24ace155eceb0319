#include "harness/base/machine.hpp"

#include <sys/resource.h>
#include "harness/base/errors.hpp"
#include "harness/base/files.hpp"
#include "harness/base/mapped_memory.hpp"
#include "harness/base/units.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress {

TEST_CASE("the tightest limit of a control group or of one above it counts, in either version") {
  const ScratchFolder root;
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    write_file(root.path() / name, text);
  };
  write("proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 4194304 kB\n");
  CHECK(usable_memory_bytes(root.path()) == 8 * kGiB);

  SECTION("version 2") {
    write("proc/self/cgroup", "0::/job/step\n");
    write("sys/fs/cgroup/job/memory.max", "1073741824\n");
    write("sys/fs/cgroup/job/memory.stat", "anon 268435456\nfile 9\n");
    write("sys/fs/cgroup/job/step/memory.max", "max\n");
    write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
    write("sys/fs/cgroup/job/step/cpu.max", "50000 100000\n");
  }
  SECTION("version 1, in a container that sees only its own group") {
    write("proc/self/cgroup", "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n0::/\n");
    write("sys/fs/cgroup/memory/memory.limit_in_bytes", "1073741824\n");
    write("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 268435456\n");
    write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n");
    write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  }
  CHECK(usable_memory_bytes(root.path()) == kGiB);
  CHECK(free_memory_bytes(root.path()) == 768 * kMiB);
  CHECK(usable_cores(root.path()) == 1);
}

TEST_CASE("a mapping that fails is the user's to mend, and names the limit") {
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlimit lowered{std::min<rlim_t>(usual.rlim_cur, 64 * kGiB), usual.rlim_max};
  REQUIRE(setrlimit(RLIMIT_AS, &lowered) == 0);
  CHECK_THROWS_AS(MappedMemory(65 * kGiB), UsageError);
  CHECK_THROWS_WITH(MappedMemory(65 * kGiB), "'ulimit -v' leaves the harness no room for 65.0 GiB more");
  setrlimit(RLIMIT_AS, &usual);
}

}  // namespace heapstress
