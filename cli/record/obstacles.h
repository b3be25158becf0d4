// Finds out why a process or a thread has no samples. Each function returns
// whole sentences, or "" if there is no evidence for any cause.
#ifndef UNSPOOL_CLI_RECORD_OBSTACLES_H_
#define UNSPOOL_CLI_RECORD_OBSTACLES_H_

#include <cstdint>
#include <string>

#include "profile/inside/config.h"
#include "profile/inside/records.h"
#include "remote/proc/proc_folder.h"

namespace unspool::cli {

// How the sampler got into the main process, if it did.
enum class Origin : uint8_t { kPreloaded, kProfileStart, kOutside };

// For a process in which no sampler runs.
std::string ObstacleOfProcess(const remote::ProcFolder& process,
                              const profile::Config& config, Origin origin);

// From the signal masks of a thread.
std::string ObstacleOfSignal(const remote::ProcStatus& thread);

// From what the sampler has said of a thread.
std::string ObstacleOfState(profile::ThreadState state);

// For a thread that the sampler has said nothing of, though it has of others.
std::string ObstacleOfUnseenThread(Origin origin);

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_RECORD_OBSTACLES_H_
