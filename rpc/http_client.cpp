#include "rpc/http_client.hpp"

#include <fmt/format.h>

#include "os/self.hpp"
#include "rpc/proxy.hpp"

namespace rpc {
namespace {

constexpr int most_redirects = 5;
constexpr std::size_t most_origins = 32;

}  // namespace

HttpClient::HttpClient(Loop& loop, Url home, std::string credentials, std::filesystem::path ca_file)
    : loop_{loop},
      home_{std::move(home)},
      credentials_{std::move(credentials)},
      ca_file_{std::move(ca_file)} {}

HttpPool& HttpClient::pool_for(const Url& url) {
  for (auto& pool : pools_) {
    if (pool.origin().same_origin(url)) return pool;
  }
  if (least_reach_ && !url.same_origin(home_)) throw std::runtime_error{"it redirects to another origin"};
  if (pools_.size() == most_origins) throw std::runtime_error{"it has redirected to too many other origins"};
  if (url.tls && !tls_) tls_ = Tls::for_client(ca_file_);
  return pools_.emplace_back(loop_, url, proxy_for(url, os::environment()), url.tls ? tls_ : std::nullopt,
                             least_reach_.value_or(Reach::this_machine));
}

void HttpExchange::start(HttpRequest request) {
  stop();
  request_ = std::move(request);
  redirects_ = 0;
  connect();
}

void HttpExchange::connect() {
  listening_ = true;
  try {
    pool_ = &client_.pool_for(*request_.url);
  } catch (const std::runtime_error& error) {
    fail_soon(error.what(), false);
    return;
  }
  connection_ = &pool_->take(*this);
}

void HttpExchange::stop() {
  listening_ = false;
  guard_.reset();
  if (connection_ != nullptr) std::exchange(connection_, nullptr)->close();
}

void HttpExchange::abandon_rest() {
  if (connection_ != nullptr) std::exchange(connection_, nullptr)->abandon_rest();
  stop();
}

void HttpExchange::fail_soon(std::string error, bool request_was_sent) {
  stop();
  client_.loop_.post(guard_.emplace()(
      [this, error = std::move(error), request_was_sent] { listener_.on_failed(error, request_was_sent); }));
}

void HttpExchange::write_request(protocol::Buffer& out) {
  const auto& url = *request_.url;
  const auto append = [&](const auto&... parts) { (out.append(parts), ...); };
  out.reserve(request_.headers.size() + request_.body.size() + 384);
  append(request_.method, " ");
  if (pool_->asks_proxy()) append(url.origin());
  append(url.target, " HTTP/1.1\r\nHost: ", url.authority, "\r\nAccept-Encoding: gzip\r\n", request_.headers);
  if (pool_->asks_proxy()) append(pool_->proxy_headers());
  if (url.same_origin(client_.home_)) append(client_.credentials_, client_.bearer_);
  if (request_.method == "POST") {
    const fmt::format_int length{request_.body.size()};
    append("Content-Length: ", std::string_view{length.data(), length.size()}, "\r\n");
  }
  append("\r\n", request_.body.view());
}

void HttpExchange::on_response_head(const HttpHead& head) {
  // Only these two promise that the request was not run, and keep its method.
  if ((head.status == 307 || head.status == 308) && head.find("location")) {
    follow(head["location"]);
    return;
  }
  if (head.status != 401) request_.body.clear();
  const auto coding = head["content-encoding"];
  const bool gzip = same_ignoring_case(coding, "gzip") || same_ignoring_case(coding, "x-gzip");
  if (!gzip && !coding.empty() && !same_ignoring_case(coding, "identity")) {
    fail_soon(fmt::format("its answer has Content-Encoding \"{:.20}\", and only gzip was offered", coding),
              true);
    return;
  }
  gunzip_ = gzip ? std::make_unique<Gunzip>() : nullptr;
  listener_.on_response(head);
}

void HttpExchange::follow(std::string_view location) {
  auto next = request_.url->resolve(location);
  if (!next) {
    fail_soon("it redirects to something that is no HTTP URL", true);
  } else if (request_.url->tls && !next->tls) {
    fail_soon("it redirects from HTTPS to " + next->origin(), true);
  } else if (next->address.is_loopback() && !client_.home_.address.is_loopback()) {
    fail_soon("it redirects to this machine, " + next->origin(), true);
  } else if (++redirects_ > most_redirects) {
    fail_soon(fmt::format("it redirects more than {} times", most_redirects), true);
  } else {
    abandon_rest();
    request_.url = std::make_shared<const Url>(std::move(*next));
    connect();
  }
}

void HttpExchange::on_response_body(std::string_view piece, bool last) {
  if (last) connection_ = nullptr;
  if (!gunzip_) {
    listener_.on_body(piece, last);
    return;
  }
  const bool valid = gunzip_->feed(piece, [this](std::string_view decoded) {
    listener_.on_body(decoded, false);
    return listening_;
  });
  if (!valid) fail_soon("its gzip body is corrupt", true);
  if (last && listening_) listener_.on_body({}, true);
}

void HttpExchange::on_failed(const std::string& error, bool request_was_sent) {
  connection_ = nullptr;
  listener_.on_failed(error, request_was_sent);
}

}  // namespace rpc
