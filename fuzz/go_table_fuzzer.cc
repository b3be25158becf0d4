// Go's table of functions, as the whole of a module.
#include "fuzz/harness.h"
#include "unwind/runtimes/go_table.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  const Memory module = {input, 0x1000};
  for (uint64_t address = 0x1000; address < 0x1100; address += 13) {
    const StepLimit limit(100'000 + 200 * input.size());
    ByteSource in_place(input, module.address);
    ByteSource copied(module.range(), MemoryReader::From(module));
    const auto frame = go::FindFrame(in_place, {0, 8}, address);
    const auto same = go::FindFrame(copied, {0, 8}, address);
    FUZZ_CHECK(frame.has_value() == same.has_value());
    if (frame && same)
      FUZZ_CHECK(frame->size <= INT32_MAX && frame->size == same->size &&
                 frame->role == same->role);
  }
}

}  // namespace unspool::fuzz
