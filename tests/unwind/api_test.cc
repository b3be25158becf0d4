// What the public headers promise, call by call.
#include <dlfcn.h>
#include <execinfo.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unspool/unspool.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <filesystem>
#include <set>
#include <string>
#include <thread>
#include <unspool/unspool.hpp>
#include <vector>

#include "tests/support/isolation.h"
#include "tests/support/library.h"
#include "tests/support/machine.h"
#include "tests/support/signals.h"
#include "tests/support/trace.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

using ::testing::AnyOf;

constexpr uintptr_t kUntouched = 0x5a5a;

void ExpectSameAsGlibc() {
  // A sanitizer's wrapper around backtrace would add a frame of its own.
  const Library libc("libc.so.6");
  const std::array functions = {unspool_backtrace,
                                libc.Get<int(void**, int)>("backtrace")};
  std::array<std::vector<void*>, 2> traces;
  // No compiler unrolls over an atomic, so this stays one call instruction.
  for (std::atomic<int> i = 0; i < 2; ++i) {
    traces[i].resize(8192);
    traces[i].resize(functions[i](traces[i].data(), 8192));
  }
  EXPECT_GE(traces[1].size(), 4U);
  EXPECT_EQ(traces[0], traces[1]);
}

[[gnu::noinline]] void AtDepth(int depth, void (*body)()) {
  depth == 0 ? body() : AtDepth(depth - 1, body);
  asm volatile("");  // Prevents a tail call.
}

TEST_BOTH_WAYS(Backtrace, EqualsGlibcs) {
  ExpectSameAsGlibc();
  std::thread(ExpectSameAsGlibc).join();
  RunInHandler([](ucontext_t& /*context*/) { ExpectSameAsGlibc(); });
  for (const int depth : {5000, 3, 5001}) AtDepth(depth, ExpectSameAsGlibc);
}

// Every `max` from 0 to beyond the truth's length, for all three context calls.
void ExpectEveryWindowOf(Frames truth, const ucontext_t& context, int skip) {
  const Frames rest = truth.subspan(std::min<size_t>(skip, truth.size()));
  const unspool_registers registers = RegistersOf(context);
  for (int max = 0; max <= std::ssize(truth) + 1; ++max) {
    SCOPED_TRACE(testing::Message() << "max " << max << ", skip " << skip);
    const Frames expected = rest.first(std::min<size_t>(max, rest.size()));
    for (const bool bare_registers : {false, true}) {
      FullTrace trace;
      unspool_frame* frames = trace.buffer.data();
      frames[max].pc = kUntouched;
      trace.result =
          bare_registers
              ? unspool_capture_registers(&registers, frames, max, skip, 0)
              : unspool_capture_context(&context, frames, max, skip, 0);
      EXPECT_EQ(trace.frames().size(), expected.size());
      EXPECT_EQ(CommonPrefix(trace.frames(), expected), expected.size());
      EXPECT_EQ(trace.result.end, expected.size() < rest.size()
                                      ? UNSPOOL_END_BUFFER_FULL
                                      : UNSPOOL_END_ROOT);
      EXPECT_EQ(trace.result.address, 0U);
      EXPECT_EQ(frames[max].pc, kUntouched);
    }
    if (skip != 0) continue;
    PcTrace bare;
    bare.pcs[max] = &bare;
    bare.count = unspool_backtrace_context(&context, bare.pcs.data(), max);
    EXPECT_TRUE(bare.HasPcsOf(expected));
    EXPECT_EQ(bare.pcs[max], &bare);
  }
}

TEST_BOTH_WAYS(Capture, HonoursMaxAndSkipFromAContext) {
  RunInHandler([](ucontext_t& context) {
    FullTrace truth;
    truth.result =
        LibgccCaptureContext(&context, truth.buffer.data(), kMaxFrames, 0, 0);
    ASSERT_TRUE(truth.complete());
    const int length = truth.result.count;
    for (const int skip : {0, 1, 2, length - 1, length, length + 1, INT_MAX}) {
      ExpectEveryWindowOf(truth.frames(), context, skip);
    }
  });
}

TEST_BOTH_WAYS(Capture, HonoursMaxAndSkipFromHere) {
  FullTrace callers;
  callers.result = LibgccCapture(callers.buffer.data(), kMaxFrames, 1, 0);
  const int length = callers.result.count;
  for (const int max : {0, 1, length - 1, length, length + 1}) {
    const size_t count = std::min(max, length);
    FullTrace trace;
    trace.buffer[max].pc = kUntouched;
    trace.result = unspool_capture(trace.buffer.data(), max, 1, 0);
    EXPECT_EQ(trace.frames().size(), count);
    EXPECT_EQ(CommonPrefix(trace.frames(), callers.frames()), count);
    EXPECT_EQ(trace.result.end,
              max < length ? UNSPOOL_END_BUFFER_FULL : UNSPOOL_END_ROOT);
    EXPECT_EQ(trace.buffer[max].pc, kUntouched);

    PcTrace bare;
    bare.pcs[max] = &bare;
    EXPECT_EQ(unspool_backtrace(bare.pcs.data(), max), max);
    EXPECT_EQ(bare.pcs[max], &bare);
  }
}

// The method by which the caller of `shape` is found on a second walk.
uint32_t MethodOutOf(const char* build, const char* shape) {
  const Library library(FixturePath(build));
  PrepareIfAsked();
  Comparison seen;
  library.Get<Relay>(shape)(Comparison::CaptureInto, &seen);
  library.Get<Relay>(shape)(Comparison::CaptureInto, &seen);
  EXPECT_TRUE(seen.Agrees()) << seen;
  EXPECT_EQ(seen.actual.buffer[0].method, UNSPOOL_METHOD_REGISTERS);
  const Frames frames = seen.actual.frames();
  for (size_t i = 1; i < frames.size(); ++i) {
    if (IsIn(frames[i - 1].pc, build)) return frames[i].method;
  }
  return UNSPOOL_METHOD_REGISTERS;
}

TEST_BOTH_WAYS(Capture, SaysHowEachFrameWasFound) {
  const uint32_t with_pointer = MethodOutOf("gcc_O2_fp.so", "Plain");
  const uint32_t without = MethodOutOf("gcc_O2_nofp.so", "Plain");
  if (is_prepared_run) {
    EXPECT_EQ(with_pointer, UNSPOOL_METHOD_FRAME_POINTER);
    EXPECT_EQ(without, UNSPOOL_METHOD_TABLE);
  } else {
    EXPECT_THAT(with_pointer,
                AnyOf(UNSPOOL_METHOD_FRAME_POINTER, UNSPOOL_METHOD_CFI));
    EXPECT_THAT(without, AnyOf(UNSPOOL_METHOD_TABLE, UNSPOOL_METHOD_CFI));
  }
  EXPECT_EQ(MethodOutOf("gcc_O0_fp.so", "OverAlignedAlloca"),
            UNSPOOL_METHOD_CFI);
}

TEST_ISOLATED(Capture, RejectsInvalidArguments) {
  ucontext_t context;
  ASSERT_EQ(getcontext(&context), 0);
  const unspool_registers registers = RegistersOf(context);
  unspool_frame frame = {kUntouched, 0, 0, 0};
  constexpr unsigned kUnknownOption = 1U << 31;
  errno = EDOM;
  for (const unspool_result& result : {
           unspool_capture(nullptr, 1, 0, 0),
           unspool_capture(&frame, -1, 0, 0),
           unspool_capture(&frame, 1, -1, 0),
           unspool_capture(&frame, 1, 0, kUnknownOption),
           unspool_capture_context(nullptr, &frame, 1, 0, 0),
           unspool_capture_context(&context, nullptr, 1, 0, 0),
           unspool_capture_context(&context, &frame, -1, 0, 0),
           unspool_capture_context(&context, &frame, 1, -1, 0),
           unspool_capture_context(&context, &frame, 1, 0, kUnknownOption),
           unspool_capture_registers(nullptr, &frame, 1, 0, 0),
           unspool_capture_registers(&registers, nullptr, 1, 0, 0),
           unspool_capture_registers(&registers, &frame, -1, 0, 0),
           unspool_capture_registers(&registers, &frame, 1, -1, 0),
           unspool_capture_registers(&registers, &frame, 1, 0, kUnknownOption),
       }) {
    EXPECT_EQ(result.end, UNSPOOL_END_INVALID_ARGUMENT);
    EXPECT_EQ(result.count, 0);
    EXPECT_EQ(result.address, 0U);
  }
  void* pc = nullptr;
  EXPECT_EQ(unspool_backtrace(nullptr, 1), 0);
  EXPECT_EQ(unspool_backtrace(&pc, -1), 0);
  EXPECT_EQ(unspool_backtrace_context(nullptr, &pc, 1), 0);
  EXPECT_EQ(unspool_backtrace_context(&context, nullptr, 1), 0);
  EXPECT_EQ(unspool_backtrace_context(&context, &pc, -1), 0);
  EXPECT_EQ(frame.pc, kUntouched);
  EXPECT_EQ(pc, nullptr);
  EXPECT_EQ(errno, EDOM);
}

void ExpectDistinctNames(const char* (*name_of)(uint32_t), uint32_t last) {
  std::set<std::string> names = {"", "unknown"};
  for (uint32_t value = 0; value <= last; ++value) {
    EXPECT_TRUE(names.insert(name_of(value)).second) << value;
  }
  EXPECT_STREQ(name_of(1000), "unknown");
  EXPECT_STREQ(name_of(UINT32_MAX), "unknown");
}

TEST_ISOLATED(Names, AreDistinct) {
  ExpectDistinctNames(unspool_end_name, UNSPOOL_END_INVALID_ARGUMENT);
  ExpectDistinctNames(unspool_method_name, UNSPOOL_METHOD_FAILED_CALL);
}

std::string BuildIdText(const Location<>& location) {
  std::string text;
  for (const uint8_t byte :
       std::span(location.build_id(), location.build_id_size())) {
    text += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  }
  return text;
}

std::string BuildIdByReadelf(const std::string& path) {
  const std::string label = "Build ID: ";
  const std::string notes = OutputOf({"readelf", "--notes", path});
  const size_t found = notes.find(label);
  if (found == std::string::npos) return "";
  const size_t begin = found + label.size();
  return notes.substr(begin, notes.find('\n', begin) - begin);
}

void ExpectLocated(void* address, const std::filesystem::path& file) {
  Dl_info info = {};
  link_map* module = nullptr;
  ASSERT_NE(dladdr1(address, &info, reinterpret_cast<void**>(&module),
                    RTLD_DL_LINKMAP),
            0);
  const Location<> location(AddressOf(address));
  ASSERT_TRUE(location.found()) << file;
  EXPECT_EQ(location.offset(), AddressOf(address) - module->l_addr);
  EXPECT_TRUE(std::filesystem::equivalent(location.path(), file))
      << location.path() << " is not " << file;
  EXPECT_EQ(BuildIdText(location), BuildIdByReadelf(file));
}

TEST_BOTH_WAYS(Locate, FindsTheExecutableAndLibraries) {
  ExpectLocated(reinterpret_cast<void*>(ExpectLocated),
                std::filesystem::read_symlink("/proc/self/exe"));
  Dl_info libc = {};
  ASSERT_NE(dladdr(reinterpret_cast<void*>(getppid), &libc), 0);
  ExpectLocated(reinterpret_cast<void*>(getppid), libc.dli_fname);
  for (const char* file : {"twin_256_sha1.so", "twin_256_none.so"}) {
    const Library library(FixturePath(file));
    PrepareIfAsked();
    ExpectLocated(library.Get<void>("Plain"), FixturePath(file));
  }
}

TEST_BOTH_WAYS(Locate, FindsTheVdso) {
  const uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
  if (vdso == 0) GTEST_SKIP() << "there is no vDSO";
  const Library library("linux-vdso.so.1");
  const uintptr_t pc = AddressOf(library.Get<void>("__vdso_clock_gettime"));
  const Location<> location(pc);
  ASSERT_TRUE(location.found());
  EXPECT_EQ(location.path(), "[vdso]");
  EXPECT_EQ(location.offset(), pc - vdso);
}

TEST_BOTH_WAYS(Locate, KnowsNothingOutsideModules) {
  uintptr_t unloaded = 0;
  {
    const Library library(FixturePath("twin_256_sha1.so"));
    PrepareIfAsked();
    unloaded = AddressOf(library.Get<void>("Plain"));
    ASSERT_TRUE(Location<>(unloaded).found());
  }
  unspool_location location = {};
  location.size = sizeof location;
  for (const uintptr_t pc :
       {uintptr_t{0}, UINTPTR_MAX, AddressOf(&location), unloaded}) {
    EXPECT_EQ(unspool_locate(pc, &location, nullptr, 0), ENOENT) << pc;
  }
}

TEST_ISOLATED(Locate, CutsThePathToFit) {
  for (const uintptr_t pc : {AddressOf(ExpectLocated), AddressOf(getppid)}) {
    const std::string whole(Location<>(pc).path());
    ASSERT_GT(whole.size(), 4U);
    unspool_location location = {};
    location.size = sizeof location;
    EXPECT_EQ(unspool_locate(pc, &location, nullptr, 0), 0);
    EXPECT_EQ(location.path_length, whole.size());
    for (const size_t capacity :
         {size_t{1}, size_t{4}, whole.size(), whole.size() + 1}) {
      std::string path(capacity + 1, '#');
      EXPECT_EQ(unspool_locate(pc, &location, path.data(), capacity), 0);
      EXPECT_EQ(location.path_length, whole.size());
      EXPECT_EQ(path, whole.substr(0, capacity - 1) + '\0' + '#');
    }
    const Location<4> cut(pc);
    EXPECT_FALSE(cut.path_is_whole());
    EXPECT_EQ(cut.path(), whole.substr(0, 3));
  }
}

TEST_ISOLATED(Locate, RejectsInvalidArguments) {
  const uintptr_t pc = AddressOf(getppid);
  unspool_location location = {};
  EXPECT_EQ(unspool_locate(pc, nullptr, nullptr, 0), EINVAL);
  EXPECT_EQ(unspool_locate(pc, &location, nullptr, 0), EINVAL);
  location.size = sizeof location;
  EXPECT_EQ(unspool_locate(pc, &location, nullptr, 1), EINVAL);
}

TEST_ISOLATED(Identify, TellsModulesApartAndNeedsItsSize) {
  const unspool_frame in_libc = {AddressOf(dlsym(RTLD_NEXT, "getppid")), 0,
                                 UNSPOOL_METHOD_GUESS, 0};
  unspool_frame own = {};
  unspool_capture(&own, 1, 0, 0);
  unspool_module libc = {};
  EXPECT_EQ(unspool_identify(&in_libc, &libc), EINVAL);
  libc.size = sizeof libc;
  unspool_module program = libc;
  ASSERT_EQ(unspool_identify(&in_libc, &libc), 0);
  ASSERT_EQ(unspool_identify(&own, &program), 0);
  Dl_info loaded = {};
  ASSERT_NE(dladdr(reinterpret_cast<void*>(in_libc.pc), &loaded), 0);
  EXPECT_EQ(libc.header, AddressOf(loaded.dli_fbase));
  EXPECT_EQ(program.is_permanent, 1U);
  EXPECT_NE(program.id, libc.id);
}

TEST(Version, IsTheSameAsTextAndAsANumber) {
  EXPECT_EQ(std::to_string(UNSPOOL_VERSION_NUMBER / 10000) + "." +
                std::to_string(UNSPOOL_VERSION_NUMBER / 100 % 100) + "." +
                std::to_string(UNSPOOL_VERSION_NUMBER % 100),
            UNSPOOL_VERSION);
}

TEST_ISOLATED(CxxHeader, TraceStartsInTheCaller) {
  FullTrace truth;
  truth.result = LibgccCapture(truth.buffer.data(), kMaxFrames, 0, 0);
  Trace<64> trace;
  EXPECT_TRUE(trace.empty());
  EXPECT_FALSE(trace.complete());
  trace.Capture();
  ASSERT_TRUE(trace.complete());
  EXPECT_EQ(trace.size(), truth.frames().size());
  EXPECT_TRUE(
      EndsWith({trace.begin(), trace.end()}, truth.frames().subspan(1)));
  EXPECT_EQ(LookupAddress(trace[1]), truth.buffer[1].pc - 1);

  Trace<1> one;
  one.Capture(2);
  EXPECT_EQ(one.result().end, UNSPOOL_END_BUFFER_FULL);
  EXPECT_EQ(one[0].pc, truth.buffer[2].pc);
}

TEST_ISOLATED(CxxHeader, TraceStartsAtAContextOrRegisters) {
  RunInHandler([](ucontext_t& context) {
    const FullTrace truth = TraceOfContext(&context);
    Trace<64> trace;
    trace.CaptureContext(&context);
    ASSERT_EQ(trace.size(), truth.frames().size());
    EXPECT_EQ(LookupAddress(trace[0]), RegistersOf(context).pc);
    trace.CaptureRegisters(RegistersOf(context), 1);
    ASSERT_EQ(trace.size(), truth.frames().size() - 1);
    EXPECT_TRUE(EndsWith(truth.frames(), {trace.begin(), trace.end()}));
  });
}

}  // namespace
}  // namespace unspool::test
