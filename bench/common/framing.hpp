// Finds where messages end in a stream of bytes.
#pragma once

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace bench {

namespace http = boost::beast::http;

class LineReader {
 public:
  void feed(std::string_view bytes, const auto& on_line) {
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      line_ += bytes.substr(0, end);
      on_line(std::string_view{line_});
      line_.clear();
      bytes.remove_prefix(end + 1);
    }
    line_ += bytes;
  }

 private:
  std::string line_;
};

// One message at a time: no peer in the benchmark pipelines.
template <bool IsRequest>
class HttpReader {
 public:
  HttpReader() { next(); }

  // True once the message is whole.
  bool feed(std::string_view bytes) {
    unparsed_ += bytes;
    boost::beast::error_code error;
    while (!error && !unparsed_.empty() && !parser_->is_done()) {
      unparsed_.erase(0, parser_->put(boost::asio::buffer(unparsed_), error));
    }
    if (error && error != http::error::need_more) throw boost::system::system_error{error};
    return parser_->is_done();
  }

  bool has_header() const { return parser_->is_header_done(); }
  auto& message() { return parser_->get(); }

  void next() {
    parser_.emplace();
    parser_->eager(true);
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
  }

 private:
  std::optional<http::parser<IsRequest, http::string_body>> parser_;
  std::string unparsed_;
};

}  // namespace bench
