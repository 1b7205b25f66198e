#include "manage/secrets.hpp"

#include <re2/re2.h>

#include "config/variables.hpp"
#include "protocol/compose.hpp"
#include "rpc/lines.hpp"

namespace manage {
namespace {

const std::string secret_word = "(?i:token|secret|pass|pwd|key|credential|auth|cookie|dsn)";

bool looks_secret(const std::string& text) {
  static const RE2 telling{R"(://[^/\s@]*[^/\s@:]@|://.*\?.*=[^&]|(?i:bearer|basic) \S{4}|)" + secret_word +
                           R"re([\w-]*"?(=|:\s*)[^\s/]\S|--[\w-]*)re" + secret_word +
                           R"( \S|\b(sk|gh[pousr]|github_pat|xox[a-z]|glpat)[-_][\w-]{8})"};
  static const RE2 random{R"([[:alnum:]]{20}|[[:xdigit:]]{8}-[[:xdigit:]-]{27})"};
  return RE2::PartialMatch(text, telling) || (!text.starts_with('/') && RE2::PartialMatch(text, random) &&
                                              text.find_first_of("0123456789") != std::string::npos);
}

bool is_secret(const std::string& within, const std::string& label, const std::string& value) {
  static const RE2 secret_label{secret_word};
  static const RE2 trivial{R"(|\d|true|false|\$[A-Z_]+)"};
  static const RE2 harmless{R"(\d{1,5}|[a-z]{1,12}|[A-Z]{1,5}|[a-z]+(-[a-z]+)+-\d|(/|~/|\./|https?://).*)"};
  // -p also stands for a port, a path, a package or a variable.
  static const RE2 no_password{R"(|[\d.:]+(/tcp|/udp)?|[-@/~.].*|.*mcp.*|\$.*)"};
  const auto pieces = pieces_of(value);
  std::string literal;
  for (std::size_t at = 0; at < pieces.size(); at += 2) literal += pieces[at];
  if (looks_secret(literal)) return true;
  for (std::size_t at = 1; at < pieces.size(); at += 2) {
    if (secret_default(label, pieces[at])) return true;
  }
  if (label == "-p") return !RE2::FullMatch(value, no_password);
  std::error_code ignored;
  if (pieces.size() > 1 || RE2::FullMatch(value, trivial) || config::is_always_inherited(label) ||
      (value.starts_with('/') && std::filesystem::exists(value, ignored)))
    return false;
  return RE2::PartialMatch(label, secret_label) ||
         ((within == "env" || within.ends_with("headers")) && !RE2::FullMatch(value, harmless));
}

std::string walk(Json value, const std::string& within, const std::string& label, const Replacer& replacer) {
  if (value.is_string() && is_secret(within, label, value.string())) return quote(replacer(label, value));
  std::string items;
  for (const auto& [key, inner] : value.members())
    protocol::add_item(items, std::string{key.text()} + ':' + walk(inner, label, key.string(), replacer));
  std::string option;
  for (const auto element : value.elements()) {
    const auto text = element.string();
    protocol::add_item(
        items, walk(element, {}, option.empty() || text.starts_with("--") ? label : option, replacer));
    option = text.starts_with('-') && !mentions(text, "=") ? text : "";
  }
  return value.is_object()  ? '{' + items + '}'
         : value.is_array() ? '[' + items + ']'
                            : std::string{value.text()};
}

}  // namespace

std::optional<Default> secret_default(const std::string& label, const std::string& reference) {
  static const RE2 form{R"(\$\{(\w+):-(.+)\})"};
  Default found;
  if (!RE2::FullMatch(reference, form, &found.variable, &found.value)) return std::nullopt;
  return is_secret({}, label, found.value) || is_secret({}, found.variable, found.value)
             ? std::optional{found}
             : std::nullopt;
}

std::string replace_secrets(Json value, const Replacer& replacer) { return walk(value, {}, {}, replacer); }

Strings pieces_of(std::string_view text) {
  Strings pieces(1);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto close = text.substr(at).starts_with("${") ? text.find('}', at) : std::string_view::npos;
    if (close == std::string_view::npos || pieces.back().ends_with('$')) {
      pieces.back() += text[at];
      continue;
    }
    pieces.emplace_back(text.substr(at, close + 1 - at));
    pieces.emplace_back();
    at = close;
  }
  return pieces;
}

std::string masked(std::string text, Json content) {
  replace_secrets(content, [&](const std::string& /*label*/, Json secret) {
    constexpr std::size_t shortest_unquoted = 8;
    const auto value = secret.string();
    text = replaced(replaced(std::move(text), secret.text(), R"("***")"), '\'' + value + '\'', "'***'");
    // TOML has other ways to write a string, also over several lines.
    rpc::split_lines(value + '\n', [&](std::string_view line) {
      if (line.size() >= shortest_unquoted) text = replaced(std::move(text), line, "***");
    });
    return std::string{};
  });
  return text;
}

}  // namespace manage
