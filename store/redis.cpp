#include "store/redis.hpp"

#include <hiredis/hiredis.h>

#include <span>
#include <stdexcept>
#include <utility>

namespace store {
namespace {

using namespace std::chrono_literals;

constexpr auto time_to_connect = 3s;
constexpr auto time_to_reply = 1s;
constexpr auto time_between_attempts = 500ms;
constexpr auto time_between_pings = 2s;

void append_command(protocol::Buffer& out, const Words& command) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const auto& word : command) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* bytes = nullptr;
  const auto size =
      redisFormatCommandArgv(&bytes, static_cast<int>(command.size()), starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc{};
  const std::unique_ptr<char, decltype(&redisFreeCommand)> owned{bytes, redisFreeCommand};
  out.append({bytes, static_cast<std::size_t>(size)});
}

Reply reply_from(const redisReply& raw) {
  Reply reply{raw.integer};
  if (raw.str != nullptr) reply.text.assign(raw.str, raw.len);
  for (const auto* element : std::span{raw.element, raw.elements})
    reply.elements.push_back(reply_from(*element));
  return reply;
}

}  // namespace

Redis::Redis(rpc::Loop& loop, const ClusterSettings& settings, Role role)
    : loop_{loop},
      settings_{settings},
      role_{std::move(role)},
      dialer_{loop, settings.redis, rpc::Reach::this_machine},
      timer_{loop, [this] { on_timer(); }} {
  connect();
}

void Redis::connect() {
  is_connecting_ = true;
  timer_.in(time_to_connect);
  dialer_.dial(attempt_(
      [this](os::Fd socket, const std::string& error) { socket ? greet(std::move(socket)) : fail(error); }));
}

void Redis::greet(os::Fd socket) try {
  if (settings_.tls && !tls_) tls_ = rpc::Tls::for_client(settings_.ca_file);
  auto channel = tls_ ? tls_->connect(socket.get(), settings_.redis) : nullptr;
  stream_.emplace(loop_, std::move(socket), static_cast<rpc::Stream::Listener&>(*this), std::move(channel));
  stream_->start_reading();
  reader_ = {redisReaderCreate(), redisReaderFree};

  if (!settings_.user.empty()) {
    write({"AUTH", settings_.user, settings_.password}, nullptr);
  } else if (!settings_.password.empty()) {
    write({"AUTH", settings_.password}, nullptr);
  }
  if (!settings_.database.empty()) write({"SELECT", settings_.database}, nullptr);
  write(role_.first_command, [this](const Reply* reply) {
    if (reply == nullptr) return;
    is_up_ = true;
    is_connecting_ = false;
    trouble_.clear();
    for (auto& [command, on_reply] : std::exchange(early_, {})) write(command, std::move(on_reply));
    role_.on_change();
  });
} catch (const std::runtime_error& error) {
  fail(error.what());
}

void Redis::send(const Words& command, OnReply on_reply) {
  if (is_up_) {
    write(command, std::move(on_reply));
  } else if (trouble_.empty()) {
    early_.emplace_back(command, std::move(on_reply));
  } else if (on_reply) {
    loop_.post(guard_([on_reply = std::move(on_reply)] { on_reply(nullptr); }));
  }
}

void Redis::write(const Words& command, OnReply on_reply) {
  if (awaited_.empty()) timer_.in(time_to_reply);
  awaited_.push_back(std::move(on_reply));
  append_command(stream_->out(), command);
}

void Redis::on_bytes(std::string_view bytes) {
  redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
  for (void* next = nullptr;;) {
    if (redisReaderGetReply(reader_.get(), &next) != REDIS_OK) {
      fail("what it sends is not Redis's protocol");
      return;
    }
    if (next == nullptr) break;
    const std::unique_ptr<redisReply, decltype(&freeReplyObject)> raw{static_cast<redisReply*>(next),
                                                                      freeReplyObject};
    const auto reply = reply_from(*raw);
    // A refusal, such as READONLY after a failover, is mended by a new connection if at all.
    if (raw->type == REDIS_REPLY_ERROR) {
      fail("it answers " + reply.text);
      return;
    }
    if (role_.on_message && reply.elements.size() == 3 && reply.elements[0].text == "message") {
      role_.on_message(reply.elements[2].text);
    } else if (!awaited_.empty()) {
      const auto on_reply = std::move(awaited_.front());
      awaited_.pop_front();
      if (on_reply) on_reply(&reply);
    }
  }
  timer_.in(awaited_.empty() ? time_between_pings : time_to_reply);
}

void Redis::on_end(const std::string& error) { fail(error.empty() ? "it closed the connection" : error); }

void Redis::on_timer() {
  if (is_connecting_ || !awaited_.empty()) {
    fail("it does not answer");
  } else if (is_up_) {
    write({"PING"}, nullptr);
  } else {
    connect();
  }
}

void Redis::fail(const std::string& why) {
  attempt_.renew();
  stream_.reset();
  is_up_ = is_connecting_ = false;
  trouble_ = why;
  timer_.in(time_between_attempts);
  role_.on_change();
  for (auto& [command, on_reply] : std::exchange(early_, {})) awaited_.push_back(std::move(on_reply));
  for (const auto& on_reply : std::exchange(awaited_, {})) {
    if (on_reply) on_reply(nullptr);
  }
}

}  // namespace store
