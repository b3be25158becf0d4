// A thread that finds the others, for when pthread_create is not interposed.
#ifndef UNSPOOL_PROFILE_INSIDE_THREAD_SCANNER_H_
#define UNSPOOL_PROFILE_INSIDE_THREAD_SCANNER_H_

#include "profile/inside/config.h"

namespace unspool::profile {

// Returns 0 or an errno value.
int StartThreadScanner(const Config& config);
void StopThreadScanner();

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_THREAD_SCANNER_H_
