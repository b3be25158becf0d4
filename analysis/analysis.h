// Infers a row from the instructions themselves, for code that has no CFI.
// Signal-safe. docs/no-cfi.md describes the method and its limits.
#ifndef UNSPOOL_ANALYSIS_ANALYSIS_H_
#define UNSPOOL_ANALYSIS_ANALYSIS_H_

#include <cstdint>

#include "base/address_range.h"
#include "base/memory/byte_source.h"
#include "base/memory/memory_reader.h"
#include "cfi/registers.h"
#include "cfi/row.h"

namespace unspool::cfi {

// The values in a frame that is really executing. They decide what the code
// alone cannot: where a computed jump goes, or what sp is reloaded with.
struct LiveFrame {
  const Registers& registers;
  MemoryReader memory;
};

enum class Effort : bool {
  // A fifth of the steps, and no look into callees for a return. That look
  // matters where a linker has packed pieces of many functions together.
  kQuick,
  kThorough,
};

struct AnalysisQuery {
  uint64_t pc = 0;
  // The call before `pc` is still running, and might never return.
  bool is_return_address = false;
  // If known: a call that ends here is the last instruction of its function.
  uint64_t function_end = 0;
  const LiveFrame* live = nullptr;
  Effort effort = Effort::kThorough;
  // For InferRowFromEntry: the row must go by sp, even in a function with a
  // frame record.
  bool lacks_frame_pointer = false;
  // V8 moves the return address as it pushes or drops arguments, and its
  // callers need no true sp.
  bool may_be_v8 = false;
};

enum class Inference : uint8_t {
  kNone,
  // The row rests on live values, so it must not be used for another frame.
  kForThisFrame,
  // The row holds whenever this code is at this pc.
  kForAddress,
};

// Follows the code from the pc to where it leaves its function, in a bounded
// number of steps. The more that `code` covers beyond the function (callees,
// jump tables, the GOT), the more is decided. The row has no expressions, and a
// register whose fate is not known is undefined in it. Without a decoder linked
// in, the result is always kNone.
Inference InferRow(ByteSource& code, const AnalysisQuery& query, Row* row);

// The other way round, for code that never returns: follows the function from
// its `entry` to the pc. Ignores live values. The row is only as good as the
// claim that a call to `entry` made this frame.
Inference InferRowFromEntry(ByteSource& code, uint64_t entry,
                            const AnalysisQuery& query, Row* row);

}  // namespace unspool::cfi

#endif  // UNSPOOL_ANALYSIS_ANALYSIS_H_
