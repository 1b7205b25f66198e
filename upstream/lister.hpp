// Keeps one connection's tools and prompts fetched: again after a change, and again after a failure.
#pragma once

#include "upstream/calls.hpp"
#include "upstream/listing.hpp"
#include "upstream/pages.hpp"

namespace upstream {

class Lister {
 public:
  // The listing is null if the tools could not be fetched.
  using OnListed = std::function<void(ListingPtr)>;

  Lister(Server& server, Calls& calls, const Features& features, bool needs_headers, OnListed on_listed);

  // A burst of these makes one fetch. `then` runs after a fetch that began later than this call.
  void refresh(rpc::Task then = nullptr);

 private:
  void fetch();
  void fetch_list(protocol::Method method, bool offered);
  void take(protocol::Method method, Pages pages);
  void finish_when_due();
  void finish();

  Server& server_;
  Calls& calls_;
  const Features& features_;
  bool needs_headers_;
  OnListed on_listed_;

  std::vector<std::string> tools_;
  std::vector<std::string> prompts_;
  bool has_tools_ = false;
  bool failed_ = false;
  bool stale_ = false;
  bool fetching_ = false;
  bool awaits_tools_ = false;
  bool awaits_prompts_ = false;
  std::vector<rpc::Task> after_this_;
  std::vector<rpc::Task> after_next_;
  rpc::TimePoint not_before_;
  rpc::Duration retry_delay_;
  rpc::Timer timer_;
  rpc::Timer prompt_wait_;
  rpc::Guard guard_;
};

}  // namespace upstream
