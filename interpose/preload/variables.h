// How the command tells the library that it preloads what to do. These are no
// interface: the two are always of one release.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_VARIABLES_H_
#define UNSPOOL_INTERPOSE_PRELOAD_VARIABLES_H_

namespace unspool::preload {

// The numbers of unspool_crash_options: "FLAGS TIMEOUT DUMP-SIGNAL".
inline constexpr char kCrashVariable[] = "_UNSPOOL_CRASH";
inline constexpr char kCrashDirectoryVariable[] = "_UNSPOOL_CRASH_DIRECTORY";

// The command's standard error, as "DEVICE INODE". A notice goes nowhere else,
// since a program may be reading what its child prints.
inline constexpr char kNoticeVariable[] = "_UNSPOOL_NOTICES";

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_VARIABLES_H_
