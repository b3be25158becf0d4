// Executes instructions symbolically: each value is expressed in terms of the
// registers and the stack as they were at the start. Signal-safe.
#ifndef UNSPOOL_ANALYSIS_X86_64_MACHINE_H_
#define UNSPOOL_ANALYSIS_X86_64_MACHINE_H_

#include <bitset>
#include <cstdint>
#include <optional>

#include "analysis/analysis.h"
#include "analysis/x86_64/instruction.h"

namespace unspool::cpu {

struct Value {
  enum Kind : uint8_t {
    kUnknown,
    // Loaded whole from an unknown place, as a function pointer would be.
    kPointer,
    // offset
    kConstant,
    // base + offset, where base is a register at the start.
    kSum,
    // The word that was at base + offset at the start.
    kSlot,
    // Some entry of the table of addresses at offset.
    kAbsoluteEntry,
    // Some entry of the table of 32-bit distances at offset.
    kDistance,
    // The same, with the table's address added.
    kRelativeEntry,
    // offset, which is the sum of two live registers. Only good for a jump.
    kLiveTarget,
  };
  // A base that stands for sp after it was aligned or lowered by an unknown
  // amount.
  static constexpr uint8_t kMovedSp = kGeneralRegisterCount;

  static Value Of(Kind kind, uint64_t offset = 0, uint8_t base = 0) {
    return {static_cast<int64_t>(offset), kind, base, false};
  }
  bool IsSumOf(uint8_t number) const { return kind == kSum && base == number; }

  int64_t offset : 52;
  Kind kind : 4;
  uint8_t base : 5;
  // A live value went into it.
  bool is_live : 1;
};
static_assert(sizeof(Value) == 8);

class Machine {
 public:
  explicit Machine(const cfi::LiveFrame* live) : live_(live) { Reset(); }
  void Reset();

  // Of a call, this does what the callee may do; of a jump, nothing.
  void Execute(const Instruction& instruction);

  Value Get(uint8_t number) const { return registers_[number]; }
  Value sp() const { return registers_[kRsp]; }
  // If so, sp may lie on either side of the first.
  bool has_changed_stack() const { return has_changed_stack_; }
  void Set(uint8_t number, Value value);
  Value Read(const Operand& operand) const;
  Value Load(Value address) const;
  void Store(Value address, Value value, bool is_push);
  void Push(Value value);
  Value Pop();
  void DropFromStack(uint64_t bytes) { Set(kRsp, Plus(sp(), bytes)); }

  // The number that a value stands for, where constants or live values tell.
  std::optional<uint64_t> Evaluate(Value value) const;

  // Where the first value of a register is stored now, from the first sp.
  std::optional<int64_t> WhereSaved(uint8_t number) const;

  // Whether the register was saved on the way, at a place that cannot be told
  // apart from those addressed by `base`.
  bool MayHaveBeenSavedVia(uint8_t number, uint8_t base) const;

 private:
  static constexpr int kMaxStores = 12;

  Value Plus(Value value, uint64_t amount) const;
  Value Add(Value left, Value right) const;
  Value AddressOf(const Operand& memory) const;
  Value TableOf(const Operand& memory, Value::Kind kind, int entry_size) const;
  Value AsStackAddress(Value value) const;
  bool LeaveBorrowedStack(const Instruction& move);
  Value Canonical(Value address) const;
  void Write(const Operand& operand, Value value);
  void ForgetStores(Value place, int size);
  void Overwrite(Value address, int size);
  bool IsOverwritten(Value place) const;
  int Worth(Value address, Value value, bool is_push) const;
  void Clobber(uint16_t registers);

  const cfi::LiveFrame* live_;
  Value registers_[kGeneralRegisterCount];
  // What was stored on the stack, as far as it is worth the room.
  Value store_addresses_[kMaxStores];
  Value store_values_[kMaxStores];
  // By a hash of the address: words that no longer hold what they first did.
  std::bitset<256> overwritten_;
  // With sp as the base, only words between these can be among them.
  int32_t lowest_overwritten_;
  int32_t highest_overwritten_;
  uint16_t stores_that_are_pushes_;
  // Registers whose first value was stored relative to sp.
  uint16_t saved_registers_;
  bool has_changed_stack_;
};

}  // namespace unspool::cpu

#endif  // UNSPOOL_ANALYSIS_X86_64_MACHINE_H_
