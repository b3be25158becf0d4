// Tells whether code is still what a jitdump described. Signal-safe.
//
// Nothing announces that such code was freed, and the record of its successor
// may sit in the runtime's buffer for long. So each use of its rules has to
// ask.
#ifndef UNSPOOL_JITREG_CODE_CHECK_H_
#define UNSPOOL_JITREG_CODE_CHECK_H_

#include <cstdint>

#include "jitreg/record.h"

namespace unspool::jitreg {

// Compares the record's copy of the code with memory: the first 256 bytes,
// where the frame is built, and the 256 around `address`. True at once if the
// record has no copy.
bool CodeIsUnchanged(MemoryReader memory, const Record& record,
                     uint64_t address);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_CODE_CHECK_H_
