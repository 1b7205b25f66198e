// The hidden mode in which this program stands between the gateway and one child.
//
// A gateway that is killed runs no clean-up, so each child has a keeper: a subreaper outside the data
// path that waits for its lifeline to close or its child to exit, and then ends the whole tree. It writes
// one line to the lifeline, which says how the child ended.
#pragma once

namespace os {

int run_keeper();

}  // namespace os
