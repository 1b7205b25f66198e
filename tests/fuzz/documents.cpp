// Edits of apps' config files, in JSON with comments and in TOML, against edits of the parsed tree.
#include <nlohmann/json.hpp>

#include "config/config.hpp"
#include "manage/document.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

using Tree = nlohmann::json;

constexpr auto entry = R"({"command":"a \"b\" // c","args":["d"],"env":{"E":"f"}})";

// Discarded if it has what only the product takes, such as a trailing comma.
Tree tree_of(const manage::Document& document) {
  return Tree::parse(document.file() == "a.json" ? document.text() : document.at().text(), nullptr, false,
                     true);
}

void edit_both(Dice& dice, manage::Document& document, Tree& tree) {
  auto& servers = tree["servers"];
  const auto choice = dice.below(3);
  if (choice == 0 && !servers.empty()) {
    const auto name = std::next(servers.begin(), static_cast<int>(dice.below(servers.size()))).key();
    document.remove({"servers", name});
    servers.erase(name);
  } else if (choice == 1 && (tree["allow"].is_array() || tree["allow"].is_null())) {
    document.append({"allow"}, R"("rule")");
    tree["allow"].push_back("rule");
  } else {
    document.set({"servers", "gateway"}, entry);
    servers["gateway"] = Tree::parse(entry);
  }
}

// A table that is empty says as much as none.
Tree without_empty(Tree tree) {
  for (const auto* key : {"servers", "allow"}) {
    if (tree[key].empty()) tree.erase(key);
  }
  return tree;
}

void check_as(const char* file, std::string_view input) {
  std::optional<manage::Document> document;
  try {
    document.emplace(file, std::string{input});
  } catch (const config::Error&) {
    return;
  }
  auto tree = tree_of(*document);
  const bool is_judged = tree.is_object() && (tree["servers"].is_object() || tree["servers"].is_null());
  if (!is_judged) tree = Tree::object();
  try {
    Dice dice{input};
    for (int edits = 0; edits < 3; ++edits) edit_both(dice, *document, tree);
  } catch (const config::Error&) {
    require(!is_judged || document->file() != "a.json", "no edit of plain JSON is refused");
    return;
  }
  require(!is_judged || without_empty(tree_of(*document)) == without_empty(tree),
          "an edit gives what editing the tree does");
}

}  // namespace

void check(std::string_view input) {
  check_as("a.json", input);
  check_as("a.toml", input);
}
