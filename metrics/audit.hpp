// The audit log: one numbered JSON line for each call and each refusal, written off the loop.
//
// No line is lost silently. Lines that cannot be written are kept and tried again, and meanwhile the
// gateway takes no new calls. Should even those overflow, the gap shows in the numbers.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "metrics/labels.hpp"
#include "os/files.hpp"
#include "rpc/loop.hpp"

namespace metrics {

class Audit {
 public:
  struct Record {
    std::uint64_t call = 0;
    std::string_view client{};
    std::string_view method{};
    std::string_view server{};
    std::string_view tool{};  // or the prompt, resource or task
    Outcome outcome = Outcome::denied;
    std::string_view rule{};
    rpc::Duration duration{};
    std::size_t request_bytes = 0;
    std::size_t reply_bytes = 0;
    std::string_view arguments{};  // JSON on one line, or empty
  };

  // An empty file is stderr. `run` tells apart the gateways that share the file.
  Audit(const os::Path& file, std::string run);
  // Writes the stop record, and waits up to two seconds for the rest.
  ~Audit();

  void write(const Record& record);
  // Why lines cannot be written now. Empty if they can.
  std::string trouble() const;

 private:
  class Writer;

  void begin_line();
  void end_line();

  std::string run_;
  std::uint64_t sequence_ = 0;
  std::string line_;
  std::int64_t second_ = 0;
  std::string second_text_;
  std::shared_ptr<Writer> writer_;
};

}  // namespace metrics
