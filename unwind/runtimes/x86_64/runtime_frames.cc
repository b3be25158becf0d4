#include "unwind/runtimes/runtime_frames.h"

#include <algorithm>
#include <string_view>

namespace unspool::cpu {
namespace {

// `record` holds the caller's rbp, and above that the return address.
bool LeaveByRecord(uint64_t record, StackMemory& memory,
                   cfi::Registers* caller) {
  uint64_t rbp = 0;
  uint64_t pc = 0;
  if (!memory.ReadWord(record, &rbp) || !memory.ReadWord(record + 8, &pc))
    return false;
  caller->ForgetAll();
  caller->Set(kRip, pc);
  caller->Set(kRsp, record + 16);
  caller->Set(kRbp, rbp);
  return true;
}

bool LeaveFrameless(uint64_t slot, StackMemory& memory,
                    cfi::Registers* caller) {
  uint64_t pc = 0;
  if (!memory.ReadWord(slot, &pc)) return false;
  caller->ForgetAll();
  caller->Set(kRip, pc);
  caller->Set(kRsp, slot + 8);
  return true;
}

// 0 unless rbp points a little way up the stack, with `room` bytes below it.
uint64_t FrameRecordOf(const cfi::Registers& registers, uint64_t room) {
  if (!registers.Has(kRbp)) return 0;
  const uint64_t rbp = registers.Get(kRbp);
  return rbp % 8 == 0 && rbp - room - registers.sp() < kMaxRuntimeFrameSize
             ? rbp
             : 0;
}

// From HotSpot's src/hotspot/cpu/x86/frame_x86.hpp:
//
//   rbp + 8   return address
//   rbp       caller's rbp
//   rbp - 8   caller's sp, from before an adapter made room for arguments
//   rbp - 16  sp during a call to a Java method, or else 0
bool StepInInterpreter(const WalkFrame& callee, StackMemory& memory,
                       cfi::Registers* caller) {
  constexpr uint64_t kFixedPartSize = 64;
  const uint64_t record = FrameRecordOf(callee.registers, kFixedPartSize);
  uint64_t sender_sp = 0;
  uint64_t last_sp = 0;
  if (record == 0 || !memory.ReadWord(record - 8, &sender_sp) ||
      !memory.ReadWord(record - 16, &last_sp))
    return false;
  // In a method's entry or exit, rbp is still or again that of a caller.
  if (!callee.code().is_return_address() && last_sp != 0) return false;
  if (sender_sp <= record || !LeaveByRecord(record, memory, caller))
    return false;
  caller->Set(kRsp, sender_sp);
  return true;
}

// An epilogue is add rsp; pop rbp; a poll for safepoints of 13 bytes; ret. The
// poll's slow path, out of line, has no frame either.
[[gnu::noinline]] bool MayHaveNoFrame(MemoryReader reader, uint64_t pc) {
  constexpr uint8_t kReturn = 0xc3;
  uint8_t bytes[15];
  return !reader.Read(pc, &bytes) ||
         std::ranges::find(bytes, kReturn) != std::end(bytes);
}

}  // namespace

bool KnowsRuntimeFrames() { return true; }

// rbp is saved first, whether or not it then serves as a frame pointer.
bool LeaveFixedFrame(const hotspot::Code& code, const cfi::Registers& callee,
                     StackMemory& memory, cfi::Registers* caller) {
  // A frame is aligned, but an intrinsic may push a word for a while.
  return LeaveByRecord(AlignUp(callee.sp(), 16) + code.frame_size - 16, memory,
                       caller);
}

bool StepInHotSpot(MemoryReader reader, const hotspot::Code& code,
                   const WalkFrame& callee, StackMemory& memory,
                   cfi::Registers* caller) {
  const bool is_in_call = callee.code().is_return_address();
  const uint64_t pc = callee.registers.pc();
  switch (code.kind) {
    case hotspot::Code::Kind::kInterpreter:
      return StepInInterpreter(callee, memory, caller);
    case hotspot::Code::Kind::kStubRoutine:
      return is_in_call && LeaveFrameRecord(callee.registers, memory, caller);
    case hotspot::Code::Kind::kFixedFrame:
      return (is_in_call ||
              (pc >= code.frame_is_built_at && !MayHaveNoFrame(reader, pc))) &&
             LeaveFixedFrame(code, callee.registers, memory, caller);
  }
  return false;
}

// The interpreter passes its sp in r13: see prepare_to_jump_from_interpreted,
// in src/hotspot/cpu/x86/interp_masm_x86.cpp.
bool LeaveHotSpotEntry(const cfi::Registers& callee, StackMemory& memory,
                       cfi::Registers* caller) {
  if (!callee.Has(kR13) || !callee.Has(kRbp) ||
      callee.Get(kR13) != callee.sp() + 8 ||
      !LeaveFrameless(callee.sp(), memory, caller))
    return false;
  caller->Set(kRbp, callee.Get(kRbp));
  return true;
}

bool LeaveFrameRecord(const cfi::Registers& callee, StackMemory& memory,
                      cfi::Registers* caller) {
  const uint64_t record = FrameRecordOf(callee, 0);
  return record != 0 && LeaveByRecord(record, memory, caller);
}

bool StepInV8(const cfi::Registers& callee, StackMemory& memory,
              cfi::Registers* caller) {
  const uint64_t record = FrameRecordOf(callee, 8);
  uint64_t mark = 0;
  return record != 0 && memory.ReadWord(record - 8, &mark) &&
         IsV8FrameMark(mark) && LeaveByRecord(record, memory, caller);
}

// Optimized code first checks that it has not been discarded, which leaves sp
// alone. Then comes push rbp; mov rbp, rsp.
cfi::CompactRule RuleInV8Prologue(ByteSource& code, uint64_t pc) {
  constexpr std::string_view kPrologue = "\x55\x48\x89\xe5";
  char bytes[24];
  const size_t at = code.Read(pc - 1, &bytes)
                        ? std::string_view(bytes, sizeof bytes).find(kPrologue)
                        : std::string_view::npos;
  // After a return, it would be the next function's.
  if (at == std::string_view::npos ||
      std::string_view(bytes, at).find_first_of("\xc2\xc3", 1) !=
          std::string_view::npos)
    return cfi::CompactRule::None();
  return cfi::CompactRule::FromFrameSize(at == 0 ? 8 : 0, 0);
}

// See BaselineCompiler::Prologue, in V8's
// src/baseline/x64/baseline-compiler-x64-inl.h. The code is aligned.
//
//   mov ebx, frame size   or  xor ebx, ebx
//   mov r12, bytecode
//   call rel32            or  call [r13 + disp32]
uint64_t FindV8BaselinePrologueCall(MemoryReader reader, uint64_t pc) {
  // Where those instructions can start or end. This spares most reads.
  constexpr uint32_t kBoundaries = 1 | 1 << 2 | 1 << 5 | 1 << 12 | 1 << 15 |
                                   1 << 17 | 1 << 19 | 1 << 20 | 1 << 22;
  const uint64_t start = AlignDown(pc, 32);
  char bytes[16];
  if ((kBoundaries >> (pc - start) & 1) == 0 || !reader.Read(start, &bytes))
    return 0;
  const std::string_view code(bytes, sizeof bytes);
  const size_t move = code.starts_with("\x33\xdb") ? 2 : 5;
  const size_t call = move + 10;
  const size_t end = call + (code[call] == '\xe8' ? 5 : 7);
  return (move == 2 || code[0] == '\xbb') && code[move] == '\x49' &&
                 code[move + 1] == '\xbc' &&
                 (code[call] == '\xe8' || code[call] == '\x41') &&
                 pc <= start + end
             ? start + call
             : 0;
}

// Its caller pops the two registers that it takes: pop rdi; pop rbx.
bool MayReturnFromV8WriteBarrier(MemoryReader reader, uint64_t return_address) {
  uint16_t code = 0;
  return reader.Read(return_address, &code) && code == 0x5b5f;
}

// See PadAndAlignCode, in V8's src/snapshot/embedded/embedded-data.h.
bool IsStartOfV8Builtin(MemoryReader reader, uint64_t address) {
  constexpr uint8_t kInt3 = 0xcc;
  uint8_t before = 0;
  return address % 32 == 0 && reader.Read(address - 1, &before) &&
         before == kInt3;
}

namespace {

// Of LuaJIT 2.1 with 64-bit references, which is its default: CFRAME_OFS_L,
// CFRAME_OFS_PREV, CFRAME_OFS_RET less 8 and CFRAME_RAWMASK in src/lj_frame.h,
// and lua_State::cframe in src/lj_obj.h.
constexpr uint64_t kStateInCFrame = 16;
constexpr uint64_t kPreviousInCFrame = 32;
constexpr uint64_t kRecordInCFrame = 64;
constexpr uint64_t kCFrameInState = 80;
constexpr uint64_t kCFrameFlags = 3;

// An area of traces starts on 64 KiB with a link and its size: MCLink, in
// src/lj_mcode.c.
bool IsInTraceArea(MemoryReader reader, uint64_t pc) {
  constexpr uint64_t kAlignment = 64 << 10;
  constexpr uint64_t kMaxSize = 16 << 20;
  uint64_t size = 0;
  return reader.Read(AlignDown(pc, kAlignment) + 8, &size) &&
         size % 4096 == 0 && size > pc % kAlignment && size <= kMaxSize;
}

// A real C frame points to a Lua state whose list of C frames contains it.
bool IsCFrame(MemoryReader reader, uint64_t address, StackMemory& memory) {
  constexpr int kMaxNested = 8;
  uint64_t state = 0;
  uint64_t listed = 0;
  if (!memory.ReadWord(address + kStateInCFrame, &state) || state % 8 != 0 ||
      state < 4096 || state >> 47 != 0 ||
      !reader.Read(state + kCFrameInState, &listed)) {
    return false;
  }
  for (int i = 0; i < kMaxNested; ++i) {
    listed &= ~kCFrameFlags;
    if (listed >= address || listed == 0 ||
        !memory.ReadWord(listed + kPreviousInCFrame, &listed))
      break;
  }
  return listed == address;
}

}  // namespace

// A trace is jumped to, and runs just below the interpreter's C frame.
bool StepInLuaJitTrace(MemoryReader reader, const cfi::Registers& callee,
                       StackMemory& memory, cfi::Registers* caller) {
  constexpr uint64_t kMaxSpillSize = 1088;
  if (!IsInTraceArea(reader, callee.pc())) return false;
  for (uint64_t frame = AlignUp(callee.sp(), 16);
       frame - callee.sp() < kMaxSpillSize; frame += 16) {
    if (IsCFrame(reader, frame, memory))
      return LeaveByRecord(frame + kRecordInCFrame, memory, caller);
  }
  return false;
}

namespace {

// A frame that has any size starts with a frame record, once its prologue has
// run.
bool LeaveGoFrame(uint64_t size, const WalkFrame& callee, StackMemory& memory,
                  cfi::Registers* caller) {
  const cfi::Registers& registers = callee.registers;
  const uint64_t slot = registers.sp() + size;
  if (size != 0 && (registers.Has(kRbp) ? registers.Get(kRbp) == slot - 8
                                        : callee.code().is_return_address()))
    return LeaveByRecord(slot - 8, memory, caller);
  if (!LeaveFrameless(slot, memory, caller)) return false;
  if (size == 0 && registers.Has(kRbp)) caller->Set(kRbp, registers.Get(kRbp));
  return true;
}

// asmcgocall, in Go's src/runtime/asm_amd64.s, keeps the goroutine and below it
// the depth of its stack, since a call back into Go may move that stack. Their
// offset in its frame depends on the Go release. A goroutine's struct g starts
// with its stack's bounds.
bool LeaveCallToC(uint64_t size, const cfi::Registers& callee,
                  StackMemory& memory, cfi::Registers* caller) {
  for (const uint64_t slot : {callee.sp(), callee.sp() + 40}) {
    uint64_t depth = 0;
    uint64_t goroutine = 0;
    AddressRange stack;
    if (memory.ReadWord(slot, &depth) &&
        memory.ReadWord(slot + 8, &goroutine) &&
        memory.ReadWord(goroutine, &stack.start) &&
        memory.ReadWord(goroutine + 8, &stack.end) && depth % 8 == 0 &&
        stack.Contains(stack.end - depth)) {
      const uint64_t sp = stack.end - depth;
      return size == 0 ? LeaveFrameless(sp, memory, caller)
                       : LeaveByRecord(sp + size - 8, memory, caller);
    }
  }
  return false;
}

}  // namespace

bool StepInGo(const go::Frame& frame, const WalkFrame& callee,
              StackMemory& memory, cfi::Registers* caller) {
  const cfi::Registers& registers = callee.registers;
  // If the function was interrupted, it may or may not have switched stacks
  // yet.
  const bool is_in_call = callee.code().is_return_address();
  switch (frame.role) {
    case go::Role::kOrdinary:
    case go::Role::kInjected:
      return LeaveGoFrame(frame.size, callee, memory, caller);
    case go::Role::kSwitchesStack:
      // rbp still points to this function's frame record, on the old stack.
      return is_in_call && registers.Has(kRbp) &&
             LeaveByRecord(registers.Get(kRbp), memory, caller);
    case go::Role::kCallsC:
      return is_in_call && LeaveCallToC(frame.size, registers, memory, caller);
    case go::Role::kRoot:
    case go::Role::kAbandonsStack:
      break;
  }
  return false;
}

}  // namespace unspool::cpu
