// Turns a record of the registry into perf map lines and jitdump records.
#ifndef UNSPOOL_JITREG_PERF_ENCODER_H_
#define UNSPOOL_JITREG_PERF_ENCODER_H_

#include <cstdint>

#include "base/memory/scratch_vector.h"
#include "jitreg/record.h"

namespace unspool::jitreg {

// Each appends to `out`, and returns false if memory ran out. The caller holds
// the writer lock, so that the record stays intact.
bool EncodeMapLines(const Record& record, ScratchVector<uint8_t>* out);
bool EncodeJitdumpHeader(ScratchVector<uint8_t>* out);
// Numbers the functions from `*next_index` on. Moved code is written as new:
// some versions of perf lose its name after a move record.
bool EncodeJitdumpRecords(const Record& record, uint64_t* next_index,
                          ScratchVector<uint8_t>* out);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_ENCODER_H_
