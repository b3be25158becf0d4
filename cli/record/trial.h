// Tries an event out on the calling process, before any program depends on it.
#ifndef UNSPOOL_CLI_RECORD_TRIAL_H_
#define UNSPOOL_CLI_RECORD_TRIAL_H_

#include <cstdint>

#include "profile/inside/config.h"

namespace unspool::cli {

struct Trial {
  // An errno value, or 0.
  int error;
  // What an interrupt, its signal and the return take from a thread. No handler
  // can measure that, and in a virtual machine it is most of a sample's cost.
  uint32_t kernel_cost_ns;
};

// It takes some 5 ms. The process must have no other thread.
Trial TryEvent(const profile::Config& config);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_TRIAL_H_
