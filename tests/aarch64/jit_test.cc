// Generated code on AArch64, with each kind of description.
#include <elf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unspool/jit.h>

#include <algorithm>
#include <cstring>

#include "tests/aarch64/breakpoints.h"
#include "tests/support/command.h"
#include "tests/support/fiber.h"
#include "tests/support/isolation.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

extern "C" {
struct {
  uint32_t version, action;
  const void *changed, *first;
} __jit_debug_descriptor = {1, 0, nullptr, nullptr};
}

namespace unspool::test {
namespace {

// Calls x0 with x1. Its record is at the bottom of its frame, as asmjit has it.
constexpr uint32_t kRelayCode[] = {
    0xd503233f,  // paciasp
    0xa9bd7bfd,  // stp x29, x30, [sp, #-48]!
    0x910003fd,  // mov x29, sp
    0xd10083ff,  // sub sp, sp, #32
    0xaa0003e2,  // mov x2, x0
    0xaa0103e0,  // mov x0, x1
    0xd63f0040,  // blr x2
    0x910003bf,  // mov sp, x29
    0xa8c37bfd,  // ldp x29, x30, [sp], #48
    0xd50323bf,  // autiasp
    0xd65f03c0,  // ret
};

constexpr unspool_jit_step kSteps[] = {
    {8, 48, 48}, {12, UNSPOOL_JIT_FRAME_POINTER_IS_SET, 48}, {36, 0, 0}};

// The caller is compiled by GCC, which finds its frame from sp.
void ExpectExactThrough(Relay* relay, std::span<uint32_t> code,
                        unsigned options) {
  FullTrace root;
  root.result = LibgccCapture(root.buffer.data(), kMaxFrames, 1, 0);
  const auto check = [&](const FullTrace& trace) {
    EXPECT_TRUE(trace.complete() && EndsWith(trace.frames(), root.frames()))
        << trace;
  };
  const int reached = StopAtEachInstruction(
      code,
      [&] {
        CallThrough(relay, [&] {
          FullTrace trace;
          trace.result =
              unspool_capture(trace.buffer.data(), kMaxFrames, 0, options);
          check(trace);
        });
      },
      [&](ucontext_t& context) { check(TraceOfContext(&context, options)); });
  EXPECT_GT(reached, 6);
}

TEST_ISOLATED(Jit, IsExactAtEveryInstructionHoweverItIsDescribed) {
  const GuardedMemory memory(64 << 10);
  const std::span code(reinterpret_cast<uint32_t*>(memory.begin()),
                       std::size(kRelayCode));
  std::ranges::copy(kRelayCode, code.begin());
  for (const uint32_t unwind :
       {UNSPOOL_JIT_UNWIND_NOTHING, UNSPOOL_JIT_UNWIND_FRAME_POINTER,
        UNSPOOL_JIT_UNWIND_STEPS}) {
    SCOPED_TRACE(unwind);
    const bool has_steps = unwind == UNSPOOL_JIT_UNWIND_STEPS;
    const unspool_jit_code description = {sizeof description,
                                          code.data(),
                                          code.size_bytes(),
                                          "relay",
                                          unwind,
                                          has_steps ? kSteps : nullptr,
                                          has_steps ? std::size(kSteps) : 0,
                                          nullptr,
                                          0,
                                          0,
                                          nullptr,
                                          0,
                                          nullptr};
    unspool_jit_handle handle = 0;
    ASSERT_EQ(unspool_jit_register(&description, &handle), UNSPOOL_JIT_OK);
    ExpectExactThrough(
        reinterpret_cast<Relay*>(code.data()), code,
        UNSPOOL_NO_GUESS |
            (unwind == UNSPOOL_JIT_UNWIND_NOTHING ? 0 : UNSPOOL_NO_ANALYSIS));
    EXPECT_EQ(unspool_jit_unregister(handle), UNSPOOL_JIT_OK);
  }
  ExpectExactThrough(reinterpret_cast<Relay*>(code.data()), code, 0);
}

// GCC's object, with its relocations still to be applied.
TEST_ISOLATED(Jit, TakesAnObjectThatIsRegisteredOrListedForGdb) {
  std::string object = ReadFile("tests/aarch64/relay.elf");
  const GuardedMemory memory(64 << 10);
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(object.data());
  auto& text = reinterpret_cast<Elf64_Shdr*>(&object[header->e_shoff])[1];
  text.sh_addr = memory.begin();
  const std::span code(reinterpret_cast<uint32_t*>(memory.begin()),
                       text.sh_size / 4);
  std::memcpy(code.data(), &object[text.sh_offset], text.sh_size);
  const auto check = [&] {
    ExpectExactThrough(reinterpret_cast<Relay*>(code.data()), code,
                       UNSPOOL_NO_GUESS | UNSPOOL_NO_ANALYSIS);
    unspool_jit_location location = {};
    location.size = sizeof location;
    char name[16];
    EXPECT_EQ(unspool_jit_locate(memory.begin() + 4, &location, name,
                                 sizeof name, nullptr, 0),
              UNSPOOL_JIT_OK);
    EXPECT_STREQ(name, "Plain");
  };

  unspool_jit_handle handle = 0;
  ASSERT_EQ(unspool_jit_register_object(object.data(), object.size(), &handle),
            UNSPOOL_JIT_OK);
  check();
  ASSERT_EQ(unspool_jit_unregister(handle), UNSPOOL_JIT_OK);

  // A breakpoint would make the code differ from the object's copy.
  text.sh_type = SHT_NOBITS;
  const uintptr_t entry[] = {0, 0, AddressOf(object.data()), object.size()};
  __jit_debug_descriptor.first = entry;
  check();
}

}  // namespace
}  // namespace unspool::test
