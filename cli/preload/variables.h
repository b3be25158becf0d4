// How the command tells the library that it preloads what to do. These are no
// interface: the two are always of one release.
#ifndef UNSPOOL_CLI_PRELOAD_VARIABLES_H_
#define UNSPOOL_CLI_PRELOAD_VARIABLES_H_

namespace unspool::preload {

// The numbers of unspool_crash_options: "FLAGS TIMEOUT DUMP-SIGNAL".
inline constexpr char kCrashVariable[] = "_UNSPOOL_CRASH";
inline constexpr char kCrashDirectoryVariable[] = "_UNSPOOL_CRASH_DIRECTORY";

}  // namespace unspool::preload

#endif  // UNSPOOL_CLI_PRELOAD_VARIABLES_H_
