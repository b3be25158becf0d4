// .debug_frame, with a load bias.
#include "fuzz/harness.h"
#include "fuzz/table_check.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  constexpr uint64_t kOffsetInFile = 0x3000;
  ByteSource bytes(input, kOffsetInFile);
  cfi::FrameSection section(bytes, {.format = cfi::FrameFormat::kDebugFrame,
                                    .start = kOffsetInFile,
                                    .bias = 0x1'0000});
  CheckTable(section, nullptr);
}

}  // namespace unspool::fuzz
