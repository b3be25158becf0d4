// A process's side of the socket to the collector. It is open only for a
// moment.
#ifndef UNSPOOL_PROFILE_INSIDE_LINK_H_
#define UNSPOOL_PROFILE_INSIDE_LINK_H_

#include <span>

#include "profile/inside/config.h"
#include "profile/inside/ring.h"

namespace unspool::profile {

// Makes a ring, and hands it over. Returns 0 or an errno value. A forked child
// does not inherit it.
int OpenRing(const Config& config, Ring** ring);
void CloseRing(Ring* ring);

// Waits until the file is written. Returns 0 or an errno value, and stores the
// summary or the cause.
int AskToFinish(const Config& config, std::span<char> message);

// Reads "ERRNO TEXT" to its end. Returns the number and stores the text, in
// `text`, which is not empty.
int ReadReply(int descriptor, std::span<char> text);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_LINK_H_
