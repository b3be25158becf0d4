// What captures and the analysis make of code with no CFI.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <iostream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "analysis/analysis.h"
#include "tests/support/fiber.h"
#include "tests/support/library.h"
#include "tests/support/trace.h"
#include "tests/unwind/fallback/agreement.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

constexpr unsigned kNeither = UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS;

template <typename T = Relay>
T* HandWritten(const char* name) {
  static const Library library("tests/unwind/fallback/hand_written.so");
  return library.Get<T>(name);
}

// A capture from inside a relay, and the truth about the frames outside it.
struct Probe {
  // Of the frame that called the relay. -1 if the trace does not have it.
  int caller_index() const {
    const int index = trace.result.count - outside.result.count - 1;
    const bool found = index > 0 && EndsWith(trace.frames(), outside.frames());
    return found && trace.complete() ? index : -1;
  }
  uint32_t caller_method() const {
    return caller_index() < 0 ? UINT32_MAX
                              : trace.buffer[caller_index()].method;
  }
  bool stopped_in_relay() const {
    return trace.result.end == UNSPOOL_END_NO_RULE && trace.result.count == 1;
  }

  unsigned options;
  // Starts in the relay.
  FullTrace trace = {};
  // Starts in the caller of the relay's caller.
  FullTrace outside = {};
  std::jmp_buf exit = {};
};

// By longjmp, so that the relay need not return.
void CaptureAndLeave(void* argument) {
  auto& probe = *static_cast<Probe*>(argument);
  probe.trace.result =
      unspool_capture(probe.trace.buffer.data(), kMaxFrames, 1, probe.options);
  std::longjmp(probe.exit, 1);
}

[[gnu::noinline]] void CallRelay(Relay* relay, Probe& probe) {
  probe.outside.result =
      LibgccCapture(probe.outside.buffer.data(), kMaxFrames, 1, 0);
  if (setjmp(probe.exit) != 0) return;
  relay(CaptureAndLeave, &probe);
}

Probe CaptureThrough(Relay* relay, unsigned options = 0) {
  Probe probe = {options};
  CallRelay(relay, probe);
  return probe;
}

TEST(Analysis, FindsTheCallerOfHandWrittenCode) {
  for (const auto& [name, frames] :
       {std::pair("DropsArguments", 2), std::pair("ReloadsSp", 1),
        std::pair("FallsIntoAStranger", 1)}) {
    const Probe probe = CaptureThrough(HandWritten(name), UNSPOOL_NO_GUESS);
    EXPECT_EQ(probe.caller_index(), frames) << name << probe.trace;
    EXPECT_EQ(probe.caller_method(), UNSPOOL_METHOD_ANALYSIS) << name;
  }
}

TEST(Analysis, ComesBackFromABorrowedStackAboveOrBelowTheThreads) {
  using Buffer = std::array<char, 64 << 10>;
  alignas(16) static Buffer below;
  alignas(16) Buffer above;
  for (Buffer* buffer : {&below, &above}) {
    *HandWritten<char*>("borrowed_stack") = buffer->data() + buffer->size();
    std::thread([] {
      const Probe probe =
          CaptureThrough(HandWritten("BorrowsAStack"), UNSPOOL_NO_GUESS);
      EXPECT_EQ(probe.caller_index(), 1) << probe.trace;
      EXPECT_EQ(probe.caller_method(), UNSPOOL_METHOD_ANALYSIS);
    }).join();
  }
}

TEST(Analysis, FollowsAnEndlessFunctionFromItsEntry) {
  const Probe probe =
      CaptureThrough(HandWritten("LoopsForever"), UNSPOOL_NO_GUESS);
  // Its caller never returns either, and no direct call names its entry.
  ASSERT_EQ(probe.trace.result.count, 2) << probe.trace;
  const unspool_frame& caller = probe.trace.buffer[1];
  EXPECT_EQ(caller.pc, AddressOf(HandWritten("LoopsForever")) + 6);
  EXPECT_EQ(caller.sp, probe.trace.buffer[0].sp + 48);
  EXPECT_EQ(caller.method, UNSPOOL_METHOD_ANALYSIS);
}

TEST(Analysis, IsMarkedAndCanBeTurnedOffAlsoOnceCached) {
  const Library library(FixturePath("no_cfi_gcc.so"));
  Relay* relay = library.Get<Relay>("SavesRegisters");
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(CaptureThrough(relay, kNeither).stopped_in_relay());
    EXPECT_TRUE(CaptureThrough(relay, UNSPOOL_NO_ANALYSIS).stopped_in_relay());
    const Probe probe = CaptureThrough(relay);
    EXPECT_EQ(probe.caller_index(), 1) << probe.trace;
    EXPECT_EQ(probe.caller_method(), UNSPOOL_METHOD_ANALYSIS);
  }
}

TEST(Guess, TakesAFrameRecordIsMarkedAndCanBeTurnedOff) {
  Relay* relay = HandWritten("OpaqueWithFramePointer");
  for (const unsigned options : {0U, UNSPOOL_NO_ANALYSIS}) {
    const Probe probe = CaptureThrough(relay, options);
    EXPECT_EQ(probe.caller_index(), 1) << probe.trace;
    EXPECT_EQ(probe.caller_method(), UNSPOOL_METHOD_GUESS);
  }
  EXPECT_TRUE(CaptureThrough(relay, UNSPOOL_NO_GUESS).stopped_in_relay());
}

TEST(Guess, FindsTheEntryOfAFunctionThatWasCalledThroughAPointer) {
  const Probe probe = CaptureThrough(HandWritten("LoopsForever"));
  EXPECT_EQ(probe.caller_index(), 2) << probe.trace;
  EXPECT_EQ(probe.caller_method(), UNSPOOL_METHOD_GUESS);
}

TEST(Guess, NeitherSkipsNorInventsAFrame) {
  for (const char* name : {"OpaqueWithoutFramePointer", "OpaqueWithDataInFp"}) {
    const Probe probe = CaptureThrough(HandWritten(name));
    EXPECT_TRUE(probe.stopped_in_relay()) << name << probe.trace;
  }
}

// A page of anonymous code, with nothing mapped on either side.
class CodePage {
 public:
  void Fill(std::span<const uint8_t> code) const {
    memory_.Protect(PROT_READ | PROT_WRITE);
    std::memcpy(memory_.bytes().data(), code.data(), code.size());
    memory_.Protect(PROT_READ | PROT_EXEC);
  }
  uintptr_t start() const { return memory_.begin(); }

  static constexpr size_t kSize = 4096;

 private:
  GuardedMemory memory_{kSize};
};

TEST(Guess, TakesTheTopOfTheStackOnlyIfThatCallLeadsHere) {
  const CodePage page;
  // call .+7; ud2; and then traps, which the analysis cannot leave.
  std::vector<uint8_t> code = {0xe8, 2, 0, 0, 0, 0x0f, 0x0b};
  code.resize(CodePage::kSize, 0xcc);
  page.Fill(code);
  const GuardedMemory stack;
  stack.words()[1] = page.start() + 5;
  const auto frames_from = [&](uintptr_t offset) {
    return TraceOfRegisters({.pc = page.start() + offset,
                             .sp = stack.begin() + 8,
                             .fp = 0,
                             .is_return_address = 0,
                             .other_known = 0,
                             .other = {}});
  };
  const FullTrace near = frames_from(20);
  ASSERT_EQ(near.result.count, 2) << near;
  EXPECT_EQ(near.buffer[1].pc, page.start() + 5);
  EXPECT_EQ(near.buffer[1].method, UNSPOOL_METHOD_GUESS);
  EXPECT_EQ(frames_from(3000).result.count, 1);
}

TEST(AnonymousCode, IsAnalysedAfreshOnceReplaced) {
  const CodePage page;
  for (const uint8_t size : {8, 40, 8, 104}) {
    page.Fill(std::array<uint8_t, 17>{0x48, 0x83, 0xec, size,  // sub rsp, size
                                      0x48, 0x89, 0xf8,        // mov rax, rdi
                                      0x48, 0x89, 0xf7,        // mov rdi, rsi
                                      0xff, 0xd0,              // call rax
                                      0x48, 0x83, 0xc4, size,  // add rsp, size
                                      0xc3});
    const Probe probe = CaptureThrough(reinterpret_cast<Relay*>(page.start()));
    ASSERT_EQ(probe.caller_index(), 1) << probe.trace;
    EXPECT_EQ(probe.trace.buffer[1].sp - probe.trace.buffer[0].sp, size + 8U);
  }
}

// Random bytes seldom run far, so most are from instructions that matter.
std::vector<uint8_t> JunkCode(std::mt19937& random) {
  static constexpr std::array<uint8_t, 24> kFavourites = {
      0x48, 0x48, 0x89, 0x8b, 0x8d, 0x83, 0x81, 0xc4, 0xec, 0xe4, 0xe5, 0x24,
      0x55, 0x5d, 0x54, 0x5c, 0xc9, 0x74, 0xeb, 0xe8, 0xff, 0x00, 0x63, 0x01};
  std::vector<uint8_t> code(CodePage::kSize);
  for (uint8_t& byte : code) {
    byte = random() % 4 == 0 ? random()
                             : kFavourites[random() % kFavourites.size()];
  }
  return code;
}

// The two differ only in their first and last instructions, far from the call.
TEST(AnonymousCode, KeptRuleEndsWhenAnyByteThatItCameFromChanges) {
  const GuardedMemory memory(8192);
  memory.Protect(PROT_READ | PROT_WRITE | PROT_EXEC);
  // sub rsp, size; nop...; xchg rdi, rsi; call rsi; nop...; add rsp, size; ret.
  const auto write = [&](size_t start, char size) {
    const std::string code = std::string("\x48\x83\xec") + size +
                             std::string(600, '\x90') + "\x48\x87\xf7\xff\xd6" +
                             std::string(600, '\x90') + "\x48\x83\xc4" + size +
                             "\xc3";
    std::memcpy(&memory.bytes()[start], code.data(), code.size());
  };
  // The second ends on another page than its call.
  for (const size_t start : {0, 4096 - 700}) {
    for (const char size : {8, 8, 40, 40, 8, 24}) {
      write(start, size);
      const Probe probe =
          CaptureThrough(reinterpret_cast<Relay*>(memory.begin() + start));
      ASSERT_EQ(probe.caller_index(), 1) << probe.trace;
      EXPECT_EQ(probe.trace.buffer[1].sp - probe.trace.buffer[0].sp, size + 8U);
    }
  }
}

TEST(AnonymousCode, JunkInventsNoFrameAndKeepsErrno) {
  std::mt19937 random(1);
  const CodePage page;
  const GuardedMemory stack(4096);
  int rows = 0;
  for (int round = 0; round < 8; ++round) {
    const std::vector<uint8_t> junk = JunkCode(random);
    page.Fill(junk);
    // Small numbers and pointers to the stack: nothing that follows a call.
    for (uintptr_t& word : stack.words()) {
      word = random() % 2 * stack.begin() + random() % 4096;
    }
    ByteSource bytes(junk, page.start());
    for (uintptr_t offset = round; offset < CodePage::kSize; offset += 9) {
      unspool_registers registers = {};
      registers.pc = page.start() + offset;
      registers.sp = stack.begin() + random() % 512 * 8;
      registers.fp = stack.begin() + random() % 512 * 8;
      registers.is_return_address = offset % 2;
      errno = EDOM;
      const FullTrace trace = TraceOfRegisters(registers);
      ASSERT_EQ(errno, EDOM);
      ASSERT_EQ(trace.result.count, 1) << trace;
      cfi::Row row;
      rows += InferRow(bytes, {registers.pc}, &row) != cfi::Inference::kNone;
    }
  }
  EXPECT_GT(rows, 10) << "the junk never reached a return";
}

FullTrace trace_in_handler;

TEST(SignalReturn, IsRecognisedByItsCode) {
  // The kernel's struct sigaction: glibc would put in its own trampoline.
  constexpr uint64_t kHasRestorer = 0x04000000;
  const struct {
    void (*handler)(int);
    uint64_t flags;
    Relay* restorer;
    uint64_t mask;
  } action = {[](int) {
                trace_in_handler.result = unspool_capture(
                    trace_in_handler.buffer.data(), kMaxFrames, 0, kNeither);
              },
              kHasRestorer, HandWritten("SignalReturn"), 0};
  ASSERT_EQ(syscall(SYS_rt_sigaction, SIGUSR2, &action, nullptr, 8), 0);
  FullTrace outside;
  outside.result = LibgccCapture(outside.buffer.data(), kMaxFrames, 1, 0);
  ASSERT_EQ(raise(SIGUSR2), 0);
  EXPECT_TRUE(EndsWith(trace_in_handler.frames(), outside.frames()))
      << trace_in_handler;
  EXPECT_THAT(trace_in_handler.frames(),
              testing::Contains(testing::Field(&unspool_frame::method,
                                               UNSPOOL_METHOD_SIGNAL_FRAME)));
}

struct Thresholds {
  const char* soname;
  // Percentages with no answer.
  double instructions;
  double return_addresses;
  double disagreement;
};

// bench/analysis_agreement_bench.cc takes every instruction.
TEST(Agreement, WithTheCfiOfRealLibraries) {
  for (const Thresholds& most : {Thresholds{"libc.so.6", 6, 20, 0.1},
                                 Thresholds{"libstdc++.so.6", 12, 30, 0.3},
                                 Thresholds{"libcrypto.so.3", 4, 7, 0.1},
                                 Thresholds{"libsqlite3.so.0", 3, 7, 0.1}}) {
    SCOPED_TRACE(most.soname);
    const LibraryAgreement found = MeasureAgreement(most.soname, 2000);
    for (const auto& [tally, most_unanswered] :
         {std::pair(found.instructions, most.instructions),
          std::pair(found.return_addresses, most.return_addresses)}) {
      std::cout << most.soname << ' ' << tally << '\n';
      EXPECT_GT(tally.total(), 1000);
      EXPECT_LE(tally.Percent(tally.no_answer), most_unanswered);
      EXPECT_LE(tally.Percent(tally.disagree), most.disagreement)
          << testing::PrintToString(tally.disagreements);
    }
  }
}

}  // namespace
}  // namespace unspool::test
