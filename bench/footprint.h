// Sizes of this process, measured with no help from unspool.
#ifndef UNSPOOL_BENCH_FOOTPRINT_H_
#define UNSPOOL_BENCH_FOOTPRINT_H_

#include <cstddef>

namespace unspool::bench {

// The resident memory that no file backs.
size_t AnonymousResidentBytes();

// The sum of the .eh_frame sections of the loaded modules, less the vDSO's.
size_t LoadedEhFrameBytes();

}  // namespace unspool::bench

#endif  // UNSPOOL_BENCH_FOOTPRINT_H_
