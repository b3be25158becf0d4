#include "jitreg/code_check.h"

#include <algorithm>

namespace unspool::jitreg {
namespace {

constexpr uint64_t kWindowSize = 256;

// Not inlined, so that the buffer is off the stack while rules are evaluated.
[[gnu::noinline]] bool WindowMatches(MemoryReader memory, const Record& record,
                                     uint64_t offset) {
  const RecordHeader& header = record.header();
  if (offset >= header.code_copy.size) return true;
  const size_t size = std::min(kWindowSize, header.code_copy.size - offset);
  uint8_t actual[kWindowSize];
  if (!memory.Read(header.start + offset, actual, size)) return false;
  for (size_t i = 0; i < size; ++i) {
    const size_t copy = header.code_copy.offset + offset + i;
    if (actual[i] != record.block().Load<uint8_t>(copy)) return false;
  }
  return true;
}

}  // namespace

bool CodeIsUnchanged(MemoryReader memory, const Record& record,
                     uint64_t address) {
  const uint64_t offset = address - record.header().start;
  return WindowMatches(memory, record, 0) &&
         (offset <= kWindowSize / 2 ||
          WindowMatches(memory, record, offset - kWindowSize / 2));
}

}  // namespace unspool::jitreg
