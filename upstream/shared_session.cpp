#include "upstream/shared_session.hpp"

#include "rpc/crypto.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_renewals = 20s;

// The key is a hash of the sealed `id`, its `rank`, the id that the server last `lost`, and each holder with
// the time at which it counts as dead. A holder that has not yet heard of a loss cannot bring that id back.
// Arguments: the id that this holder has, the holder's name, and the rank.
constexpr std::string_view holders = R"(
  local minute, day = 60000, 86400000
  local is_same = redis.call('HGET', key, 'id') == ARGV[1]
  local function others()
    local count, fields = 0, redis.call('HGETALL', key)
    for at = 1, #fields, 2 do
      if not ({id = 1, rank = 1, lost = 1, [ARGV[2]] = 1})[fields[at]] then
        if tonumber(fields[at + 1]) > now then count = count + 1 else redis.call('HDEL', key, fields[at]) end
      end
    end
    return count
  end)";
constexpr std::string_view hold_script = R"(
  local is_lost = redis.call('HGET', key, 'lost') == ARGV[1]
  if is_lost and ARGV[3] == '0' then
    redis.call('HDEL', key, 'lost') -- the server has given the same id again
    is_lost = false
  end
  if not is_lost and tonumber(ARGV[3]) > tonumber(redis.call('HGET', key, 'rank') or -1) then
    redis.call('HSET', key, 'id', ARGV[1], 'rank', ARGV[3])
  end
  redis.call('HSET', key, ARGV[2], now + minute)
  redis.call('PEXPIRE', key, day)
  return {redis.call('HGET', key, 'id') or '', others()})";
constexpr std::string_view forget_script = R"(
  redis.call('HDEL', key, ARGV[2])
  if is_same then
    redis.call('HSET', key, 'lost', ARGV[1])
    redis.call('HDEL', key, 'id', 'rank')
  end)";
constexpr std::string_view yield_script = " redis.call('HDEL', key, ARGV[2]) return 0";
constexpr std::string_view end_script = R"(
  redis.call('HDEL', key, ARGV[2])
  if is_same and others() > 0 then return 0 end
  if is_same then redis.call('DEL', key) end
  return 1)";

}  // namespace

SharedSession::SharedSession(Context& context, const std::string& instance_name, Hooks hooks)
    : context_{context},
      cluster_{*context.cluster},
      key_{cluster_.key("upstream", instance_name)},
      holder_{rpc::unguessable_id()},
      hooks_{std::move(hooks)},
      renewal_{context.loop, [this] {
                 if (!cluster_.is_down()) rank_ = Rank::settled;
                 renew();
               }} {
  // News without a notice says that a replica has come or gone.
  const auto on_news = [this](const std::string& news) {
    if (!renewal_.is_set()) return;
    if (!news.empty()) {
      hooks_.on_notice(protocol::OwnedMessage{news});
      return;
    }
    has_company_ = true;
    renew();
  };
  listening_ = cluster_.listen(key_, {on_news, [this] {
                                        has_company_ = false;  // so that those who are there hear of this one
                                        if (renewal_.is_set()) renew();
                                      }});
}

void SharedSession::run(std::string_view script, store::OnReply on_reply) {
  cluster_.run(std::string{holders}.append(script), key_,
               {cluster_.sealer.seal(id_, key_), holder_, std::to_string(static_cast<int>(rank_))},
               std::move(on_reply));
}

void SharedSession::hold(std::function<void(const std::string& id)> then) {
  renewal_.in(time_between_renewals);
  run(hold_script, guard_([this, then = std::move(then)](const store::Reply* reply) {
        if (reply != nullptr) has_company_ = reply->elements.at(1).integer > 0;
        then(reply != nullptr ? cluster_.sealer.open(reply->elements.at(0).text, key_).value_or(id_) : id_);
      }));
}

void SharedSession::join(const std::string& own_id, std::function<void(const std::string& id)> then) {
  id_ = own_id;
  rank_ = Rank::fresh;
  hold([this, then = std::move(then)](const std::string& id) {
    if (!cluster_.is_down()) rank_ = Rank::settled;
    if (has_company_) cluster_.tell(key_, {});
    then(id_ = id);
  });
}

void SharedSession::renew() {
  hold([this, had_company = has_company_](const std::string& id) {
    if (id != id_) {
      hooks_.on_replaced();
    } else if (has_company_ && !had_company) {
      cluster_.tell(key_, {});
    }
  });
}

void SharedSession::forget() {
  guard_.renew();
  renewal_.cancel();
  run(forget_script, nullptr);
}

void SharedSession::leave(std::function<void(bool is_last)> then) {
  guard_.renew();
  renewal_.cancel();
  run(context_.is_stopping() ? yield_script : end_script,
      guard_([then = std::move(then)](const store::Reply* reply) {
        then(reply != nullptr && reply->integer == 1);
      }));
  if (has_company_) cluster_.tell(key_, {});
}

void SharedSession::pass_on(const protocol::Message& notice) {
  if (has_company_) cluster_.tell(key_, notice.text());
}

}  // namespace upstream
