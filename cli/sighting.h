// What the witness process writes to its socket, one in each message.
#ifndef UNSPOOL_CLI_SIGHTING_H_
#define UNSPOOL_CLI_SIGHTING_H_

#include <sys/types.h>

namespace unspool::cli {

struct Sighting {
  // 0 answers a message from the launcher: all earlier signals are reported.
  int signal = 0;
  pid_t sender = 0;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SIGHTING_H_
