// __register_frame and its relatives, through //:register_frame.
#include <gtest/gtest.h>
#include <unspool/jit.h>

#include <array>
#include <cstring>
#include <luajit-2.1/lua.hpp>
#include <stdexcept>

#include "tests/jitreg/object/placed_object.h"

extern "C" {
void __register_frame(const void* begin);
void __register_frame_info(const void* begin, void* object);
void __register_frame_info_bases(const void* begin, void* object, void* text,
                                 void* data);
void __register_frame_table(const void* begin);
void __register_frame_info_table(const void* begin, void* object);
void __deregister_frame(const void* begin);
void* __deregister_frame_info(const void* begin);
void* __deregister_frame_info_bases(const void* begin);
}

namespace unspool::test {
namespace {

class Hooks : public testing::Test {
 protected:
  // The CIE, then the FDEs of Outer, Inner and Realigned.
  char* Entry(int index) const {
    char* entry = frames;
    for (uint32_t length = 0; index-- > 0; entry += sizeof length + length) {
      std::memcpy(&length, entry, sizeof length);
    }
    return entry;
  }

  void ExpectKnownToBoth() const {
    const ChainTrace chain(code, kCfiOnly);
    EXPECT_TRUE(chain.IsExact()) << chain;
    const JitPlace place(chain.in_inner - 1);
    EXPECT_EQ(place.location.source, UNSPOOL_JIT_SOURCE_REGISTER_FRAME);
    EXPECT_EQ(place.location.start, code.inner);
    EXPECT_THROW(code.Run([] { throw std::range_error("from the callback"); }),
                 std::range_error);
  }

  void ExpectKnownToNeither() const {
    EXPECT_TRUE(ChainTrace(code, kCfiOnly).StopsInGeneratedCode());
    EXPECT_FALSE(HasCfi({code.inner, 0, 0, 0}));
  }

  PlacedObject object{"executable"};
  ChainCode code = object.Code();
  char* frames = reinterpret_cast<char*>(object.Section(".eh_frame").sh_addr);
  // Room for libgcc's own record.
  std::array<void*, 16> storage = {};
};

TEST_F(Hooks, TakeAWholeSection) {
  __register_frame(frames);
  ExpectKnownToBoth();
  __deregister_frame(frames);
  ExpectKnownToNeither();

  __register_frame_info(frames, &storage);
  ExpectKnownToBoth();
  EXPECT_EQ(__deregister_frame_info(frames), &storage);
  ExpectKnownToNeither();

  __register_frame_info_bases(frames, &storage, nullptr, nullptr);
  ExpectKnownToBoth();
  EXPECT_EQ(__deregister_frame_info_bases(frames), &storage);
  ExpectKnownToNeither();
}

TEST_F(Hooks, TakeATableOfSections) {
  const std::array<const void*, 3> table = {Entry(1), Entry(2), nullptr};
  __register_frame_info_table(&table, &storage);
  const ChainTrace chain(code, kCfiOnly);
  EXPECT_TRUE(chain.IsExact()) << chain;
  EXPECT_EQ(__deregister_frame_info(&table), &storage);
  ExpectKnownToNeither();
  EXPECT_EQ(JitPlace(code.outer).status, UNSPOOL_JIT_NOT_FOUND);

  const std::array<const void*, 2> whole = {frames, nullptr};
  __register_frame_table(&whole);
  ExpectKnownToBoth();
  __deregister_frame(&whole);
  EXPECT_EQ(JitPlace(code.outer).status, UNSPOOL_JIT_NOT_FOUND);
}

TEST_F(Hooks, TakeSingleFdes) {
  __register_frame(Entry(1));
  EXPECT_EQ(JitPlace(code.outer).status, UNSPOOL_JIT_OK);
  EXPECT_EQ(JitPlace(code.inner).status, UNSPOOL_JIT_NOT_FOUND);
  __register_frame(Entry(2));
  __register_frame(Entry(3));
  ExpectKnownToBoth();
  EXPECT_TRUE(ChainTrace(object.Code("Realigned"), kCfiOnly).IsExact());
  for (const int index : {2, 1, 3}) __deregister_frame(Entry(index));
  ExpectKnownToNeither();
}

TEST_F(Hooks, TheCallsBehindThemSayWhatIsWrong) {
  const auto* const unmapped = reinterpret_cast<const void*>(4096);
  EXPECT_EQ(unspool_jit_register_frames(nullptr, nullptr),
            UNSPOOL_JIT_INVALID_ARGUMENT);
  EXPECT_EQ(unspool_jit_register_frames(this, unmapped),
            UNSPOOL_JIT_MALFORMED_CFI);
  EXPECT_EQ(unspool_jit_register_frames(this, Entry(4)),
            UNSPOOL_JIT_CFI_MISSES_CODE);
  EXPECT_EQ(unspool_jit_unregister_frames(this), UNSPOOL_JIT_STALE_HANDLE);

  ASSERT_EQ(unspool_jit_register_frames(this, frames), UNSPOOL_JIT_OK);
  EXPECT_EQ(unspool_jit_register_frames(this, Entry(2)), UNSPOOL_JIT_OVERLAP);
  EXPECT_EQ(unspool_jit_unregister_frames(this), UNSPOOL_JIT_OK);

  Entry(2)[4] += 4;
  EXPECT_EQ(unspool_jit_register_frames(this, frames),
            UNSPOOL_JIT_MALFORMED_CFI);
  ExpectKnownToNeither();
}

TEST_F(Hooks, IgnoreAnFdeThatCallsAWholeAreaOneLeaf) {
  // After the length and the CIE pointer: start, size, no augmentation, rules.
  char* const fde = Entry(1);
  const uint32_t size = 64 << 10;
  std::memcpy(fde + 12, &size, sizeof size);
  std::memset(fde + 17, 0, Entry(2) - (fde + 17));
  EXPECT_EQ(unspool_jit_register_frames(fde, fde), UNSPOOL_JIT_CFI_MISSES_CODE);
  EXPECT_TRUE(ChainTrace(code, kCfiOnly).StopsInGeneratedCode());
}

// What a C function sees that a hot Lua loop calls through the FFI.
struct LuaCalls {
  static void Record(LuaCalls* self) {
    const uintptr_t caller = AddressOf(__builtin_return_address(0));
    const bool is_compiled = !IsIn(caller, "libluajit");
    FullTrace& trace = is_compiled ? self->compiled : self->interpreted;
    if (trace.result.count != 0) return;
    trace.result =
        unspool_capture(trace.buffer.data(), kMaxFrames, 0, self->options);
    if (is_compiled) self->in_trace = caller;
  }

  unsigned options;
  FullTrace interpreted = {};
  FullTrace compiled = {};
  uintptr_t in_trace = 0;
};

constexpr char kHotLoop[] = R"lua(
  local record, calls = ...
  local ffi = require("ffi")
  record, calls = ffi.cast("void (*)(void*)", record), ffi.cast("void*", calls)
  for i = 1, 300 do record(calls) end
)lua";

TEST(LuaJit, ItsOneLargeFdeGivesNoWrongFrame) {
  for (const unsigned options : {kCfiOnly, UNSPOOL_NO_GUESS, 0U}) {
    SCOPED_TRACE(options);
    LuaCalls calls = {options};
    lua_State* const lua = luaL_newstate();
    luaL_openlibs(lua);
    ASSERT_EQ(luaL_loadstring(lua, kHotLoop), 0);
    lua_pushlightuserdata(lua, reinterpret_cast<void*>(LuaCalls::Record));
    lua_pushlightuserdata(lua, &calls);
    ASSERT_EQ(lua_pcall(lua, 2, 0, 0), 0) << lua_tostring(lua, -1);
    ASSERT_NE(calls.in_trace, 0);
    EXPECT_TRUE(HasCfi({calls.in_trace, 0, 0, 1}));
    EXPECT_EQ(JitPlace(calls.in_trace).status, UNSPOOL_JIT_NOT_FOUND);
    lua_close(lua);

    // A trace runs in the interpreter's frame, so both have the same callers.
    ASSERT_TRUE(calls.interpreted.complete()) << calls.interpreted;
    const Frames frames = calls.compiled.frames();
    ASSERT_GE(frames.size(), 2) << calls.compiled;
    EXPECT_EQ(frames[1].pc, calls.in_trace);
    if (frames.size() == 2) {
      EXPECT_EQ(calls.compiled.result.end, UNSPOOL_END_NO_RULE);
    } else {
      EXPECT_TRUE(EndsWith(calls.interpreted.frames(), frames.subspan(2)))
          << calls.compiled << calls.interpreted;
    }
  }
}

}  // namespace
}  // namespace unspool::test
