// Why a server gave no answer.
#pragma once

#include <string>

#include "metrics/labels.hpp"

namespace upstream {

using metrics::Cause;

struct Failure {
  Cause cause;
  std::string text;       // completes 'Server "files" ...', without a full stop
  int http_status = 0;    // if that is how the server refused
  bool is_unrun = false;  // the server said that it did not run the request, so it may be sent again
};

}  // namespace upstream
