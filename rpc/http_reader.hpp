// Reads HTTP/1.1 requests or responses from bytes. The only user of Beast's parser.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/buffer.hpp"

namespace rpc {

inline constexpr std::uint32_t largest_http_head = 64 * 1024;

bool same_ignoring_case(std::string_view left, std::string_view right);

// A request's or a response's first line and headers.
class HttpHead {
 public:
  std::string_view method() const { return view(method_); }
  std::string_view target() const { return view(target_); }
  std::string_view path() const { return view(path_); }

  // The first header of that name.
  std::optional<std::string_view> find(std::string_view name) const;
  std::string_view operator[](std::string_view name) const { return find(name).value_or(""); }
  // All of that name, as one list.
  std::string joined(std::string_view name) const;
  bool repeats(std::string_view name) const;
  // Whether Content-Type is this, whatever its parameters.
  bool has_type(std::string_view media_type) const;

  int status = 0;
  int version = 0;  // 11 for HTTP/1.1
  bool keep_alive = false;
  std::optional<std::uint64_t> length;

 private:
  friend class HttpReader;

  struct Span {
    std::uint32_t begin = 0;
    std::uint32_t size = 0;
  };

  Span keep(std::string_view text);
  std::string_view view(Span span) const { return {text_.data() + span.begin, span.size}; }

  std::string text_;
  Span method_;
  Span target_;
  Span path_;
  std::vector<std::pair<Span, Span>> headers_;
};

class HttpReader {
 public:
  enum class Reads : std::uint8_t { requests, responses };

  // It must not destroy the reader from inside a call.
  class Listener {
   public:
    virtual void on_head(const HttpHead& head) = 0;
    // Pieces are padded for simdjson. The last may be empty.
    virtual void on_body(std::string_view piece, bool last) = 0;
    virtual void on_malformed(int status, const std::string& reason) = 0;

   protected:
    ~Listener() = default;
  };

  HttpReader(Reads reads, Listener& listener);
  ~HttpReader();

  // Bytes that follow a whole message are held until next().
  void feed(std::string_view bytes);
  void next();
  // From inside on_head(): holds the body back until resume().
  void pause() { paused_ = true; }
  void resume();
  // Ends a body that lasts as long as the connection.
  void end_of_input();
  // The next response has no body, as after CONNECT.
  void expect_no_body();

  const HttpHead& head() const { return head_; }
  std::size_t held() const { return held_.size(); }
  bool in_message() const { return started_; }

 private:
  class Parser;
  template <bool is_request>
  class BeastParser;

  std::size_t parse(std::string_view bytes);
  void parse_held();

  Listener& listener_;
  HttpHead head_;
  std::unique_ptr<Parser> parser_;
  protocol::Buffer held_;
  bool started_ = false;
  bool has_head_ = false;
  bool stopped_ = false;
  bool parsing_ = false;
  bool paused_ = false;
};

}  // namespace rpc
