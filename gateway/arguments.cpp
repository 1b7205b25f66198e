#include "gateway/arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <boost/algorithm/string/split.hpp>
#include <charconv>
#include <set>

#include "protocol/names.hpp"
#include "rpc/url.hpp"

namespace gateway {
namespace {

namespace fs = std::filesystem;
using protocol::Json;

constexpr std::size_t most_elements = 100'000;

// The schemas that one value may have to meet, through references, alternatives and arrays.
struct Schemas {
  void add(Json schema, int depth) {
    if (!schema.is_object() || !seen.insert(schema.text().data()).second) return;
    const auto members = schema.members();
    const auto part = [&](std::string_view key) { return find(members, key).value; };
    all.push_back(schema);
    if (const auto target = part("$ref").string(); target.starts_with('#')) add(resolve(target), depth);
    for (const auto* key : {"anyOf", "oneOf", "allOf"}) {
      for (const auto alternative : part(key).elements()) add(alternative, depth);
    }
    if (part("items") || part("type").text().find("\"array\"") != std::string_view::npos) {
      list_depth = std::max(list_depth, depth + 1);
      add(part("items"), depth + 1);
    }
  }

  Json resolve(const std::string& pointer) const {
    std::vector<std::string> steps;
    boost::split(steps, pointer, [](char letter) { return letter == '/'; });
    auto place = root;
    for (std::size_t step = 1; step < steps.size(); ++step) place = place[steps[step]];
    return place;
  }

  Schemas of_field(const std::string& name) const {
    Schemas inner{root};
    for (const auto schema : all) {
      const auto field = schema["properties"][name];
      inner.exists = inner.exists || field;
      inner.add(field, 0);
    }
    return inner;
  }

  static Schemas of_arguments(const upstream::Entry& tool) {
    Schemas top{Json{tool.json}["inputSchema"]};
    top.add(top.root, 0);
    return top;
  }

  Json root;
  std::vector<Json> all{};
  std::set<const char*> seen{};
  int list_depth = 0;
  bool exists = false;
};

// Wider than a double, so that 64-bit integers compare exactly.
std::optional<long double> exact(Json number) {
  long double value = 0;
  const auto text = number.text();
  if (!number.is_number() || std::from_chars(text.begin(), text.end(), value).ec != std::errc{})
    return std::nullopt;
  return value;
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  const auto relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

// Some servers take backslashes for slashes, or decode a path as a URL.
bool climbs(const std::string& path) {
  if (path.find("..") == std::string::npos && path.find('%') == std::string::npos) return false;
  auto plain = rpc::percent_decoded(path) + '/';
  std::ranges::replace(plain, '\\', '/');
  return plain.find("/../") != std::string::npos;
}

}  // namespace

bool PathToResolve::stays_inside() const try {
  // What does not exist yet is judged by the part that does. A link to nowhere counts as existing, and
  // throws.
  auto existing = path;
  std::error_code absent;
  while (fs::symlink_status(existing, absent).type() == fs::file_type::not_found)
    existing = existing.parent_path();
  return is_inside(fs::canonical(existing) / path.lexically_relative(existing), fs::weakly_canonical(folder));
} catch (const fs::filesystem_error&) {
  return false;
}

std::optional<ArgumentCheck> ArgumentCheck::bind(const config::ArgumentRule& rule,
                                                 const upstream::Entry& tool) {
  ArgumentCheck check{rule};
  auto schemas = Schemas::of_arguments(tool);
  for (const auto& name : rule.path) {
    schemas = schemas.of_field(name);
    if (!schemas.exists) return std::nullopt;
    check.list_depths_.push_back(schemas.list_depth);
  }
  return check;
}

Refusal ArgumentCheck::refusal(std::string_view test, std::string_view demand) const {
  return {fmt::format("{}{}{}", rule_->key, test.empty() ? "" : ".", test),
          fmt::format("The argument \"{}\" must {}.", fmt::join(rule_->path, "."), demand)};
}

std::optional<Refusal> ArgumentCheck::judge(Json arguments, Findings& findings) const {
  return judge_field(arguments, 0, findings);
}

std::optional<Refusal> ArgumentCheck::judge_field(Json object, std::size_t step, Findings& findings) const {
  if (!object.is_object()) return refusal({}, "be given, inside an object");
  const auto& name = rule_->path[step];
  Json value;
  std::string scratch;
  for (const auto& member : object.members()) {
    const auto key = member.key.string(scratch);
    if (key != name && protocol::folded(key) != protocol::folded(name)) continue;
    if (value || key != name)
      return refusal({}, fmt::format("be given once, with the key spelt \"{}\"", name));
    value = member.value;
  }

  const bool is_last = step + 1 == rule_->path.size();
  if (rule_->fixed && (is_last || !value)) {
    auto fixed = *rule_->fixed;
    for (auto inner = rule_->path.size() - 1; inner > step; --inner)
      fixed = fmt::format("{{{}:{}}}", protocol::quote(rule_->path[inner]), fixed);
    if (value) findings.edits.replace(value, findings.edits.keep(fixed));
    // A list that is absent has no elements to fix.
    if (!value && (is_last || list_depths_[step] == 0))
      findings.edits.insert(object, findings.edits.keep(protocol::quote(name) + ':' + fixed));
    return std::nullopt;
  }
  return judge_each(value, step, list_depths_[step], findings);
}

std::optional<Refusal> ArgumentCheck::judge_each(Json value, std::size_t step, int list_depth,
                                                 Findings& findings) const {
  if (!value.is_array() || list_depth == 0) {
    return step + 1 == rule_->path.size() ? judge_value(value, findings)
                                          : judge_field(value, step + 1, findings);
  }
  const auto size = value.size();
  // To a server, none may mean all.
  if (size == 0 && !rule_->fixed) return refusal({}, "have at least one element");
  findings.elements += size;
  if (findings.elements > most_elements) return refusal({}, "have at most 100,000 elements");
  for (const auto element : value.elements()) {
    if (auto refused = judge_each(element, step, list_depth - 1, findings)) return refused;
  }
  return std::nullopt;
}

std::optional<Refusal> ArgumentCheck::judge_value(Json value, Findings& findings) const {
  const auto& rule = *rule_;
  std::string scratch;
  const auto text = value.string(scratch);
  const bool is_text = value.is_string() && !text.starts_with('\xFF');
  const auto number = exact(value);

  const auto is_choice = [&](const std::string& choice) {
    return number ? number == exact(Json{choice}) : same_scalar(Json{choice}, value);
  };
  if (rule.one_of && std::ranges::none_of(*rule.one_of, is_choice)) {
    return refusal("one_of", fmt::format("be one of {}", fmt::join(*rule.one_of, ", ")));
  }
  if (rule.min && !(number && number >= exact(Json{*rule.min})))
    return refusal("min", "be a number of at least " + *rule.min);
  if (rule.max && !(number && number <= exact(Json{*rule.max})))
    return refusal("max", "be a number of at most " + *rule.max);
  if (rule.matches && !(is_text && RE2::FullMatch({text.data(), text.size()}, *rule.matches))) {
    return refusal("matches",
                   fmt::format("be a string that matches /{}/ as a whole", rule.matches->pattern()));
  }
  if (!rule.under) return std::nullopt;

  constexpr std::size_t longest_path = 4096;
  auto refused =
      refusal("under", fmt::format("be an absolute path under {}, without \"..\" or a link that leads out",
                                   rule.under->string()));
  if (!is_text || !text.starts_with('/') || text.size() > longest_path ||
      text.find('\0') != std::string_view::npos || climbs(std::string{text}) ||
      !is_inside(fs::path{text}.lexically_normal(), *rule.under)) {
    return refused;
  }
  findings.paths.push_back({text, *rule.under, std::move(refused)});
  return std::nullopt;
}

void remove_fixed(const std::vector<ArgumentCheck>& checks, const upstream::Entry& tool,
                  protocol::Splice& definition) {
  for (const auto& check : checks) {
    const auto& path = check.rule().path;
    if (!check.rule().fixed) continue;
    auto holders = Schemas::of_arguments(tool);
    for (std::size_t step = 0; step + 1 < path.size(); ++step) holders = holders.of_field(path[step]);
    for (const auto holder : holders.all) {
      definition.remove(holder["properties"].member(path.back()));
      for (const auto name : holder["required"].elements()) {
        if (name.is(path.back())) definition.remove({{}, name});
      }
    }
  }
}

}  // namespace gateway
