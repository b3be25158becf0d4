// How the command tells the library that it preloads what to do. These are no
// interface: the two are always of one release.
#ifndef UNSPOOL_INTERPOSE_PRELOAD_VARIABLES_H_
#define UNSPOOL_INTERPOSE_PRELOAD_VARIABLES_H_

namespace unspool::preload {

// The numbers of unspool_crash_options: "FLAGS TIMEOUT DUMP-SIGNAL".
inline constexpr char kCrashVariable[] = "_UNSPOOL_CRASH";
inline constexpr char kCrashDirectoryVariable[] = "_UNSPOOL_CRASH_DIRECTORY";

// For a heap profile: "INTERVAL SNAPSHOT-SIGNAL".
inline constexpr char kHeapVariable[] = "_UNSPOOL_HEAP";

// For libunspool_loads.so: how many seccomp filters the command has, a space,
// and the collector's socket.
inline constexpr char kLoadsVariable[] = "_UNSPOOL_LOADS";

// What INTEL_JIT_PROFILER64 was before the command set it.
inline constexpr char kNextIntelCollectorVariable[] =
    "_UNSPOOL_NEXT_INTEL_JIT_PROFILER64";

// The command's standard error, as "DEVICE INODE". A notice goes nowhere else,
// since a program may be reading what its child prints.
inline constexpr char kNoticeVariable[] = "_UNSPOOL_NOTICES";

}  // namespace unspool::preload

#endif  // UNSPOOL_INTERPOSE_PRELOAD_VARIABLES_H_
