#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace heapstress::suites {

constexpr size_t kMaxExpressionDepth = 100;  // of parentheses and '!'

// A node of a parsed expression. A run of operators of one precedence is one node, so the tree is only as
// deep as the text is nested.
struct ExpressionNode {
  enum class Kind { kLiteral, kName, kNot, kChain };

  Kind kind = Kind::kLiteral;
  std::string text;                    // of a literal or a name
  int precedence = 0;                  // of a chain
  std::vector<std::string> operators;  // one between each two operands
  std::vector<ExpressionNode> operands;
  size_t begin = 0, end = 0;  // in the source
};

// A @requires or keyword expression. Every value is text, as in jtreg. All faults throw TagError.
class Expression {
 public:
  using Lookup = std::function<std::string(const std::string& name)>;

  static Expression parse_requirement(std::string_view source);
  // Only names, '!', '&', '|' and parentheses. Names may hold hyphens.
  static Expression parse_keywords(std::string_view source);

  const std::string& source() const { return source_; }
  std::set<std::string> names() const;
  bool holds(const Lookup& lookup) const;
  // For an expression that does not hold: the smallest clause to blame, and the values that it read.
  std::string explain_false(const Lookup& lookup) const;

 private:
  Expression(std::string_view source, ExpressionNode root) : source_(source), root_(std::move(root)) {}

  std::string source_;
  ExpressionNode root_;
};

}  // namespace heapstress::suites
