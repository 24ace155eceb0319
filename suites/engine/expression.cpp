#include "suites/engine/expression.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <charconv>
#include <tao/pegtl.hpp>

#include "harness/base/text.hpp"
#include "suites/engine/text.hpp"

namespace heapstress::suites {
namespace {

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
  if (symbol == "&" || symbol == "|")
    return fmt::to_string(as_truth(right));  // the left side decided nothing
  if (symbol == "==") return fmt::to_string(lower_case(left) == lower_case(right));
  if (symbol == "!=") return fmt::to_string(lower_case(left) != lower_case(right));
  if (symbol == "~=") return fmt::to_string(matches_whole(left, right));
  const int64_t first = as_integer(left), second = as_integer(right);
  if (symbol == "<") return fmt::to_string(first < second);
  if (symbol == "<=") return fmt::to_string(first <= second);
  if (symbol == ">") return fmt::to_string(first > second);
  if (symbol == ">=") return fmt::to_string(first >= second);
  return std::to_string(calculate(first, symbol.front(), second));
}

std::string evaluate(const ExpressionNode& node, const Expression::Lookup& lookup) {
  if (node.kind == ExpressionNode::Kind::kLiteral) return node.text;
  if (node.kind == ExpressionNode::Kind::kName) return lookup(node.text);
  std::string value = evaluate(node.operands.front(), lookup);
  if (node.kind == ExpressionNode::Kind::kNot) return fmt::to_string(!as_truth(value));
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
  const Arguments values =
      names_from(read, [&](const std::string& name) { return name + " is " + excerpt(lookup(name)); });
  return values.empty() ? explanation : explanation + " (" + join(values, ", ") + ")";
}

// The grammars of @requires and of keyword expressions. Each operand pushes a node, and each operator with
// its right side folds the top two. Nothing backtracks once an action has run, as every rule that follows
// an operator or an opening bracket must match.

namespace grammar {

namespace peg = tao::pegtl;

struct Blanks : peg::star<peg::space> {};
struct NameLetter : peg::sor<peg::identifier_other, peg::one<'.', '$'>> {};
struct Name : peg::seq<peg::identifier_first, peg::star<NameLetter>> {};
struct Number : peg::seq<peg::plus<peg::digit>, peg::opt<peg::one<'k', 'K', 'm', 'M', 'g', 'G'>>,
                         peg::not_at<NameLetter>> {};
struct ClosingQuote : peg::one<'"'> {};
struct String
    : peg::seq<peg::one<'"'>, peg::star<peg::sor<peg::seq<peg::one<'\\'>, peg::any>, peg::not_one<'"'>>>,
               peg::must<ClosingQuote>> {};
struct Keyword : peg::plus<peg::sor<NameLetter, peg::one<'-'>, peg::range<'\x80', '\xFF'>>> {};

struct Opening : peg::one<'('> {};
struct Closing : peg::one<')'> {};
struct Bang : peg::one<'!'> {};
struct End : peg::eof {};
template <typename Inner>
struct Group : peg::seq<Opening, Blanks, peg::must<Inner>, peg::must<Closing>> {};
template <typename Inner>
struct Negation : peg::seq<Bang, Blanks, peg::must<Inner>> {};

template <typename Symbol>
struct Operator : peg::seq<Symbol> {};
template <int Precedence, typename Symbol, typename Side>
struct RightSide : peg::seq<Operator<Symbol>, Blanks, peg::must<Side>> {};
template <int Precedence, typename Symbol, typename Side>
struct Chain : peg::seq<Side, peg::star<RightSide<Precedence, Symbol, Side>>> {};

struct Requirement;
struct Value : peg::seq<peg::sor<Negation<Value>, Group<Requirement>, Name, Number, String>, Blanks> {};
struct Product : Chain<6, peg::one<'*', '/', '%'>, Value> {};
struct Sum : Chain<5, peg::one<'+', '-'>, Product> {};
struct Ordering : Chain<4, peg::seq<peg::one<'<', '>'>, peg::opt<peg::one<'='>>>, Sum> {};
struct Equality : Chain<3, peg::seq<peg::one<'=', '!', '~'>, peg::one<'='>>, Ordering> {};
struct Requirement : Chain<1, peg::one<'|'>, Chain<2, peg::one<'&'>, Equality>> {};

struct Keywords;
struct KeywordTerm : peg::seq<peg::sor<Negation<KeywordTerm>, Group<Keywords>, Keyword>, Blanks> {};
struct Keywords : Chain<1, peg::one<'|'>, Chain<2, peg::one<'&'>, KeywordTerm>> {};

class TreeBuilder {
 public:
  explicit TreeBuilder(std::string_view source) : source_(source) {}

  void push_leaf(ExpressionNode::Kind kind, std::string text, std::string_view match) {
    nodes_.push_back({.kind = kind, .text = std::move(text)});
    cover(match);
  }

  void push_operator(std::string symbol) { operators_.push_back(std::move(symbol)); }

  void fold(int precedence) {
    ExpressionNode right = pop();
    if (nodes_.back().precedence != precedence) {
      wrap(ExpressionNode::Kind::kChain);
      nodes_.back().precedence = precedence;
    }
    ExpressionNode& chain = nodes_.back();
    chain.end = right.end;
    chain.operands.push_back(std::move(right));
    chain.operators.push_back(std::move(operators_.back()));
    operators_.pop_back();
  }

  // Makes the top node the first operand of a new one.
  void wrap(ExpressionNode::Kind kind) {
    ExpressionNode outer{.kind = kind, .begin = nodes_.back().begin, .end = nodes_.back().end};
    outer.operands.push_back(pop());
    nodes_.push_back(std::move(outer));
  }

  void descend() {
    if (++depth_ > kMaxExpressionDepth) {
      throw TagError(fmt::format("the expression is nested more than {} deep", kMaxExpressionDepth));
    }
  }

  void ascend(std::string_view match) {
    --depth_;
    cover(trim(match));
  }

  ExpressionNode pop() {
    ExpressionNode top = std::move(nodes_.back());
    nodes_.pop_back();
    return top;
  }

  [[noreturn]] void fail(const char* position, std::string_view expected) const {
    const std::string_view rest = source_.substr(position - source_.data());
    const std::string place = rest.empty() ? "at the end" : fmt::format("before '{}'", excerpt(rest));
    throw TagError(fmt::format("expected {} {} in '{}'", expected, place, excerpt(source_)));
  }

 private:
  void cover(std::string_view match) {
    nodes_.back().begin = match.data() - source_.data();
    nodes_.back().end = nodes_.back().begin + match.size();
  }

  std::string_view source_;
  std::vector<ExpressionNode> nodes_;
  std::vector<std::string> operators_;
  size_t depth_ = 0;
};

// Plain digits stay as typed, since == compares text.
std::string scaled_number(std::string_view digits) {
  if (std::isdigit(digits.back())) return std::string(digits);
  try {
    return std::to_string(parse_size_bytes(digits, "number"));
  } catch (const std::runtime_error&) {
    throw TagError(fmt::format("the number {} does not fit 64 bits", excerpt(digits)));
  }
}

std::string unquoted(std::string_view quoted) {
  constexpr std::string_view kEscapes = "btnfr", kMeanings = "\b\t\n\f\r";
  std::string text;
  for (size_t at = 1; at + 1 < quoted.size(); ++at) {
    if (quoted[at] != '\\') {
      text += quoted[at];
    } else if (const size_t known = kEscapes.find(quoted[++at]); known != std::string_view::npos) {
      text += kMeanings[known];
    } else {
      // An unknown escape keeps its backslash, which a pattern such as "\d" needs.
      if (quoted[at] != '"' && quoted[at] != '\'' && quoted[at] != '\\') text += '\\';
      text += quoted[at];
    }
  }
  return text;
}

// What each rule does with its match.
using Kind = ExpressionNode::Kind;

void build(const Name*, std::string_view match, TreeBuilder& tree) {
  const std::string word = lower_case(match);
  const bool is_literal = word == "true" || word == "false" || word == "null";
  tree.push_leaf(is_literal ? Kind::kLiteral : Kind::kName, std::string(match), match);
}
void build(const Keyword*, std::string_view match, TreeBuilder& tree) {
  tree.push_leaf(Kind::kName, std::string(match), match);
}
void build(const Number*, std::string_view match, TreeBuilder& tree) {
  tree.push_leaf(Kind::kLiteral, scaled_number(match), match);
}
void build(const String*, std::string_view match, TreeBuilder& tree) {
  tree.push_leaf(Kind::kLiteral, unquoted(match), match);
}
void build(const Opening*, std::string_view, TreeBuilder& tree) { tree.descend(); }
void build(const Bang*, std::string_view, TreeBuilder& tree) { tree.descend(); }
template <typename Inner>
void build(const Group<Inner>*, std::string_view match, TreeBuilder& tree) {
  tree.ascend(match);
}
template <typename Inner>
void build(const Negation<Inner>*, std::string_view match, TreeBuilder& tree) {
  tree.wrap(Kind::kNot);
  tree.ascend(match);
}
template <typename Symbol>
void build(const Operator<Symbol>*, std::string_view match, TreeBuilder& tree) {
  tree.push_operator(std::string(match));
}
template <int Precedence, typename Symbol, typename Side>
void build(const RightSide<Precedence, Symbol, Side>*, std::string_view, TreeBuilder& tree) {
  tree.fold(Precedence);
}

template <typename Rule>
concept Builds = requires(const Rule* rule, TreeBuilder& tree) {
  build(rule, std::string_view(), tree);
};

template <typename Rule>
struct Building : peg::nothing<Rule> {};

template <Builds Rule>
struct Building<Rule> {
  template <typename Input>
  static void apply(const Input& match, TreeBuilder& tree) {
    build(static_cast<const Rule*>(nullptr), match.string_view(), tree);
  }
};

template <typename Rule>
constexpr std::string_view kExpected = "a name, a value, '!' or '('";
template <>
constexpr std::string_view kExpected<Closing> = "an operator or ')'";
template <>
constexpr std::string_view kExpected<ClosingQuote> = "a closing '\"'";
template <>
constexpr std::string_view kExpected<End> = "an operator";

template <typename Rule>
struct Explaining : peg::normal<Rule> {
  template <typename Input>
  [[noreturn]] static void raise(const Input& input, TreeBuilder& tree) {
    tree.fail(input.current(), kExpected<Rule>);
  }
};

template <typename Rule>
ExpressionNode parse(std::string_view source) {
  TreeBuilder tree(source);
  peg::memory_input<peg::tracking_mode::lazy> input(source.data(), source.size(), "");
  peg::parse<peg::must<Blanks, Rule, End>, Building, Explaining>(input, tree);
  return tree.pop();
}

}  // namespace grammar

Expression Expression::parse_requirement(std::string_view source) {
  return {source, grammar::parse<grammar::Requirement>(source)};
}

Expression Expression::parse_keywords(std::string_view source) {
  return {source, grammar::parse<grammar::Keywords>(source)};
}

}  // namespace heapstress::suites
