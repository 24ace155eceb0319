#include "suites/engine/expression.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <charconv>

#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

std::string truth_text(bool truth) { return truth ? "true" : "false"; }

bool as_truth(const std::string& value) {
  if (value == "true" || value == "false") return value == "true";
  throw TagError(fmt::format("'{}' is neither true nor false", excerpt(value)));
}

int64_t as_integer(const std::string& value) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error == std::errc{} && end == value.data() + value.size()) return number;
  throw TagError(fmt::format("'{}' is not a 64-bit whole number", excerpt(value)));
}

bool matches_whole(const std::string& value, const std::string& pattern) {
  const RE2 regex(pattern, RE2::Quiet);
  if (!regex.ok()) throw TagError(fmt::format("bad pattern '{}': {}", excerpt(pattern), regex.error()));
  return RE2::FullMatch(value, regex);
}

int64_t calculate(int64_t left, char symbol, int64_t right) {
  int64_t result = 0;
  bool overflows = false;
  if (symbol == '+') {
    overflows = __builtin_add_overflow(left, right, &result);
  } else if (symbol == '-') {
    overflows = __builtin_sub_overflow(left, right, &result);
  } else if (symbol == '*') {
    overflows = __builtin_mul_overflow(left, right, &result);
  } else if (right == 0) {
    throw TagError("division by zero");
  } else if (left == INT64_MIN && right == -1) {
    overflows = true;
  } else {
    result = symbol == '/' ? left / right : left % right;
  }
  if (overflows) throw TagError(fmt::format("{} {} {} does not fit 64 bits", left, symbol, right));
  return result;
}

std::string apply_operator(const std::string& left, const std::string& symbol, const std::string& right) {
  if (symbol == "&" || symbol == "|") return truth_text(as_truth(right));  // the left side decided nothing
  if (symbol == "==") return truth_text(lower_case(left) == lower_case(right));
  if (symbol == "!=") return truth_text(lower_case(left) != lower_case(right));
  if (symbol == "~=") return truth_text(matches_whole(left, right));
  const int64_t first = as_integer(left), second = as_integer(right);
  if (symbol == "<") return truth_text(first < second);
  if (symbol == "<=") return truth_text(first <= second);
  if (symbol == ">") return truth_text(first > second);
  if (symbol == ">=") return truth_text(first >= second);
  return std::to_string(calculate(first, symbol.front(), second));
}

std::string evaluate(const ExpressionNode& node, const Expression::Lookup& lookup) {
  if (node.kind == ExpressionNode::Kind::kLiteral) return node.text;
  if (node.kind == ExpressionNode::Kind::kName) return lookup(node.text);
  std::string value = evaluate(node.operands.front(), lookup);
  if (node.kind == ExpressionNode::Kind::kNot) return truth_text(!as_truth(value));
  for (size_t index = 0; index < node.operators.size(); ++index) {
    const std::string& symbol = node.operators[index];
    if ((symbol == "&" && !as_truth(value)) || (symbol == "|" && as_truth(value))) break;
    value = apply_operator(value, symbol, evaluate(node.operands[index + 1], lookup));
  }
  return value;
}

const ExpressionNode& false_clause(const ExpressionNode& node, const Expression::Lookup& lookup) {
  if (node.kind != ExpressionNode::Kind::kChain || node.operators.front() != "&") return node;
  for (const ExpressionNode& operand : node.operands) {
    if (!as_truth(evaluate(operand, lookup))) return false_clause(operand, lookup);
  }
  return node;
}

void collect_names(const ExpressionNode& node, std::set<std::string>& names) {
  if (node.kind == ExpressionNode::Kind::kName) names.insert(node.text);
  for (const ExpressionNode& operand : node.operands) collect_names(operand, names);
}

}  // namespace

std::set<std::string> Expression::names() const {
  std::set<std::string> found;
  collect_names(root_, found);
  return found;
}

bool Expression::holds(const Lookup& lookup) const { return as_truth(evaluate(root_, lookup)); }

std::string Expression::explain_false(const Lookup& lookup) const {
  const ExpressionNode& clause = false_clause(root_, lookup);
  std::string explanation = source_.substr(clause.begin, clause.end - clause.begin) + " is false";
  std::set<std::string> read;
  if (clause.kind != ExpressionNode::Kind::kName) collect_names(clause, read);
  std::vector<std::string> values;
  values.reserve(read.size());
  for (const std::string& name : read) values.push_back(name + " is " + excerpt(lookup(name)));
  return values.empty() ? explanation : explanation + " (" + join(values, ", ") + ")";
}

}  // namespace heapstress::suites
