// .eh_frame, after its header if the input starts with one.
#include "fuzz/harness.h"
#include "fuzz/table_check.h"

namespace unspool::fuzz {

void Fuzz(Input input) {
  const Memory memory = {input, kTableCode.end / 2};
  ByteSource whole(input, memory.address);
  uint64_t start = cfi::SearchTable(whole).eh_frame_address();
  if (!memory.range().Contains(start)) start = memory.address;

  ByteSource header(input.first(start - memory.address), memory.address);
  const cfi::SearchTable search_table(header);
  // A capture reads in place or through the kernel.
  ByteSource copied(memory.range(), MemoryReader::From(memory));
  cfi::FrameSection section(
      input.size() % 4 == 1 ? copied : whole,
      {.start = start, .memory = MemoryReader::From(memory)});
  CheckTable(section, &search_table);
}

}  // namespace unspool::fuzz
