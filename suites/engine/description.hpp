#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "suites/engine/expression.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {

// What TEST.ROOT, and each TEST.properties on the way down, say about one folder.
struct FolderSettings {
  std::filesystem::path root;
  bool checks_keys = false;  // only a suite with a TEST.ROOT can declare any
  bool checks_bug_ids = true;
  std::set<std::string> keys;               // as keyword_form() gives them
  std::set<std::string> requirement_names;  // beyond the built-in ones
  std::vector<std::filesystem::path> exclusive_folders;
  std::vector<std::filesystem::path> framework_folders;  // TestNG's and JUnit's, whose classes need no @test
  uint64_t timeout_seconds = 120;
  uint64_t max_output_bytes = 100'000;
};

enum class ActionType { kMain, kDriver, kStress, kShell, kBuild, kCompile, kClean, kIgnore, kJavaOnly };

struct Action {
  ActionType type = ActionType::kMain;
  std::string text;  // as written after @run
  int line = 0;
  bool expects_failure = false;
  std::optional<uint64_t> timeout_seconds;  // zero means none
  std::vector<std::string> flags;           // of main and driver: the options before the name
  std::vector<std::string> words;           // the program, script or stressor, then its arguments
  std::set<std::string> keywords;           // that the action implies
};

struct Requirement {
  Expression expression;
  int line = 0;
};

struct TestDescription {
  std::string id;       // the path from the root, with "#variant" in a file of several descriptions
  std::string variant;  // from "id=", or else "id" and its position
  std::filesystem::path file;
  int line = 0;
  std::shared_ptr<const FolderSettings> settings;

  std::string summary;
  std::set<std::string> keywords;  // of @key as typed, and those that bugs and actions imply
  std::vector<Requirement> requirements;
  std::vector<std::string> libraries;
  std::vector<Action> actions;

  std::string error;  // "file:line: cause" of the first fault; such a test runs no action

  // Its file is one of Java source or assembly, or the page of an applet.
  bool is_java() const;
  bool is_exclusive() const;
  // The argument of `heapstress run` that names this test alone.
  std::string target() const;
  // Keeps only the first fault.
  void set_error(int at_line, std::string_view cause);
};

// Keywords are compared without regard to case, and with '-' the same as '_'.
std::string keyword_form(std::string_view keyword);

// Every description in a file's normalized text. A faulty one is returned too, with its `error` set.
std::vector<TestDescription> parse_descriptions(const std::filesystem::path& file, std::string_view text,
                                                const std::shared_ptr<const FolderSettings>& settings,
                                                Warnings& warnings);

// As above, from the file itself. An unreadable file gives one description in error.
std::vector<TestDescription> read_descriptions(const std::filesystem::path& file,
                                               const std::shared_ptr<const FolderSettings>& settings,
                                               Warnings& warnings);

struct Tag {
  std::string name;  // without the '@'
  std::vector<std::string> words;
  int line = 0;
};

struct TagComment {
  enum class Form { kBlock, kUnclosedBlock, kRemark };

  std::vector<Tag> tags;  // never empty
  Form form = Form::kBlock;
};

bool has_test_extension(const std::filesystem::path& file);

// The comments that hold a tag, in the comment syntax that the file's extension implies.
std::vector<TagComment> find_tag_comments(const std::filesystem::path& file, std::string_view text);

}  // namespace heapstress::suites
