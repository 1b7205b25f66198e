// Puts one entry of an app in the words of gateway.toml.
#include <fmt/format.h>
#include <re2/re2.h>

#include <cmath>

#include "config/config.hpp"
#include "config/env_file.hpp"
#include "manage/entries.hpp"
#include "os/spawn.hpp"

namespace manage {
namespace {

// Keys that were never asked for are reported, so the code that reads an entry is also its schema.
class Translator {
 public:
  explicit Translator(Entry& entry) : entry_{entry}, settings_{entry.settings}, source_{entry.source} {}

  void run() {
    const auto url = take({"httpUrl", "serverUrl", "url"});
    if (const auto command = take({"command"}); command.is_string()) {
      read_program(command);
      unwrap_remote();
    } else if (url.is_string()) {
      read_remote(url);
    } else {
      entry_.obstacle = "it has neither a command nor a URL";
    }
    read_terms();
    // Without these it would not work, or would run with less restraint.
    for (const auto* key :
         {"headersHelper", "http_headers_helper", "authProviderType", "sandboxEnabled", "environment_id"}) {
      if (const auto value = take({key}); value && !value.is_false())
        entry_.obstacle = fmt::format("the gateway has nothing like its \"{}\"", key);
    }
    if (const auto type = take({"type"}); type.is("ws") || type.is("sdk"))
      entry_.obstacle = "the gateway does not speak its transport";
    report_rest(source_, "");
  }

 private:
  // The first of these that it has.
  Json take(std::initializer_list<const char*> keys) { return take(source_, keys); }
  Json take(Json object, std::initializer_list<const char*> keys) {
    for (const auto* key : keys) {
      if (const auto value = object[key]; value && !value.is_null())
        return *taken_.insert(taken_.end(), value);
    }
    return {};
  }

  void report_rest(Json object, std::string_view path) {
    for (const auto& [key, value] : object.members()) {
      const auto is_it = [start = value.text().data()](Json each) { return each.text().data() == start; };
      if (std::ranges::none_of(taken_, is_it) && !has({"false", "null", "[]", "{}", R"("")"}, value.text()))
        entry_.notes.push_back(fmt::format("\"{}{}\" is not carried over", path, key.string()));
    }
  }

  std::string project() const {
    return entry_.project.empty() ? "${project}" : escaped(entry_.project.string());
  }
  static std::string escaped(const std::string& text) { return replaced(text, "${", "$${"); }

  std::string editor_variable(const std::string& name) {
    if (name.starts_with("env:") && config::is_variable_name(name.substr(4)))
      return "${" + name.substr(4) + '}';
    if (name.starts_with("file:")) return "${" + name + '}';
    if (name == "userHome") return "${HOME}";
    if (name == "workspaceFolder" || name == "workspaceRoot") return project();
    if (name == "workspaceFolderBasename" && !entry_.project.empty())
      return entry_.project.filename().string();
    if (name == "pathSeparator" || name == "/") return "/";
    if (name.starts_with("input:")) {
      const auto variable = variable_name(name.substr(6));
      entry_.notes.push_back(fmt::format(
          "the app keeps the answer to ${{{}}} to itself: put {} in the env_file", name, variable));
      return "${" + variable + '}';
    }
    if (config::is_variable_name(name) && !name.starts_with("workspace")) return "$${" + name + '}';
    entry_.obstacle = fmt::format("the gateway has nothing like ${{{}}}", name);
    return {};
  }

  std::string string(Json value) {
    static const RE2 reference{R"((?s)(.*?)(\$\{([^}]*)\}|\$([A-Za-z_]\w*)))"};
    static const RE2 variable{R"([A-Za-z_]\w*(:-[^$]*)?)"};
    const auto syntax = entry_.app->syntax;
    const auto text = text_of(value);
    if (value.is_object() || value.is_array())
      entry_.obstacle = "it has a list or an object in place of a string";
    re2::StringPiece rest{text};
    std::string result;
    for (std::string before, whole, braced, bare;
         RE2::Consume(&rest, reference, &before, &whole, &braced, &bare);) {
      result += before;
      const auto name = syntax == Syntax::shell ? braced + bare : braced;
      const auto ours = syntax == Syntax::none || name.empty()   ? escaped(whole)
                        : syntax == Syntax::editor               ? editor_variable(name)
                        : name.starts_with("CLAUDE_PROJECT_DIR") ? project()
                        : RE2::FullMatch(name, variable)         ? "${" + name + '}'
                                                                 : escaped(whole);
      if (result.ends_with('$') && ours.starts_with("${"))
        entry_.obstacle = "gateway.toml cannot write a $ just before a variable";
      result += ours;
    }
    return result + escaped({rest.data(), rest.size()});
  }

  Object strings(Json object) {
    Object result;
    for (const auto& [key, value] : object.members()) result.set(key.string(), quote(string(value)));
    return result;
  }

  // In gateway.toml a relative path would start at the config's folder.
  std::string path(Json value, const std::string& from) {
    auto text = string(value);
    if (text.starts_with('/') || text.starts_with('~') || text.starts_with("${")) return text;
    return text == "." ? from : from + '/' + text.substr(text.starts_with("./") ? 2 : 0);
  }

  void read_program(Json command) {
    const auto cwd = take({"cwd"});
    const auto folder = cwd ? path(cwd, project()) : project();
    const auto program = mentions(command.string(), "/") ? path(command, folder) : string(command);
    Strings args;
    const auto list = take({"args"});
    if (list && !list.is_array()) entry_.obstacle = "its args are no list";
    for (const auto argument : list.elements()) args.push_back(string(argument));
    settings_.set("command", quote(program)).set("args", args.empty() ? "" : array_of(args));
    settings_.set("env", strings(take({"env"})).text_if_any());
    if (const auto file = take({"envFile"})) settings_.set("env_file", quote(path(file, project())));
    Strings inherited;
    for (const auto each : take({"env_vars"}).elements())
      inherited.push_back(each.is_object() ? each["name"].string() : each.string());
    if (!inherited.empty()) settings_.set("inherit_env", array_of(inherited));
    if (folder != "${project}" && cwd) settings_.set("cwd", quote(folder));

    args.push_back(program);
    entry_.is_gateway = std::ranges::any_of(args, [](const std::string& word) {
      std::error_code absent;
      return (os::Path{word}.filename() == "mcp-gateway" && !std::filesystem::is_directory(word, absent)) ||
             std::filesystem::equivalent(word, os::own_program(), absent);
    });
  }

  void read_remote(Json url) {
    settings_.set("url", quote(string(url)));
    auto headers = strings(take({"headers", "http_headers"}));
    for (const auto& [header, name] : take({"env_http_headers"}).members())
      headers.set(header.string(), quote("${" + name.string() + '}'));
    if (const auto name = take({"bearer_token_env_var"}))
      headers.set("Authorization", quote("Bearer ${" + name.string() + '}'));
    settings_.set("headers", headers.text_if_any());
    entry_.is_gateway = entry_.name == entry_name;
    if (!headers["Authorization"] && !headers["authorization"]) read_login();
  }

  void read_login() {
    const auto login = take({"oauth", "auth"});
    Object oauth;
    if (const auto id = take(login, {"clientId", "client_id", "CLIENT_ID"}))
      oauth.set("client_id", quote(string(id)));
    if (const auto secret = take(login, {"clientSecret", "client_secret", "CLIENT_SECRET"}))
      oauth.set("client_secret", quote(string(secret)));
    const auto scopes = login["scopes"] ? take(login, {"scopes"}) : take({"scopes"});
    if (scopes)
      oauth.set("scopes", scopes.is_string() ? '[' + replaced(std::string{scopes.text()}, " ", R"(",")") + ']'
                                             : scopes.text());
    oauth.set("callback_port", take(login, {"callbackPort", "callback_port"}).text());
    take(login, {"enabled"});
    report_rest(login, "oauth.");
    settings_.set("oauth", oauth.text_if_any());
    if (login || scopes)
      entry_.notes.emplace_back("the app's login stays with the app: run `mcp-gateway login` for it");
  }

  // mcp-remote only bridges stdio to HTTP, which the gateway does itself.
  void unwrap_remote() {
    static const RE2 wrapper{R"((.*/)?mcp-remote(@.*)?)"};
    static const RE2 header_line{R"(([^:]+):\s*(.*))"};
    static const RE2 needless{R"(--allow-http|--debug|--silent|--transport|(http|sse)-(only|first)|\d+)"};
    auto words = strings_of(settings_["args"]);
    words.insert(words.begin(), settings_["command"].string());
    auto word =
        std::ranges::find_if(words, [](const std::string& each) { return RE2::FullMatch(each, wrapper); });
    if (word == words.end()) return;

    // It reads ${NAME} in a header from its own environment.
    Object env{settings_["env"]};
    std::string url;
    Object headers;
    bool is_plain =
        has({"npx", "bunx", "pnpx", "pnpm", "mcp-remote"}, os::Path{words.front()}.filename().string());
    while (++word != words.end()) {
      std::string name;
      std::string value;
      if (*word == "--header" && word + 1 != words.end() &&
          RE2::FullMatch(word[1], header_line, &name, &value)) {
        ++word;
        value = replaced(value, "$${", "${");
        for (const auto& [key, content] : settings_["env"].members()) {
          const auto reference = "${" + key.string() + '}';
          if (mentions(value, reference)) env.set(key.string(), {});
          value = replaced(value, reference, content.string());
        }
        headers.set(name, quote(value));
      } else if (url.empty() && (word->starts_with("http") || word->starts_with("${")) &&
                 !RE2::FullMatch(*word, needless)) {
        url = *word;
      } else {
        is_plain = is_plain && RE2::FullMatch(*word, needless);
      }
    }
    if (!is_plain || url.empty() || !env.empty() || settings_["env_file"]) {
      entry_.notes.emplace_back(
          "it stays behind mcp-remote, for which it has settings that a url cannot take");
      return;
    }
    settings_ = Object{}.set("url", quote(url)).set("headers", headers.text_if_any());
  }

  void read_duration(const char* ours, const char* theirs, double milliseconds) {
    const auto count = Json{text_of(source_[theirs])}.number().value_or(0) * milliseconds;
    if (count < 1 || count > 1e10) return;
    take({theirs});
    settings_.set(ours, quote(config::to_text(config::Duration{std::llround(count)})));
  }

  void read_terms() {
    if (entry_.app->name == "gemini" || entry_.app->name == "claude-code")
      read_duration("timeout", "timeout", 1);
    read_duration("timeout", "tool_timeout_sec", 1000);
    read_duration("start_timeout", "startup_timeout_sec", 1000);
    read_duration("start_timeout", "startup_timeout_ms", 1);
    for (const auto& [ours, list] : {std::pair{"allow", take({"enabled_tools", "includeTools"})},
                                     {"deny", take({"disabled_tools", "excludeTools", "disabledTools"})}}) {
      if (!strings_of(list).empty() || (list && ours == std::string_view{"allow"}))
        entry_.filter.set(ours, array_of(strings_of(list)));
    }
    entry_.enabled = !take({"disabled"}).is_true() && !take({"enabled"}).is_false();
    if (entry_.app->name != "codex") return;
    // `install` carries these.
    take({"default_tools_approval_mode"});
    take({"tools"});
  }

  Entry& entry_;
  Object& settings_;
  Json source_;
  std::vector<Json> taken_;
};

}  // namespace

void translate(Entry& entry) { Translator{entry}.run(); }

}  // namespace manage
