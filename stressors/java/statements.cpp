// Every kind of statement stands here once, as Java and as its effect on the model.
//
// In the text, w is the world, n0 to n3 are nodes, r0 and r1 arrays of nodes, and d is the digest. No
// statement lets an exception out, and each is right whatever ran before it, so shrinking may remove any.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <utility>

#include "stressors/java/model.hpp"

namespace heapstress::java {
namespace {

constexpr const char* kFields = "abc";
constexpr const char* kHandles = "ABC";
constexpr const char* kIndexes = "ijk";

Statement without_effect(std::string text) {
  return {std::move(text), [](Model&) {}};
}

std::string element_text(uint32_t type, const std::string& number) {
  return type == 0 ? fmt::format("({} & 1) != 0", number)
                   : fmt::format("({}) ({} & 127)", kPrimitiveTypes.at(type), number);
}

uint8_t element_value(uint32_t type, uint32_t number) { return number & (type == 0 ? 1 : 127); }

uint64_t walk(const Node& node, uint32_t depth) {
  uint64_t digest = node.value;
  for (size_t field = 0; depth > 0 && field < node.fields.size(); ++field) {
    digest = 31 * digest + walk(*node.fields.at(field), depth - 1);
  }
  return digest;
}

// As System.arraycopy from `from_place` to `to_place`, both reduced to fit, of as much as fits.
template <typename Array>
void copy_what_fits(Array source, uint32_t from_place, Array& target, uint32_t to_place) {
  const size_t from = from_place % source.size(), to = to_place % target.size();
  std::copy_n(source.begin() + from, std::min(source.size() - from, target.size() - to), target.begin() + to);
}

std::string copy_text(const std::string& source, const std::string& from_place, const std::string& target,
                      const std::string& to_place) {
  return fmt::format(
      "int p = {1} % {0}.length, q = {3} % {2}.length; "
      "System.arraycopy({0}, p, {2}, q, Math.min({0}.length - p, {2}.length - q));",
      source, from_place, target, to_place);
}

}  // namespace

StatementMaker::StatementMaker(Random& random) : random_(random) {
  using Self = StatementMaker;
  for (const auto kind :
       {&Self::allocation, &Self::field_access, &Self::handle_access, &Self::world_access, &Self::new_array,
        &Self::element_access, &Self::array_copy, &Self::new_primitives, &Self::primitive_copy,
        &Self::unknown_type, &Self::array_of_any_size, &Self::reference, &Self::hiding, &Self::observation,
        &Self::interruption, &Self::control_flow}) {
    urn_.insert(urn_.end(), random.one_in(3) ? 0 : random.between(1, 4), kind);
  }
  urn_.insert(urn_.end(), {&Self::allocation, &Self::world_access});
}

Statement StatementMaker::any(uint32_t depth) {
  depth_ = depth;
  for (uint32_t* node : {&x_, &y_, &z_}) *node = random_.below(kNodeLocals);
  for (uint32_t* array : {&to_, &from_}) *array = random_.below(kArrayLocals);
  field_ = random_.below(3);
  return (this->*urn_[random_.below(urn_.size())])();
}

// Compilers treat a constant, and above all a small one, in ways of its own.
StatementMaker::Number StatementMaker::length() {
  const uint32_t most = 1 + random_.skewed(loops_ > 0 ? 16 : random_.one_in(8) ? 600 : 70);
  if (random_.one_in(2)) return {std::to_string(most), [=](const Model&) { return most; }};
  const Number start = place();
  return {fmt::format("1 + {} % {}", start.text, most),
          [=](const Model& model) { return 1 + start.of(model) % most; }};
}

StatementMaker::Number StatementMaker::place() {
  const uint32_t offset = random_.skewed(99);
  if (random_.one_in(4)) return {std::to_string(offset), [=](const Model&) { return offset; }};
  return {fmt::format("({} + {})", kIndexes[loops_], offset),
          [=](const Model& model) { return model.index + offset; }};
}

std::string StatementMaker::maybe_pause() { return random_.one_in(2) ? " pause(w);" : ""; }

Statement StatementMaker::block(uint32_t most_statements) {
  const uint32_t depth = depth_;
  std::vector<Statement> statements;
  std::string text = "{";
  for (uint32_t count = random_.between(1, most_statements); count > 0; --count) {
    statements.push_back(any(depth + 1));
    text += "\n  " + boost::replace_all_copy(statements.back().text, "\n", "\n  ");
  }
  depth_ = depth;
  return {text + "\n}", [=](Model& model) {
            for (const Statement& statement : statements) statement.run(model);
          }};
}

Statement StatementMaker::allocation() {
  const uint32_t x = x_, y = y_, z = z_;
  const Number value = place();
  const char* type = random_.one_in(3) ? "Wide" : "Node";
  const std::string made = fmt::format("new {}(salt + {}, n{}, n{})", type, value.text, y, z);
  const auto make = [=](Model& m) { m.n[x] = m.make_node(value.of(m), m.n[y], m.n[z]); };
  switch (random_.below(5)) {
    case 0:
      return {fmt::format("n{} = n{}.copy();", x, y),
              [=](Model& m) { m.n[x] = &m.all_nodes.emplace_back(*m.n[y]); }};
    case 1:  // need never be allocated
      return {fmt::format("{{ Node t = {};{} n{} = t.b; }}", made, maybe_pause(), x),
              [=](Model& m) { m.n[x] = m.n[z]; }};
    case 2:  // may have been promoted by the time of a store that a compiler takes for initialising
      return {fmt::format("{{ Node t = {}; t.b = null;{} t.b = n{}; n{} = t; }}", made, maybe_pause(), z, x),
              make};
    default:
      return {fmt::format("n{} = {};", x, made), make};
  }
}

Statement StatementMaker::field_access() {
  const uint32_t x = x_, y = y_, field = field_;
  const Number value = place();
  switch (random_.below(6)) {
    case 0:
    case 1:
      return {fmt::format("n{} = n{}.{};", x, y, kFields[field]),
              [=](Model& m) { m.n[x] = m.n[y]->fields[field]; }};
    case 2:  // for a while only a local leads to the old value
      return {fmt::format("{{ Node t = n{0}.{1}; n{0}.{1} = null;{2} n{0}.{1} = n{3}; n{3} = t; }}", x,
                          kFields[field], maybe_pause(), y),
              [=](Model& m) { std::swap(m.n[x]->fields[field], m.n[y]); }};
    case 3:
      return {fmt::format("n{}.value = salt + {};", x, value.text),
              [=](Model& m) { m.n[x]->value = value.of(m); }};
    default:
      return {fmt::format("n{}.{} = n{};", x, kFields[field], y),
              [=](Model& m) { m.n[x]->fields[field] = m.n[y]; }};
  }
}

Statement StatementMaker::handle_access() {
  constexpr const char* kLoads[] = {"get", "getOpaque", "getAcquire", "getVolatile"};
  constexpr const char* kStores[] = {"set", "setOpaque", "setRelease", "setVolatile"};
  const uint32_t x = x_, y = y_, z = z_, field = field_, array = to_;
  const Number index = place();
  const bool is_element = random_.one_in(2);
  const std::string handle = is_element ? "ELEMENT" : std::string(1, kHandles[field]);
  const std::string where =
      is_element ? fmt::format("r{0}, {1} % r{0}.length", array, index.text) : fmt::format("n{}", y);
  const auto slot = [=](Model& m) -> Node*& {
    return is_element ? (*m.r[array])[index.of(m) % m.r[array]->size()] : m.n[y]->fields[field];
  };
  switch (random_.below(6)) {
    case 0:
      return {fmt::format("n{} = (Node) {}.{}({});", x, handle, kLoads[random_.below(4)], where),
              [=](Model& m) { m.n[x] = slot(m); }};
    case 1:
      return {fmt::format("{}.{}({}, n{});", handle, kStores[random_.below(4)], where, x),
              [=](Model& m) { slot(m) = m.n[x]; }};
    case 2:
      return {fmt::format("n{} = (Node) {}.getAndSet({}, n{});", x, handle, where, z),
              [=](Model& m) { m.n[x] = std::exchange(slot(m), m.n[z]); }};
    case 3:  // mostly fails
      return {fmt::format("n{0} = (Node) {1}.compareAndExchange({2}, n{0}, n{3});", x, handle, where, z),
              [=](Model& m) { m.n[x] = slot(m) == m.n[x] ? std::exchange(slot(m), m.n[z]) : slot(m); }};
    case 4:  // succeeds, even if the old value has moved meanwhile
      return {
          fmt::format("{{ Node t = (Node) {0}.get({1});{2} d += {0}.compareAndSet({1}, t, n{3}) ? 0 : 1; }}",
                      handle, where, maybe_pause(), z),
          [=](Model& m) { slot(m) = m.n[z]; }};
    default:
      return {fmt::format("while (!{0}.weakCompareAndSet({1}, (Node) {0}.getVolatile({1}), n{2})) {{}}",
                          handle, where, z),
              [=](Model& m) { slot(m) = m.n[z]; }};
  }
}

Statement StatementMaker::world_access() {
  const uint32_t x = x_, y = y_, array = to_, kept = random_.below(kWorldArrays);
  const Number index = place();
  const std::string slot = fmt::format("w.nodes[{} % SLOTS]", index.text);
  switch (random_.below(6)) {
    case 0:
      return {fmt::format("n{} = {};", x, slot),
              [=](Model& m) { m.n[x] = m.slots[index.of(m) % kWorldSlots]; }};
    case 1:
      return {fmt::format("{{ Node t = w.head; w.head = n{0}; n{0} = t; }}", x),
              [=](Model& m) { std::swap(m.head, m.n[x]); }};
    case 2:
      return {fmt::format("{{ Node[] t = w.arrays[{0}]; w.arrays[{0}] = r{1}; r{1} = t; }}", kept, array),
              [=](Model& m) { std::swap(m.arrays[kept], m.r[array]); }};
    case 3:
      return {
          fmt::format("synchronized (LOCK) {{ staticNode = n{};{} n{} = staticNode; staticNode = null; }}", y,
                      maybe_pause(), x),
          [=](Model& m) { m.n[x] = m.n[y]; }};
    default:
      return {fmt::format("{} = n{};", slot, x),
              [=](Model& m) { m.slots[index.of(m) % kWorldSlots] = m.n[x]; }};
  }
}

Statement StatementMaker::new_array() {
  const uint32_t x = x_, y = y_, to = to_;
  const Number count = length();
  switch (random_.below(4)) {
    case 0:
      return {fmt::format("r{} = new Node[] {{n{}, n{}, n{}}};", to, x, y, x), [=](Model& m) {
                m.r[to] = m.make_array({m.n[x], m.n[y], m.n[x]});
              }};
    case 1:
      return {
          fmt::format("r{0} = new Node[{1}];{2} Arrays.fill(r{0}, n{3});", to, count.text, maybe_pause(), x),
          [=](Model& m) { m.r[to] = m.make_array(NodeArray(count.of(m), m.n[x])); }};
    default:  // each element must start as null
      return {fmt::format("r{0} = new Node[{1}]; for (int q = 0; q < r{0}.length; q++) "
                          "r{0}[q] = r{0}[q] == null ? new Node(salt + q, n{2}, n{3}) : null;",
                          to, count.text, x, y),
              [=](Model& m) {
                m.r[to] = m.make_array({});
                for (uint32_t q = 0; q < count.of(m); ++q) m.r[to]->push_back(m.make_node(q, m.n[x], m.n[y]));
              }};
  }
}

Statement StatementMaker::element_access() {
  const uint32_t x = x_, array = to_;
  const Number index = place();
  const std::string element = fmt::format("r{0}[{1} % r{0}.length]", array, index.text);
  const auto slot = [=](Model& m) -> Node*& { return (*m.r[array])[index.of(m) % m.r[array]->size()]; };
  if (random_.one_in(2)) return {fmt::format("n{} = {};", x, element), [=](Model& m) { m.n[x] = slot(m); }};
  return {fmt::format("{} = n{};", element, x), [=](Model& m) { slot(m) = m.n[x]; }};
}

Statement StatementMaker::array_copy() {
  const uint32_t to = to_, from = from_;
  const Number start = place(), target = place();
  const auto copy_whole = [=](Model& m) { m.r[to] = m.make_array(*m.r[from]); };
  const auto copy_within = [=](Model& m) { copy_what_fits(*m.r[from], start.of(m), *m.r[to], target.of(m)); };
  switch (random_.below(7)) {
    case 0:
      return {fmt::format("r{} = r{}.clone();", to, from), copy_whole};
    case 1:
      return {fmt::format("r{} = (Node[]) CLONE.invoke(r{});", to, from), copy_whole};
    case 2:
      return {
          fmt::format("r{0} = Arrays.copyOfRange(r{1}, {2} % r{1}.length, r{1}.length);", to, from,
                      start.text),
          [=](Model& m) {
            m.r[to] = m.make_array({m.r[from]->begin() + start.of(m) % m.r[from]->size(), m.r[from]->end()});
          }};
    case 3:  // into an array that need not be cleared first
      return {
          fmt::format(
              "{{ Node[] t = new Node[r{1}.length]; System.arraycopy(r{1}, 0, t, 0, t.length); r{0} = t; }}",
              to, from),
          copy_whole};
    case 4:  // checks the type of each element
      return {fmt::format("{{ Object[] t = Arrays.copyOf(r{0}, r{0}.length, Object[].class); {1} }}", from,
                          copy_text("t", start.text, fmt::format("r{}", to), target.text)),
              copy_within};
    default:
      return {fmt::format("{{ {} }}", copy_text(fmt::format("r{}", from), start.text, fmt::format("r{}", to),
                                                target.text)),
              copy_within};
  }
}

Statement StatementMaker::new_primitives() {
  const uint32_t type = random_.below(kPrimitiveTypes.size());
  const char* name = kPrimitiveTypes.at(type);
  const Number count = length(), first = place();
  const std::string made = fmt::format("{0}[] t = new {0}[{1}];", name, count.text);
  switch (random_.below(4)) {
    case 0:
      return digest_of_primitives(type);
    case 1:  // what lies before the filled part stays zero
      return {fmt::format("{{ {0} Arrays.fill(t, {1} % t.length, t.length, {2}); w.{3}s = t; }}", made,
                          first.text, element_text(type, "125"), name),
              [=](Model& m) {
                m.primitives[type].assign(first.of(m) % count.of(m), 0);
                m.primitives[type].resize(count.of(m), element_value(type, 125));
              }};
    default:
      return {fmt::format("{{ {} for (int q = 0; q < t.length; q++) t[q] = {}; w.{}s = t; }}", made,
                          element_text(type, fmt::format("3 * q + {}", first.text)), name),
              [=](Model& m) {
                m.primitives[type].resize(count.of(m));
                for (uint32_t q = 0; q < count.of(m); ++q)
                  m.primitives[type][q] = element_value(type, 3 * q + first.of(m));
              }};
  }
}

Statement StatementMaker::primitive_copy() {
  const uint32_t type = random_.below(kPrimitiveTypes.size());
  const char* name = kPrimitiveTypes.at(type);
  const std::string array = fmt::format("w.{}s", name);
  const Number count = length(), from = place(), to = place();
  switch (random_.below(6)) {
    case 0:
      return without_effect(fmt::format("{0} = ({1}[]) CLONE.invoke({0});", array, name));
    case 1:
      return {fmt::format("{0} = Arrays.copyOf({0}, {1});", array, count.text),
              [=](Model& m) { m.primitives[type].resize(count.of(m)); }};
    case 2:  // only the rest of the new array has to be cleared
      return {fmt::format("{{ {0}[] t = new {0}[{1}]; {2} {3} = t; }}", name, count.text,
                          copy_text(array, from.text, "t", to.text), array),
              [=](Model& m) {
                const auto source = std::exchange(m.primitives[type], std::vector<uint8_t>(count.of(m)));
                copy_what_fits(source, from.of(m), m.primitives[type], to.of(m));
              }};
    case 3:
      return {fmt::format("{{ {} }}", copy_text(array, from.text, array, to.text)), [=](Model& m) {
                copy_what_fits(m.primitives[type], from.of(m), m.primitives[type], to.of(m));
              }};
    default:
      return without_effect(fmt::format("{0} = {0}.clone();", array));
  }
}

Statement StatementMaker::digest_of_primitives(uint32_t type) {
  return {fmt::format("for ({0} t : w.{0}s) d = 31 * d + {1};", kPrimitiveTypes.at(type),
                      type == 0 ? "(t ? 2 : 1)" : "(long) t + 1"),
          [=](Model& m) {
            for (const uint8_t element : m.primitives[type]) m.see(element + 1);
          }};
}

// A compiler that cannot see the type must choose its barriers, and whether to clear, as the code runs.
Statement StatementMaker::unknown_type() {
  const uint32_t x = x_, y = y_, to = to_, from = from_;
  const char* name = kPrimitiveTypes.at(random_.below(kPrimitiveTypes.size()));
  const char* copier = random_.one_in(2) ? "cloneOfAny" : "copyOfAny";
  const Number start = place(), count = length();
  switch (random_.below(7)) {
    case 0:
      return {fmt::format("(n{} = (Node) cloneOfAny(n{})).hash = 0;", x, y),
              [=](Model& m) { m.n[x] = &m.all_nodes.emplace_back(*m.n[y]); }};
    case 1:
      return without_effect(fmt::format("w.{0}s = ({0}[]) {1}(w.{0}s);", name, copier));
    case 2:  // what was copied before the wrong element needs its barriers too
      return {fmt::format("try {{ Object[] t = {{new Node(salt, n{0}, n{0}), n{1}, LOCK}}; {2} }} "
                          "catch (ArrayStoreException expected) {{}}",
                          x, y, copy_text("t", "0", fmt::format("r{}", to), start.text)),
              [=](Model& m) {
                copy_what_fits(NodeArray{m.make_node(0, m.n[x], m.n[x]), m.n[y]}, 0, *m.r[to], start.of(m));
              }};
    case 3:
      return {fmt::format("{{ Node[][] t = new Node[2][{}];{} d += t[0][0] == null ? 0 : 1; "
                          "Arrays.fill(r{} = t[1], n{}); }}",
                          count.text, maybe_pause(), to, x),
              [=](Model& m) { m.r[to] = m.make_array(NodeArray(count.of(m), m.n[x])); }};
    default:
      return {fmt::format("r{} = (Node[]) {}(r{});", to, copier, from),
              [=](Model& m) { m.r[to] = m.make_array(*m.r[from]); }};
  }
}

// Now and then the array is too large to be born young, which code that skips its barriers must allow for.
Statement StatementMaker::array_of_any_size() {
  constexpr const char* kCopies[] = {
      "",
      " t = t.clone();",
      " t = Arrays.copyOf(t, size);",
      " t = (Node[]) cloneOfAny(t);",
      " t = (Node[]) copyOfAny(t);",
      " t = Arrays.copyOf(Arrays.copyOf(t, size, Object[].class), size, Node[].class);",
      " System.arraycopy(t, 0, t = new Node[size], 0, size);"};
  return without_effect(
      fmt::format("{{ int size = w.turn.nextSize(); Node u = new Node(size, null, null), v = new Node(~size, "
                  "null, null);\n"
                  "  Node[] t = new Node[size]; t[0] = u; t[size - 1] = v;{} w.turn.keep(t); }}",
                  kCopies[random_.below(std::size(kCopies))]));
}

Statement StatementMaker::reference() {
  const uint32_t x = x_, y = y_;
  const char* strength = random_.one_in(3) ? "Soft" : "Weak";
  switch (random_.below(6)) {
    case 0:
      return {fmt::format("{{ var t = new {0}Reference<>(n{1});{2} Node u = t.get(); "
                          "Reference.reachabilityFence(n{1}); n{3} = u; }}",
                          strength, y, maybe_pause(), x),
              [=](Model& m) { m.n[x] = m.n[y]; }};
    case 1:
      return without_effect(
          fmt::format("{{ var t = new PhantomReference<>(n{0}, null);{1} d += t.refersTo(n{0}) ? 0 : 1; }}",
                      y, maybe_pause()));
    case 2:
      return {fmt::format("w.toStrong = new {}Reference<>(w.strong = n{});", strength, x),
              [=](Model& m) { m.strong = m.n[x]; }};
    case 3:
      return {fmt::format("n{} = w.toStrong.get();", x), [=](Model& m) { m.n[x] = m.strong; }};
    default:
      return without_effect("rescuePair(w);");
  }
}

// Takes a guest from its home by each way of overwriting a reference, or else brings it back.
Statement StatementMaker::hiding() {
  constexpr const char* kFromField[] = {"w.fieldHome.b = null", "B.setRelease(w.fieldHome, (Node) null)",
                                        "t = (Node) B.getAndSet(w.fieldHome, (Node) null)",
                                        "B.compareAndSet(w.fieldHome, t, (Node) null)"};
  constexpr const char* kFromArray[] = {"w.arrayHome[1] = null", "Arrays.fill(w.arrayHome, null)",
                                        "System.arraycopy(NULLS, 0, w.arrayHome, 0, w.arrayHome.length)",
                                        "ELEMENT.compareAndSet(w.arrayHome, 1, t, (Node) null)"};
  const bool is_field = random_.one_in(2);
  return without_effect(
      fmt::format("if (w.{0}Courier == null) {{ Node t = {1}; {2}; w.{0}Courier = new Node(0, null, t); }}\n"
                  "else {{ {1} = guestOf(w.{0}Courier, w.to{3}Guest); w.{0}Courier = null; }}",
                  is_field ? "field" : "array", is_field ? "w.fieldHome.b" : "w.arrayHome[1]",
                  (is_field ? kFromField : kFromArray)[random_.below(4)], is_field ? "Field" : "Array"));
}

Statement StatementMaker::observation() {
  const uint32_t x = x_, y = y_;
  switch (random_.below(3)) {
    case 0:
      return {fmt::format("d = 31 * d + (n{} == n{} ? 1 : 2);", x, y),
              [=](Model& m) { m.see(m.n[x] == m.n[y] ? 1 : 2); }};
    case 1:
      return without_effect(fmt::format("checkHash(n{});", x));
    default:
      return {fmt::format("d = 31 * d + (n{}.read() - salt);", x), [=](Model& m) { m.see(m.n[x]->value); }};
  }
}

Statement StatementMaker::interruption() {
  const uint32_t x = x_, y = y_;
  switch (random_.below(loops_ > 0 ? 2 : 3)) {
    case 0:
      return without_effect("pause(w);");
    case 1:  // compiled as a trap, which deoptimises the frame when it is first reached
      return without_effect(fmt::format("if (w.cycle == {}) w.traps++;", random_.between(2, 5)));
    default:
      return {fmt::format("n{} = descend(w, n{}, {});", x, y, 1 + random_.skewed(24)),
              [=](Model& m) { m.n[x] = m.n[y]; }};
  }
}

Statement StatementMaker::control_flow() {
  if (depth_ == 2) return interruption();
  const uint32_t x = x_, y = y_, kind = random_.below(5);
  if (kind < 2) {
    const uint32_t rounds = 2 + random_.skewed(loops_ > 0 ? 3 : 20);
    const char variable = kIndexes[++loops_];
    const Statement body = block(3);
    --loops_;
    return {fmt::format("for (int {0} = 0; {0} < {1}; {0}++) {2}", variable, rounds, body.text),
            [=](Model& m) {
              const uint32_t outer = m.index;
              for (m.index = 0; m.index < rounds; ++m.index) body.run(m);
              m.index = outer;
            }};
  }
  const Statement body = block(3);
  if (kind == 2) return {fmt::format("synchronized (n{}) {}", x, body.text), body.run};
  const auto is_odd = [=](const Model& m) { return m.n[x]->value % 2 == 1; };
  const std::string condition = fmt::format("((n{}.value - salt) & 1) == 1", x);
  if (kind == 3) {
    return {fmt::format("if ({}) {}", condition, body.text), [=](Model& m) {
              if (is_odd(m)) body.run(m);
            }};
  }
  return {fmt::format(
              "try {{ if ({0}) throw new Escape(n{1}); {2} }} catch (Escape e{3}) {{ n{4} = e{3}.carried; }}",
              condition, y, body.text, depth_, x),
          [=](Model& m) { is_odd(m) ? void(m.n[x] = m.n[y]) : body.run(m); }};
}

Statement StatementMaker::first_of_method() {
  const uint32_t slot = random_.below(kWorldSlots), array = random_.below(kWorldArrays - 1);
  return {fmt::format("int salt = w.salt;\nlong d = (long) ZERO.invokeExact();\n"
                      "double half = w.half; // a barrier's slow path must keep its register too\n"
                      "Node n0 = w.head, n1 = w.nodes[i % SLOTS], n2 = w.nodes[{}], n3 = n2.a;\n"
                      "Node[] r0 = w.arrays[{}], r1 = w.arrays[{}];",
                      slot, array, array + 1),
          [=](Model& m) {
            m.digest = 0;
            m.n = {m.head, m.slots[m.index % kWorldSlots], m.slots[slot], m.slots[slot]->fields[0]};
            m.r = {m.arrays[array], m.arrays[array + 1]};
          }};
}

// n3 is not used here, so that what it holds may never escape.
Statement StatementMaker::last_of_method() {
  const uint32_t slot = random_.below(kWorldSlots), array = random_.below(kWorldArrays);
  return {fmt::format("w.nodes[{}] = n0;\nw.arrays[{}] = r0;\nd += half == 0.5 ? 0 : 1;\n"
                      "return 31 * (31 * d + walk(n1, 1, salt)) + (n2.read() - salt) + r1.length;",
                      slot, array),
          [=](Model& m) {
            m.slots[slot] = m.n[0];
            m.arrays[array] = m.r[0];
            m.see(walk(*m.n[1], 1));
            m.see(m.n[2]->value + m.r[1]->size());
          }};
}

Statement StatementMaker::digest_of_world() {
  std::string text =
      "for (Node t : w.nodes) d = 31 * d + walk(t, 3, salt);\n"
      "for (Node[] u : w.arrays) for (Node t : u) d = 31 * d + walk(t, 1, salt);";
  for (uint32_t type = 0; type < kPrimitiveTypes.size(); ++type)
    text += "\n" + digest_of_primitives(type).text;
  return {text, [](Model& m) {
            for (const Node* node : m.slots) m.see(walk(*node, 3));
            for (const NodeArray* array : m.arrays) {
              for (const Node* node : *array) m.see(walk(*node, 1));
            }
            for (uint32_t type = 0; type < kPrimitiveTypes.size(); ++type) digest_of_primitives(type).run(m);
          }};
}

}  // namespace heapstress::java
