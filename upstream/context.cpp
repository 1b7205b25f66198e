#include "upstream/context.hpp"

#include <csignal>

#include "metrics/log.hpp"
#include "upstream/credentials.hpp"
#include "upstream/instance.hpp"

namespace upstream {

Context::Context(rpc::Loop& loop, metrics::Metrics& metrics, const config::Config& config)
    : loop{loop},
      metrics{metrics},
      limits{config.limits},
      catalogues{loop, os::state_folder() / "catalogues"} {
  loop.on_signal(SIGCHLD, guard_([this] {
                   keepers.reap();
                   check_all_gone();
                 }));
  if (!config.cluster) return;
  metrics.is_redis_up = false;
  cluster.emplace(loop, *config.cluster, [this](const std::string& trouble) {
    const auto address = cluster->settings.redis.text();
    this->metrics.is_redis_up = trouble.empty();
    if (trouble.empty()) {
      logging::info("Redis at {} is up", address);
    } else {
      logging::warning(
          "Redis at {} cannot be used: {}. Until it can, this replica serves the sessions that it "
          "knows, and counts rate limits by itself",
          address, trouble);
    }
  });
}

Context::~Context() {
  // What was retired still refers to this.
  loop.settle();
  guard_.renew();
  closing_.clear();
  loop.settle();
}

void Context::close(std::unique_ptr<Link> link, rpc::Task then) {
  const auto entry = closing_.insert(closing_.end(), std::move(link));
  (*entry)->close(guard_([this, entry, then = std::move(then)] {
    loop.post(guard_([this, entry, then] {
      closing_.erase(entry);
      then();
      check_all_gone();
    }));
  }));
}

void Context::when_all_gone(rpc::Task task) {
  on_all_gone_ = std::move(task);
  loop.post(guard_([this] { check_all_gone(); }));
}

std::shared_ptr<void> Context::postpone_end() {
  ++postponements_;
  return {nullptr, guard_([this](void* /*nothing*/) {
            --postponements_;
            check_all_gone();
          })};
}

void Context::check_all_gone() {
  if (on_all_gone_ && postponements_ == 0 && closing_.empty() && keepers.none_left())
    std::exchange(on_all_gone_, nullptr)();
}

bool Context::admit(Instance& instance) {
  if (admitted_.contains(&instance)) return true;
  if (admitted_.size() >= limits.instances) {
    const auto unused = std::ranges::find_if(admitted_, &Instance::is_unused);
    if (unused != admitted_.end()) (*unused)->stop();
  }
  return !stopped_ && admitted_.size() < limits.instances && admitted_.insert(&instance).second;
}

void Context::start_in_turn(rpc::Task start) {
  starts_.push_back(std::move(start));
  if (!next_start_.is_set()) start_next();
}

void Context::start_next() {
  if (starts_.empty()) return;
  const auto start = std::move(starts_.front());
  starts_.pop_front();
  next_start_.in(std::chrono::milliseconds{1});
  start();
}

void Context::watch_logins(Credentials& credentials) {
  credentials_.insert(&credentials);
  if (logins_) return;
  logins_.emplace(
      loop, std::chrono::milliseconds{10}, [this] { take_up_logins(); },
      [](const std::string& error) {
        logging::info("A new login is noticed only at a server's next try: {}", error);
      });
  logins_->watch({auth::logins_folder()});
}

void Context::take_up_logins() {
  for (auto* credentials : credentials_) credentials->take_up();
}

void Context::stop_all() {
  stopped_ = true;
  while (!admitted_.empty()) (*admitted_.begin())->stop();
}

}  // namespace upstream
