// Sets of named texts that outlive the process until their time is up: in files, or in Redis.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "os/files.hpp"
#include "rpc/loop.hpp"

namespace store {

class Cluster;

// Names of records and of texts may be secrets, since only their digests are stored. What is asked for is
// done in order, off the loop.
class Records {
 public:
  using Texts = std::map<std::string, std::string>;
  // Each is given nothing if the store cannot be used.
  using OnRead = std::function<void(const std::optional<std::vector<std::string>>& texts)>;
  using OnWritten = std::function<void(std::optional<rpc::Duration> had_left)>;

  virtual ~Records() = default;

  // A record that does not exist has no texts, and no time left.
  virtual void read(const std::string& record, OnRead on_read) = 0;
  // Sets the texts, removes those that are empty, and has the record last at least for `lifetime`.
  virtual void write(const std::string& record, const Texts& changes, rpc::Duration lifetime,
                     OnWritten on_written) = 0;
  virtual void remove(const std::string& record, rpc::Task then) = 0;
};

// `on_error` is told of the first write that fails.
std::unique_ptr<Records> records_in_files(rpc::Loop& loop, os::Path folder,
                                          std::function<void(const std::string&)> on_error);
std::unique_ptr<Records> records_in_redis(Cluster& cluster, std::string kind);

}  // namespace store
