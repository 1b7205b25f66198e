#include "upstream/server.hpp"

#include <fmt/format.h>

#include "config/variables.hpp"
#include "metrics/log.hpp"
#include "upstream/credentials.hpp"
#include "upstream/hosted.hpp"
#include "upstream/instance.hpp"

namespace upstream {
namespace {

constexpr std::size_t most_stock_listings = 64;  // offers come from clients

// A question that its caller cannot answer gets a prompt error. Roots are taken out unless allowed.
constexpr std::string_view general_capabilities =
    R"({"sampling":{},"elicitation":{"form":{},"url":{}},"roots":{"listChanged":true}})";

}  // namespace

Server::Server(Context& context, std::string name, config::Connection settings, std::string user)
    : context{context},
      name{std::move(name)},
      settings{std::move(settings)},
      metrics{context.metrics.server(this->name)},
      user_{std::move(user)},
      general_offer_{std::make_shared<const protocol::Peer>(protocol::Json{general_capabilities},
                                                            protocol::Json{}, true)} {
  ++metrics.configured;
  watch_files();
  const auto& endpoint = this->settings.endpoint;
  if (!endpoint) return;
  std::string headers;
  for (const auto& [key, value] : endpoint->headers) headers += fmt::format("{}: {}\r\n", key, value);
  const auto is_agent = [](const auto& header) {
    return rpc::same_ignoring_case(header.first, "user-agent");
  };
  if (std::ranges::none_of(endpoint->headers, is_agent))
    headers += "User-Agent: mcp-gateway/" MCP_GATEWAY_VERSION "\r\n";
  http_.emplace(context.loop, endpoint->url, headers, endpoint->ca_file);
  if (endpoint->oauth)
    credentials_ = std::make_unique<Credentials>(
        *this,
        config::account_for(this->name, *endpoint, user_,
                            context.cluster ? std::optional{context.cluster->settings} : std::nullopt));
}

Server::~Server() { --metrics.configured; }

void Server::watch_files() {
  if (!settings.program || settings.program->watched.empty()) return;
  constexpr std::chrono::milliseconds time_to_settle{300};  // a build writes one file after another
  files_.emplace(
      context.loop, time_to_settle,
      [this] {
        logging::info("{}: its files have changed; it restarts once its calls have ended", name);
        habits = {};
        hosted_program_.reset();  // the old one ends with the last link to it
        for (auto* instance : instances) instance->restart_when_idle();
      },
      [this](const std::string& error) { logging::warning("{}: cannot watch its files: {}", name, error); });
  files_->watch(settings.program->watched);
}

std::unique_ptr<Link> Server::connect(Link::Listener& listener) {
  if (const auto obstacle = config::obstacle(name, settings); !obstacle.empty())
    throw std::runtime_error{obstacle};
  if (credentials_) credentials_->keep_fresh();
  if (!settings.endpoint) return make_stdio_link(*this, listener);
  return habits.needs_sse ? make_sse_link(*this, listener) : make_http_link(*this, listener);
}

std::shared_ptr<HostedProgram> Server::hosted_program() {
  auto program = hosted_program_.lock();
  if (!program && settings.program)
    hosted_program_ = program = std::make_shared<HostedProgram>(shared_from_this());
  return program;
}

void Server::end_hosted_program(const Failure& failure) {
  if (const auto program = hosted_program_.lock()) program->end(failure);
}

std::string Server::cache_key(const protocol::Peer* offer) const {
  std::string key;
  const auto add = [&](const auto&... parts) { (key.append(parts).append(1, '\0'), ...); };
  if (const auto& program = settings.program) {
    add(program->command);
    for (const auto& argument : program->args) add("argument", argument);
    for (const auto& [variable, value] : program->environment) {
      // Those differ from one app or login to the next, and say nothing of the server.
      if (!config::is_always_inherited(variable)) add("variable", variable, value);
    }
    if (offer != nullptr) add("folder", program->cwd.string());
  }
  if (const auto& endpoint = settings.endpoint) {
    add(endpoint->url.origin(), endpoint->url.target, user_,
        endpoint->oauth ? name + endpoint->oauth->client_id : "");
    for (const auto& [header, value] : endpoint->headers) add("header", header, value);
  }
  if (offer != nullptr) add("offer", offer->offer(settings.roots, true), offer->offer(settings.roots, false));
  return key;
}

ListingPtr& Server::stock(const std::string& key) {
  if (stock_.size() >= most_stock_listings && !stock_.contains(key))
    std::erase_if(stock_, [this](const auto& entry) { return &entry.second != general_stock_; });
  const auto [entry, is_new] = stock_.try_emplace(key);
  if (is_new && settings.problem.empty()) {
    if (const auto text = context.catalogues.read(key)) entry->second = Listing::from_text(*text);
  }
  return entry->second;
}

ListingPtr Server::stock_listing(const protocol::Peer& offer) {
  if (&offer != general_offer_.get()) return stock(cache_key(&offer));
  if (general_stock_ == nullptr) general_stock_ = &stock(cache_key(&offer));
  return *general_stock_;
}

ListingPtr Server::likely_listing() { return stock(cache_key(nullptr)); }

ListingPtr Server::note_listing(const protocol::Peer& offer, ListingPtr listing, bool is_stock) {
  if (const auto known = stock_listing(offer); known && *known == *listing) return latest_listing = known;
  latest_listing = listing;
  if (!is_stock) return listing;
  for (const auto& key : {cache_key(&offer), cache_key(nullptr)}) {
    stock_[key] = listing;
    context.catalogues.write(key, listing->text());
  }
  return listing;
}

}  // namespace upstream
