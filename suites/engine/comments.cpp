#include <algorithm>

#include "suites/engine/description.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

std::string_view without_leading(std::string_view line, char decoration) {
  line = trim(line);
  return line.substr(std::min(line.find_first_not_of(decoration), line.size()));
}

// Gathers the words of comment lines under the tags that precede them.
class TagCollector {
 public:
  explicit TagCollector(bool is_tag_file = false) : is_tag_file_(is_tag_file) {}

  void add_line(std::string_view text, int line) {
    for (std::string& word : split_words(text)) {
      if (starts_remark(word)) return;
      if (word.size() > 1 && word.front() == '@') {
        tags_.push_back({word.substr(1), {}, line});
      } else if (!tags_.empty()) {
        tags_.back().words.push_back(std::move(word));
      }
    }
  }

  void end_comment(TagComment::Form form = TagComment::Form::kBlock) {
    if (!tags_.empty()) comments_.push_back({std::move(tags_), form});
    tags_.clear();
  }

  std::vector<TagComment> finish() {
    end_comment();
    return std::move(comments_);
  }

 private:
  // To jtreg, "#" is a word like any other. It has neither our .test files nor our stress action.
  bool starts_remark(const std::string& word) const {
    if (!word.starts_with('#') || tags_.empty() || tags_.back().name == "summary") return false;
    const Tag& tag = tags_.back();
    const bool is_stress = tag.name == "run" && !tag.words.empty() && tag.words.front().starts_with("stress");
    return is_stress || (is_tag_file_ && (word == "#" || tag.name != "run"));
  }

  const bool is_tag_file_;
  std::vector<Tag> tags_;
  std::vector<TagComment> comments_;
};

// The length of the piece that starts `text` and ends with the first `closer` from `from` on.
size_t length_through(std::string_view text, size_t from, std::string_view closer) {
  const size_t found = text.find(closer, from);
  return found == std::string_view::npos ? text.size() : found + closer.size();
}

size_t quoted_length(std::string_view text) {
  size_t at = 1;
  while (at < text.size() && text[at] != text.front() && text[at] != '\n') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

// The length of the literal, number or single character that starts `text`.
size_t code_token_length(std::string_view text) {
  constexpr size_t kLongestRawOpener = 19;
  if (text.starts_with(R"(""")")) return length_through(text, 3, R"(""")");
  if (text.starts_with("R\"")) {
    const size_t bracket = text.substr(0, kLongestRawOpener).find('(');
    if (bracket != std::string_view::npos) {
      return length_through(text, bracket, ")" + std::string(text.substr(2, bracket - 2)) + "\"");
    }
  }
  if (text.front() == '"' || text.front() == '\'') return quoted_length(text);
  if (!std::isdigit(static_cast<unsigned char>(text.front()))) return 1;
  return std::min(text.find_first_not_of("0123456789abcdefxABCDEFX'"), text.size());
}

void add_block_comment(std::string_view comment, int line, TagCollector& collector) {
  comment.remove_prefix(2);
  const bool is_closed = comment.ends_with("*/");
  if (is_closed) comment.remove_suffix(2);
  for (const std::string_view text : split(comment, '\n'))
    collector.add_line(without_leading(text, '*'), line++);
  collector.end_comment(is_closed ? TagComment::Form::kBlock : TagComment::Form::kUnclosedBlock);
}

std::vector<TagComment> find_in_code(std::string_view text) {
  TagCollector collector;
  for (int line = 1; !text.empty();) {
    size_t length = 0;
    if (text.starts_with("/*")) {
      length = length_through(text, 2, "*/");
      add_block_comment(text.substr(0, length), line, collector);
    } else if (text.starts_with("//")) {
      length = length_through(text, 2, "\n");
      collector.add_line(without_leading(text.substr(0, length), '/'), line);
      collector.end_comment(TagComment::Form::kRemark);
    } else {
      length = code_token_length(text);
    }
    line += static_cast<int>(std::count(text.begin(), text.begin() + length, '\n'));
    text.remove_prefix(length);
  }
  return collector.finish();
}

std::vector<TagComment> find_in_script(std::string_view text) {
  TagCollector collector;
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (trim(line).starts_with('#')) {
      collector.add_line(without_leading(line, '#'), number);
    } else {
      collector.end_comment();
    }
  }
  return collector.finish();
}

std::vector<TagComment> find_in_page(std::string_view text) {
  TagCollector collector;
  int line = 1;
  for (size_t start = 0; (start = text.find("<!--")) != std::string_view::npos;) {
    line += static_cast<int>(std::ranges::count(text.substr(0, start), '\n'));
    text.remove_prefix(start + 4);
    const std::string_view comment = text.substr(0, text.find("-->"));
    for (const std::string_view words : split(comment, '\n')) collector.add_line(words, line++);
    collector.end_comment();
    --line;
    text.remove_prefix(comment.size());
  }
  return collector.finish();
}

bool opens_description(std::string_view line) {
  const std::vector<std::string> words = split_words(line);
  return !words.empty() && words.front() == "@test";
}

// In a .test file each @test opens a description, whether tags stand bare or in either kind of comment.
std::vector<TagComment> find_in_tag_file(std::string_view text) {
  struct Piece {
    std::string_view text;  // a line, or a whole /* */ comment
    int line;
  };
  std::vector<Piece> pieces;
  for (int line = 1; !text.empty();) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    const size_t length =
        text.starts_with("/*") ? length_through(text, 2, "*/") : length_through(text, 0, "\n");
    pieces.push_back({text.substr(0, length), line});
    line += static_cast<int>(std::ranges::count(pieces.back().text, '\n'));
    text.remove_prefix(length);
  }
  const bool tags_are_bare =
      std::ranges::any_of(pieces, [](const Piece& piece) { return piece.text.starts_with('@'); });
  TagCollector collector(true), switched_off;
  for (const auto& [piece, line] : pieces) {
    if (piece.starts_with("/*")) {
      if (piece.find("@test") == std::string_view::npos && tags_are_bare) continue;
      collector.end_comment();
      add_block_comment(piece, line, collector);
    } else if (piece.starts_with("//") || (tags_are_bare && piece.starts_with('#'))) {
      switched_off.add_line(without_leading(piece, piece.front()), line);
      switched_off.end_comment(TagComment::Form::kRemark);
    } else {
      if (opens_description(without_leading(piece, '#'))) collector.end_comment();
      collector.add_line(without_leading(piece, '#'), line);
    }
  }
  std::vector<TagComment> comments = collector.finish();
  std::ranges::move(switched_off.finish(), std::back_inserter(comments));
  return comments;
}

}  // namespace

bool has_test_extension(const std::filesystem::path& file) {
  const std::string extension = extension_of(file);
  return extension == ".cpp" || extension == ".test" || extension == ".sh" || extension == ".java" ||
         extension == ".jasm" || extension == ".jcod" || extension == ".html";
}

std::vector<TagComment> find_tag_comments(const std::filesystem::path& file, std::string_view text) {
  if (extension_of(file) == ".sh") return find_in_script(text);
  if (extension_of(file) == ".html") return find_in_page(text);
  return extension_of(file) == ".test" ? find_in_tag_file(text) : find_in_code(text);
}

}  // namespace heapstress::suites
