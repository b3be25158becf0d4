// The moments at which libunspool_preload.so acts. It lives in other people's
// programs, so it needs only libc and unspool's core.
#ifndef UNSPOOL_CLI_PRELOAD_HOOKS_H_
#define UNSPOOL_CLI_PRELOAD_HOOKS_H_

namespace unspool::preload {

// On each new thread, before the program's start routine.
void OnThreadStart();

}  // namespace unspool::preload

#endif  // UNSPOOL_CLI_PRELOAD_HOOKS_H_
