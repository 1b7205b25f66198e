// Records as Redis hashes, with each text sealed for its own record.
#include <set>
#include <utility>

#include "store/cluster.hpp"
#include "store/records.hpp"

namespace store {
namespace {

using std::chrono::milliseconds;

// Arguments: the lifetime, then names and texts in turn.
constexpr std::string_view write_script = R"(
  local had_left = math.max(redis.call('PTTL', key), 0)
  for at = 2, #ARGV, 2 do
    if ARGV[at + 1] == '' then
      redis.call('HDEL', key, ARGV[at])
    else
      redis.call('HSET', key, ARGV[at], ARGV[at + 1])
    end
  end
  redis.call('PEXPIRE', key, math.max(had_left, ARGV[1]))
  return had_left)";

class RedisRecords final : public Records {
 public:
  RedisRecords(Cluster& cluster, std::string kind)
      : cluster_{cluster},
        kind_{std::move(kind)},
        listening_{cluster.listen(kind_, {[](const std::string& /*news*/) {},
                                          [this] {
                                            for (const auto& key : unremoved_) remove_key(key, [] {});
                                          }})} {}

  void read(const std::string& record, OnRead on_read) override {
    const auto key = cluster_.key(kind_, record);
    cluster_.run("return redis.call('HVALS', key)", key, {},
                 [&sealer = cluster_.sealer, key, is_removed = unremoved_.contains(key),
                  on_read = std::move(on_read)](const Reply* reply) {
                   if (reply == nullptr || is_removed) {
                     on_read(is_removed ? std::optional{std::vector<std::string>{}} : std::nullopt);
                     return;
                   }
                   std::vector<std::string> texts;
                   for (const auto& sealed : reply->elements) {
                     if (auto text = sealer.open(sealed.text, key)) texts.push_back(std::move(*text));
                   }
                   on_read(texts);
                 });
  }

  void write(const std::string& record, const Texts& changes, rpc::Duration lifetime,
             OnWritten on_written) override {
    const auto key = cluster_.key(kind_, record);
    Words arguments{std::to_string(std::chrono::floor<milliseconds>(lifetime).count())};
    for (const auto& [name, text] : changes) {
      arguments.push_back(cluster_.sealer.digest(name));
      arguments.push_back(text.empty() ? "" : cluster_.sealer.seal(text, key));
    }
    cluster_.run(write_script, key, arguments, [on_written = std::move(on_written)](const Reply* reply) {
      on_written(reply != nullptr ? std::optional<rpc::Duration>{milliseconds{reply->integer}}
                                  : std::nullopt);
    });
  }

  void remove(const std::string& record, rpc::Task then) override {
    remove_key(cluster_.key(kind_, record), std::move(then));
  }

 private:
  void remove_key(const std::string& key, rpc::Task then) {
    constexpr std::size_t most_unremoved = 100'000;
    cluster_.run("redis.call('DEL', key)", key, {},
                 guard_([this, key, then = std::move(then)](const Reply* reply) {
                   if (reply != nullptr) unremoved_.erase(key);
                   if (reply == nullptr && unremoved_.size() < most_unremoved) unremoved_.insert(key);
                   then();
                 }));
  }

  Cluster& cluster_;
  std::string kind_;
  std::set<std::string> unremoved_;  // since Redis was down
  std::shared_ptr<void> listening_;
  rpc::Guard guard_;
};

}  // namespace

std::unique_ptr<Records> records_in_redis(Cluster& cluster, std::string kind) {
  return std::make_unique<RedisRecords>(cluster, std::move(kind));
}

}  // namespace store
