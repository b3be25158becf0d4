// The state of a walk at one frame. Signal-safe.
#ifndef UNSPOOL_UNWIND_FRAME_H_
#define UNSPOOL_UNWIND_FRAME_H_

#include <unspool/unspool.h>

#include <algorithm>
#include <cstdint>
#include <iterator>

#include "base/cpu.h"
#include "cfi/registers.h"

namespace unspool {

enum class PcKind : uint8_t {
  kReturnAddress,
  kInterrupted,
  // Interrupted because the CPU could not fetch an instruction there.
  kUnfetchable,
};

// A pc together with its kind, so that the two are never confused.
struct CodeAddress {
  uint64_t pc;
  PcKind kind;

  bool is_return_address() const { return kind == PcKind::kReturnAddress; }
  // A call may be the last instruction of its function, or of its CFI row.
  uint64_t lookup_address() const { return is_return_address() ? pc - 1 : pc; }
};

struct WalkFrame {
  cfi::Registers registers;
  PcKind pc_kind = PcKind::kReturnAddress;
  unspool_method method = UNSPOOL_METHOD_REGISTERS;

  CodeAddress code() const { return {registers.pc(), pc_kind}; }
};

inline void LoadRegisters(const unspool_registers& given, WalkFrame* frame) {
  for (uint8_t number = 0;
       number < std::min<size_t>(cpu::kRegisterCount, std::size(given.other));
       ++number) {
    if ((uint64_t{given.other_known} >> number & 1) != 0) {
      frame->registers.Set(number, given.other[number]);
    }
  }
  frame->registers.Set(cpu::kPcRegister, cpu::StripPointer(given.pc));
  frame->registers.Set(cpu::kSpRegister, given.sp);
  if (given.fp != 0) frame->registers.Set(cpu::kFpRegister, given.fp);
  frame->pc_kind = given.is_return_address != 0 ? PcKind::kReturnAddress
                                                : PcKind::kInterrupted;
}

// All that compact rules use and restore.
struct CompactFrame {
  uint64_t pc;
  uint64_t sp;
  uint64_t fp;
};

// Where a compact step loads from.
struct SavedSlots {
  uint64_t return_address;
  // 0 if the caller's fp is still in its register.
  uint64_t fp;
};

// Why a walk cannot go on.
struct Stop {
  unspool_end end;
  uint64_t address = 0;
};

}  // namespace unspool

#endif  // UNSPOOL_UNWIND_FRAME_H_
