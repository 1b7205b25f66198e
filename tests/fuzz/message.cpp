// The scan and the splice, against a full parse by another library.
#include <nlohmann/json.hpp>
#include <set>

#include "protocol/splice.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

using namespace protocol;
using Tree = nlohmann::json;

struct Parsed {
  std::optional<Tree> tree{};
  bool is_beyond_judging = false;  // valid JSON that nlohmann refuses, or the reverse
  bool repeats_key = false;
  int depth = 0;
};

Parsed parse(std::string_view text) {
  Parsed parsed{.is_beyond_judging = text.starts_with("\xEF\xBB\xBF")};
  // nlohmann takes a NUL for the end.
  if (text.find('\0') != std::string_view::npos) return parsed;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Tree::parse_event_t event, const Tree& token) {
    using enum Tree::parse_event_t;
    if (event == object_start || event == array_start) parsed.depth = std::max(parsed.depth, depth + 1);
    if (event == object_start) keys.emplace_back();
    if (event == object_end) keys.pop_back();
    if (event == key && !keys.back().insert(token.get<std::string>()).second) parsed.repeats_key = true;
    return true;
  };
  try {
    parsed.tree = Tree::parse(text, watch);
  } catch (const Tree::exception& error) {
    const std::string_view why = error.what();
    parsed.is_beyond_judging |= why.find("overflow") != why.npos || why.find("surrogate") != why.npos;
  }
  return parsed;
}

const Tree* at(const Tree& root, Field field) {
  if (field == Field::root) return &root;
  const auto* parent = at(root, path_of(field).parent);
  const std::string key{path_of(field).key};
  return parent != nullptr && parent->is_object() && parent->contains(key) ? &parent->at(key) : nullptr;
}

// Makes the same edits to the text and to the tree.
void edit_both(Dice& dice, Json container, Splice& text, Tree& tree) {
  auto children = container.members();
  for (const auto element : container.elements()) children.push_back({{}, element});
  require(children.size() == tree.size(), "a container has as many children as in the tree");
  auto edited = tree.is_object() ? Tree::object() : Tree::array();
  for (std::size_t place = 0; const auto& child : children) {
    auto value = std::move(child.key ? tree.at(child.key.string()) : tree.at(place++));
    const auto choice = dice.below(5);
    if (choice == 0) {
      text.remove(child);
      continue;
    }
    if (choice == 1) {
      text.replace(child.value, R"("other")");
      value = "other";
    } else if (value.is_structured()) {
      edit_both(dice, child.value, text, value);
    }
    if (choice == 2) {
      text.wrap(child.value, "[", "]");
      value = Tree::array({std::move(value)});
    }
    (child.key ? edited[child.key.string()] : edited.emplace_back()) = std::move(value);
  }
  if (dice.below(2) == 0 && !edited.contains("new")) {
    text.insert(container, tree.is_object() ? R"("new":1)" : "1");
    (tree.is_object() ? edited["new"] : edited.emplace_back()) = 1;
  }
  tree = std::move(edited);
}

}  // namespace

void check(std::string_view input) {
  const OwnedMessage message{input};
  const auto flaw = message.flaw();
  if (flaw != Flaw::none) Remnant{flaw, message}.id();
  auto [tree, is_beyond_judging, repeats_key, depth] = parse(input);
  if (is_beyond_judging || (tree && !tree->is_structured())) return;

  const bool is_json = flaw == Flaw::none || flaw == Flaw::not_jsonrpc || flaw == Flaw::ambiguous;
  if (!message.has(Field::root) && flaw == Flaw::not_jsonrpc)
    require(tree.has_value(), "a lone scalar is valid");
  require(is_json == (tree && depth <= max_depth), "the scan accepts just what the parser does");
  if (!is_json || flaw == Flaw::ambiguous) return;

  for (const auto& [field, parent, key] : field_paths) {
    const auto* expected = at(*tree, field);
    require(message.has(field) == (expected != nullptr), "a field is found if and only if the tree has it");
    if (expected != nullptr)
      require(Tree::parse(message[field].text()) == *expected, "a field has its value");
  }
  if (repeats_key) return;
  require(Tree::parse(canonical(message[Field::root])) == *tree, "the canonical form has the same value");

  Dice dice{input};
  Splice text{message};
  edit_both(dice, message[Field::root], text, *tree);
  const auto edited = text.str();
  require(edited.find_first_of("\r\n") == std::string::npos, "the result is one line");
  require(Tree::parse(edited, nullptr, false) == *tree, "the splice gives what editing the tree does");
}
