#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace heapstress::suites {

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
