// Telling a listed object's code from other code that has taken its address.
#include <gtest/gtest.h>

#include "jitreg/gdb/object.h"
#include "tests/cfi/cfi_writer.h"

namespace unspool::test {
namespace {

bool Matches(const Bytes& in_object, const Bytes& in_memory) {
  jitreg::GdbJitObject listed = {};
  listed.code = AddressRange::Sized(
      reinterpret_cast<uint64_t>(in_memory.data()), in_memory.size());
  listed.code_copy = reinterpret_cast<uint64_t>(in_object.data());
  return CodeMatches(MemoryReader::InPlace(), listed, listed.code.start);
}

// sub $frame_size,%rsp; call target
Bytes FrameAndCall(uint8_t frame_size, uint32_t target) {
  return Bytes{0x48, 0x83, 0xec, frame_size, 0xe8} + Little(target, 4) +
         Bytes{0xc3};
}

TEST(CodeMatches, AllowsRelocatedFieldsAndRelaxedInstructions) {
  EXPECT_TRUE(Matches(FrameAndCall(24, 0), FrameAndCall(24, 0x12345678)));
  // call *target@GOTPCREL(%rip) becomes addr32 call target.
  EXPECT_TRUE(Matches(Bytes{0xff, 0x15} + Little(0, 4),
                      Bytes{0x67, 0xe8} + Little(0x12345678, 4)));
}

TEST(CodeMatches, SeesAnotherFrameSizeJustBeforeARelocatedField) {
  EXPECT_FALSE(Matches(FrameAndCall(24, 0), FrameAndCall(40, 0x12345678)));
}

}  // namespace
}  // namespace unspool::test
