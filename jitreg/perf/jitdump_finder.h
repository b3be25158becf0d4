// Finds this process's jitdump files. Each runtime has its own place for one,
// but all map it, since that is how perf learns the path.
#ifndef UNSPOOL_JITREG_PERF_JITDUMP_FINDER_H_
#define UNSPOOL_JITREG_PERF_JITDUMP_FINDER_H_

#include "base/memory/scratch_vector.h"

namespace unspool::jitreg {

// The directory of a jitdump that unspool writes has a name that starts so.
inline constexpr char kExportDirectoryPrefix[] = "/unspool-jit-";

// Appends paths, each with a NUL: the mapped files, or else those where V8 and
// CPython put theirs, which may not exist.
void FindJitdumps(ScratchVector<char>* paths);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_JITDUMP_FINDER_H_
