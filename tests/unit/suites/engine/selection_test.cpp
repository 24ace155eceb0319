#include "suites/engine/selection.hpp"

#include "harness/base/files.hpp"
#include "tests/unit/catch.hpp"

namespace heapstress::suites {
namespace {

namespace fs = std::filesystem;

class SuiteOnDisk {
 public:
  SuiteOnDisk() {
    std::string pattern = fs::temp_directory_path() / "suite é XXXXXX";
    root = mkdtemp(pattern.data());
    add("TEST.ROOT", "keys = slow \\ \r\n  gc-old\r\ngroups: TEST.groups [absent]");
    add("a/one.sh", "# @test\n# @key slow");
    add("a/two.sh", "# @test id=x\n\n# @test id=y\n# @key gc-old");
    add("b/TEST.properties", "keys=local\nexclusiveAccess.dirs=.\ntimeout.default.seconds=7");
    add("b/three.sh", "# @test\n# @key local slow");
  }
  ~SuiteOnDisk() { fs::remove_all(root); }

  fs::path add(const std::string& name, const std::string& text) const {
    fs::create_directories((root / name).parent_path());
    write_file(root / name, text);
    return root / name;
  }

  Selection choose(const std::string& target = "") {
    const Platform platform(allocator, flags, [](const std::string& name) {
      return AllocatorInfo{.name = name, .capabilities = {name == "g1" ? "string-dedup" : "moving"}};
    });
    criteria.targets = {root.string() + target};
    warnings.clear();
    return select(criteria, platform, warnings);
  }

  std::string selected(const std::string& target = "") {
    std::vector<std::string> ids;
    for (const Candidate& candidate : choose(target).candidates) {
      if (candidate.exclusion == Exclusion::kNone) ids.push_back(candidate.test.id);
    }
    return join(ids);
  }

  fs::path root;
  Criteria criteria;
  Warnings warnings;
  std::string allocator;
  std::vector<std::string> flags;
};

TEST_CASE_METHOD(SuiteOnDisk, "targets name folders, files and variants") {
  CHECK(selected() == "a/one.sh a/two.sh#x a/two.sh#y b/three.sh");
  CHECK(selected("/b/../a/") == "a/one.sh a/two.sh#x a/two.sh#y");
  CHECK(selected("/a/two.sh#y") == "a/two.sh#y");
  CHECK_THROWS_WITH(selected("/a/two.sh#z"), ContainsSubstring("it has x, y"));
  CHECK_THROWS_WITH(selected("/c"), ContainsSubstring("is no test"));
}

TEST_CASE_METHOD(SuiteOnDisk, "an extension in capitals is read as the same in lower case") {
  add("c/x.TEST", "@test\n@run stress eden-fill");
  add("c/y.SH", "# @test");
  const std::vector<Candidate> all = choose("/c").candidates;
  REQUIRE(all.size() == 2);
  CHECK(all[0].test.actions.at(0).type == ActionType::kStress);
  CHECK(all[1].test.actions.at(0).type == ActionType::kShell);
  CHECK(selected("/c/x.TEST") == "c/x.TEST");
}

TEST_CASE_METHOD(SuiteOnDisk, "TEST.properties applies downwards only") {
  add("a/zero.sh", "# @test\n# @key local");
  const std::vector<Candidate> all = choose().candidates;
  CHECK_THAT(all.at(3).test.error, ContainsSubstring("key 'local'"));
  CHECK_FALSE(all.at(3).test.is_exclusive());
  CHECK(all.at(4).test.error.empty());
  CHECK(all.at(4).test.is_exclusive());
  CHECK(all.at(4).test.settings->timeout_seconds == 7);
}

TEST_CASE_METHOD(SuiteOnDisk, "exclusions win in groups, and bad groups are refused") {
  add("TEST.groups",
      "all = /\nmost = -a/one.sh :all\nrest = :all -:most\nloop = :back\nback = :loop\nlost = c\nid = "
      "a/two.sh#x");
  CHECK(selected(":most") == "a/two.sh#x a/two.sh#y b/three.sh");
  CHECK(selected(":rest") == "a/one.sh");
  CHECK_THROWS_WITH(selected(":loop"),
                    ContainsSubstring("TEST.groups:5: groups form a cycle: loop -> back -> loop"));
  CHECK_THROWS_WITH(selected(":lost"), ContainsSubstring("names 'c'"));
  CHECK_THROWS_WITH(selected(":id"), ContainsSubstring("without #id"));
  CHECK_THROWS_WITH(selected(":mots"), ContainsSubstring("no group 'mots'"));
}

TEST_CASE_METHOD(SuiteOnDisk, "groups that share groups take linear work, up to a depth") {
  std::string groups = "g0 = b\n";
  for (int level = 1; level < 300; ++level) {
    const std::string below = " :g" + std::to_string(level - 1);
    groups.append("g" + std::to_string(level) + " =").append(below).append(below).append("\n");
  }
  add("TEST.groups", groups);
  CHECK(selected(":g150") == "b/three.sh");
  CHECK_THROWS_WITH(selected(":g299"), ContainsSubstring("nested more than 200"));
}

TEST_CASE_METHOD(SuiteOnDisk, "links are followed, but not round a loop") {
  fs::create_directory_symlink("../b", root / "a/link");
  CHECK(selected("/a/link") == "a/link/three.sh");
  fs::create_directory_symlink("../a", root / "b/back");
  CHECK_THROWS_WITH(selected(), ContainsSubstring("symbolic-link loop"));
}

TEST_CASE_METHOD(SuiteOnDisk, "keywords ignore case, and a misspelt one is reported") {
  criteria.keyword_expressions = {"GC-OLD | slow & !local"};
  CHECK(selected() == "a/one.sh a/two.sh#y");
  CHECK(warnings.empty());
  criteria.keyword_expressions = {"slwo"};
  CHECK(selected().empty());
  CHECK_THAT(warnings.at(0), ContainsSubstring("'slwo'"));
}

TEST_CASE_METHOD(SuiteOnDisk, "problem lists match exactly, and stale lines are reported") {
  criteria.exclude_lists = {add("list",
                                "# comment\na/one.sh 1234567 windows-all\na/two.sh 1 generic-all\n"
                                "a/two.sh#y 1, 2 macosx-all, LINUX-all why\nb/three.sh\ngone.sh")};
  CHECK(selected() == "a/one.sh a/two.sh#x");
  CHECK(selected("/a/one.sh") == "a/one.sh");
  REQUIRE(warnings.size() == 2);
  CHECK_THAT(warnings[0], ContainsSubstring("list:3: stale line for a/two.sh: that file's tests need #id"));
  std::swap(criteria.exclude_lists, criteria.match_lists);
  CHECK(selected() == "a/two.sh#y b/three.sh");
  criteria.refuse_stale_lines = true;
  CHECK_THROWS_WITH(selected(), ContainsSubstring("stale"));
}

TEST_CASE_METHOD(SuiteOnDisk, "requirements see the run's flags and the allocator that a test would use") {
  const auto meets = [&](const std::string& requirement, const std::string& own_flags = "") {
    add("c.test", "@test\n@requires " + requirement + "\n@run stress x " + own_flags);
    const Candidate candidate = choose("/c.test").candidates.at(0);
    return candidate.test.error.empty() && candidate.exclusion == Exclusion::kNone;
  };
  CHECK(meets("vm.gc.G1 & vm.gc.Parallel & !vm.gc.Z & vm.gc == null & vm.flagless & allocator.string_dedup"));
  CHECK(meets("!allocator.string_dedup & vm.opt.UseParallelGC == null", "-XX:+UseParallelGC"));
  flags = {"-XX:+UseParallelGC", "-XX:NewSize=2m", "-XX:+A", "-XX:-A"};
  CHECK(meets(R"(!vm.gc.G1 & vm.gc == "Parallel" & vm.opt.NewSize == "2m" & !vm.opt.A & !vm.flagless)"));
  flags.clear();
  allocator = "semispace";
  CHECK_FALSE(meets("vm.gc.G1 | vm.gc.Parallel"));
  CHECK(meets("allocator.moving & os.processors >= 1 & os.maxMemory > 1m"));
}

TEST_CASE_METHOD(SuiteOnDisk, "a status filter tells failures from errors") {
  criteria.status = {{"fail", "notrun"},
                     {{"a/one.sh", Verdict::kCrashed},
                      {"a/two.sh#x", Verdict::kTimedOut},
                      {"a/two.sh#y", Verdict::kPassed}}};
  CHECK(selected() == "a/one.sh b/three.sh");
}

TEST_CASE_METHOD(SuiteOnDisk, "shards share the fingerprint of the whole selection") {
  const std::string whole = choose().fingerprint;
  criteria.shard = {2, 3};
  CHECK(choose().fingerprint == whole);
  criteria.keyword_expressions = {"slow"};
  CHECK(choose().fingerprint != whole);
}

}  // namespace
}  // namespace heapstress::suites
