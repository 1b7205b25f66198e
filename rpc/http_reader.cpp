#include "rpc/http_reader.hpp"

#include <algorithm>
#include <boost/beast/core/string.hpp>
#include <boost/beast/http/basic_parser.hpp>

namespace rpc {

namespace beast = boost::beast;
namespace http = beast::http;

bool same_ignoring_case(std::string_view left, std::string_view right) {
  return left.size() == right.size() && (left == right || beast::iequals(left, right));
}

std::optional<std::string_view> HttpHead::find(std::string_view name) const {
  for (const auto& [key, value] : headers_) {
    if (same_ignoring_case(view(key), name)) return view(value);
  }
  return std::nullopt;
}

std::string HttpHead::joined(std::string_view name) const {
  std::string list;
  for (const auto& [key, value] : headers_) {
    if (same_ignoring_case(view(key), name)) list.append(list.empty() ? "" : ", ").append(view(value));
  }
  return list;
}

bool HttpHead::repeats(std::string_view name) const {
  return std::ranges::count_if(
             headers_, [&](const auto& each) { return same_ignoring_case(view(each.first), name); }) > 1;
}

bool HttpHead::has_type(std::string_view media_type) const {
  const auto type = (*this)["content-type"];
  const auto rest = type.substr(std::min(media_type.size(), type.size()));
  return same_ignoring_case(type.substr(0, media_type.size()), media_type) &&
         (rest.empty() || rest[0] == ';' || rest[0] == ' ');
}

HttpHead::Span HttpHead::keep(std::string_view text) {
  const Span span{static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(text.size())};
  text_ += text;
  return span;
}

// Each put() takes one step: the head, or one piece of the body.
class HttpReader::Parser {
 public:
  struct Step {
    std::size_t used = 0;
    std::string_view body;
    bool has_head = false;
    bool done = false;
    beast::error_code error;
  };

  virtual ~Parser() = default;
  virtual void reset() = 0;
  virtual Step put(std::string_view bytes) = 0;
  virtual bool ends_with_input() = 0;
  virtual void skip_body() = 0;
};

template <bool is_request>
class HttpReader::BeastParser final : public Parser {
 public:
  explicit BeastParser(HttpHead& head) : head_{head} { reset(); }

  void reset() override {
    message_.emplace(head_);
    message_->header_limit(largest_http_head);
    message_->body_limit(std::numeric_limits<std::uint64_t>::max());  // the listener sets the limit
  }

  Step put(std::string_view bytes) override {
    Step step;
    step.used = message_->put(boost::asio::const_buffer{bytes.data(), bytes.size()}, step.error);
    step.body = std::exchange(message_->body, {});
    step.has_head = message_->is_header_done();
    step.done = message_->is_done();
    return step;
  }

  bool ends_with_input() override { return message_->is_header_done() && message_->need_eof(); }
  void skip_body() override { message_->skip(true); }

 private:
  using Text = beast::string_view;
  using Error = beast::error_code;

  struct Message final : http::basic_parser<is_request> {
    explicit Message(HttpHead& head) : head{head} {}

    void start(int version) {
      head.text_.clear();
      head.headers_.clear();
      head.version = version;
    }
    void on_request_impl(http::verb /*verb*/, Text method, Text target, int version,
                         Error& /*error*/) override {
      start(version);
      head.method_ = head.keep(method);
      head.target_ = head.path_ = head.keep(target);
      head.path_.size = static_cast<std::uint32_t>(std::min(target.find('?'), target.size()));
    }
    void on_response_impl(int status, Text /*reason*/, int version, Error& /*error*/) override {
      start(version);
      head.status = status;
    }
    void on_field_impl(http::field /*field*/, Text name, Text value, Error& /*error*/) override {
      if (head_told) return;  // a trailer
      const auto key = head.keep(name);
      head.headers_.emplace_back(key, head.keep(value));
    }
    // Later versions of Beast tell of trailers apart, and require this.
    void on_trailer_field_impl(http::field, Text, Text, Error&) {}  // NOLINT(modernize-use-override)
    void on_header_impl(Error& error) override {
      head_told = true;
      head.keep_alive = this->keep_alive();
      const auto length = this->content_length();
      head.length = length ? std::optional{*length} : std::nullopt;
      // Beast would take a request in an unknown coding to have no body, and its body for the next request.
      if (is_request && !this->chunked() && head.find("transfer-encoding"))
        error = http::error::bad_transfer_encoding;
    }
    std::size_t on_body_impl(Text piece, Error& /*error*/) override { return (body = piece).size(); }
    std::size_t on_chunk_body_impl(std::uint64_t /*left*/, Text piece, Error& /*error*/) override {
      return (body = piece).size();
    }
    void on_body_init_impl(const boost::optional<std::uint64_t>& /*length*/, Error& /*error*/) override {}
    void on_chunk_header_impl(std::uint64_t /*size*/, Text /*extensions*/, Error& /*error*/) override {}
    void on_finish_impl(Error& /*error*/) override {}

    HttpHead& head;
    std::string_view body;
    bool head_told = false;
  };

  HttpHead& head_;
  std::optional<Message> message_;
};

HttpReader::HttpReader(Reads reads, Listener& listener) : listener_{listener} {
  if (reads == Reads::requests) {
    parser_ = std::make_unique<BeastParser<true>>(head_);
  } else {
    parser_ = std::make_unique<BeastParser<false>>(head_);
  }
}

HttpReader::~HttpReader() = default;

void HttpReader::feed(std::string_view bytes) {
  if (held_.empty()) {
    held_.append(bytes.substr(parse(bytes)));
  } else {
    held_.append(bytes);
    parse_held();
  }
}

void HttpReader::parse_held() { held_.consume(parse(held_.view())); }

void HttpReader::next() {
  parser_->reset();
  started_ = has_head_ = stopped_ = false;
  if (!parsing_ && !held_.empty()) parse_held();
}

std::size_t HttpReader::parse(std::string_view bytes) {
  parsing_ = true;
  auto rest = bytes;
  while (!stopped_ && !paused_ && !rest.empty()) {
    started_ = true;
    const auto step = parser_->put(rest);
    rest.remove_prefix(step.used);
    const bool needs_more = step.error == http::error::need_more;
    // Beast's limit covers neither a chunk's header nor the trailers.
    if (needs_more && rest.size() <= largest_http_head) break;
    if (step.error) {
      stopped_ = true;
      const bool too_large = needs_more || step.error == http::error::header_limit;
      listener_.on_malformed(too_large ? 431 : 400,
                             too_large ? "the headers are over 64 KiB" : step.error.message());
      break;
    }
    if (step.has_head && !std::exchange(has_head_, true)) listener_.on_head(head_);
    stopped_ = step.done;
    if (!paused_ && (step.done || !step.body.empty())) listener_.on_body(step.body, step.done);
  }
  parsing_ = false;
  return bytes.size() - rest.size();
}

void HttpReader::resume() {
  paused_ = false;
  if (stopped_) {
    listener_.on_body({}, true);
  } else if (!held_.empty()) {
    parse_held();
  }
}

void HttpReader::end_of_input() {
  if (!std::exchange(stopped_, true) && parser_->ends_with_input()) listener_.on_body({}, true);
}

void HttpReader::expect_no_body() { parser_->skip_body(); }

}  // namespace rpc
