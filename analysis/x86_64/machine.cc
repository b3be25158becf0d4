#include "analysis/x86_64/machine.h"

#include <algorithm>
#include <utility>

namespace unspool::cpu {
namespace {

constexpr uint16_t kCallerSaved = 1 << kRax | 1 << kRdx | 1 << kRcx |
                                  1 << kRsi | 1 << kRdi | 1 << kR8 | 1 << kR9 |
                                  1 << kR10 | 1 << kR11;

// How far from sp a live address is still taken to be in the frame.
constexpr int64_t kRedZoneSize = 128;
constexpr int64_t kMaxFrameSize = 1 << 20;
constexpr uint64_t kUserAddressLimit = uint64_t{1} << 47;

Value Unknown() { return Value::Of(Value::kUnknown); }

bool IsStackBase(uint8_t base) {
  return base == kRsp || base == kRbp || base == Value::kMovedSp;
}

bool IsFirstValueOfCalleeSaved(Value value) {
  return value.kind == Value::kSum && value.offset == 0 &&
         IsCalleeSaved(value.base);
}

size_t HashOfWord(uint8_t base, int64_t offset) {
  return static_cast<uint64_t>((offset >> 3) + base * 101) % 256;
}

}  // namespace

void Machine::Reset() {
  for (uint8_t number = 0; number < kGeneralRegisterCount; ++number) {
    registers_[number] = Value::Of(Value::kSum, 0, number);
  }
  for (Value& address : store_addresses_) address = Unknown();
  overwritten_.reset();
  lowest_overwritten_ = INT32_MAX;
  highest_overwritten_ = INT32_MIN;
  stores_that_are_pushes_ = 0;
  saved_registers_ = 0;
  has_changed_stack_ = false;
}

void Machine::Execute(const Instruction& instruction) {
  const Operand& first = instruction.first;
  const Operand& second = instruction.second;
  switch (instruction.operation) {
    case Operation::kMove:
      if (LeaveBorrowedStack(instruction)) return;
      return Write(first, Read(second));
    case Operation::kMoveSignExtended:
      return Write(first, TableOf(second, Value::kDistance, 4));
    case Operation::kLoadAddress:
      return Write(first, AddressOf(second));
    case Operation::kAdd:
      return Write(first, Add(Read(first), Read(second)));
    case Operation::kSubtract: {
      const Value amount = Read(second);
      return Write(first, amount.kind == Value::kConstant
                              ? Plus(Read(first), -amount.offset)
                              : Unknown());
    }
    case Operation::kExchange: {
      const Value old_first = Read(first);
      const Value old_second = Read(second);
      Write(first, old_second);
      return Write(second, old_first);
    }
    case Operation::kPush:
      return Push(Read(first));
    case Operation::kPop:
      return Write(first, Pop());
    case Operation::kLeave:
      Set(kRsp, Get(kRbp));
      return Set(kRbp, Pop());
    case Operation::kCall:
      return Clobber(kCallerSaved);
    case Operation::kSystemCall:
      return Clobber(1 << kRax | 1 << kRcx | 1 << kR11);
    case Operation::kOther:
      if (first.kind == Operand::Kind::kMemory) {
        Overwrite(AddressOf(first), first.size);
      }
      [[fallthrough]];
    default:
      return Clobber(instruction.written_registers);
  }
}

void Machine::Clobber(uint16_t registers) {
  for (; registers != 0; registers &= registers - 1) {
    Set(__builtin_ctz(registers), Unknown());
  }
}

void Machine::Set(uint8_t number, Value value) {
  if (number == kRsp) value = AsStackAddress(value);
  if (number == kRsp && value.kind != Value::kSum) {
    // There is one name for a moved sp, so what used it before is lost.
    for (Value& other : registers_) {
      if (other.IsSumOf(Value::kMovedSp)) other = Unknown();
    }
    for (int i = 0; i < kMaxStores; ++i) {
      if (store_addresses_[i].IsSumOf(Value::kMovedSp) ||
          (store_addresses_[i].kind == Value::kSum &&
           store_values_[i].IsSumOf(Value::kMovedSp))) {
        store_addresses_[i] = Unknown();
      }
    }
    value = Value::Of(Value::kSum, 0, Value::kMovedSp);
  }
  registers_[number] = value;
}

Value Machine::Read(const Operand& operand) const {
  switch (operand.kind) {
    case Operand::Kind::kRegister:
      return Get(operand.base);
    case Operand::Kind::kConstant:
      return Value::Of(Value::kConstant, operand.value);
    case Operand::Kind::kMemory:
      return operand.index == kNoRegister
                 ? Load(AddressOf(operand))
                 : TableOf(operand, Value::kAbsoluteEntry, 8);
    default:
      return Unknown();
  }
}

void Machine::Write(const Operand& operand, Value value) {
  if (operand.kind == Operand::Kind::kRegister) {
    Set(operand.base, value);
  } else if (operand.kind == Operand::Kind::kMemory) {
    Store(AddressOf(operand), value, false);
  }
}

void Machine::Push(Value value) {
  DropFromStack(-8);
  Store(sp(), value, true);
}

Value Machine::Pop() {
  const Value value = Load(sp());
  DropFromStack(8);
  return value;
}

std::optional<uint64_t> Machine::Evaluate(Value value) const {
  if (value.kind == Value::kConstant || value.kind == Value::kLiveTarget) {
    return int64_t{value.offset};
  }
  if ((value.kind != Value::kSum && value.kind != Value::kSlot) ||
      live_ == nullptr || value.base == Value::kMovedSp ||
      !live_->registers.Has(value.base)) {
    return std::nullopt;
  }
  uint64_t result = live_->registers.Get(value.base) + value.offset;
  if (value.kind == Value::kSlot && !live_->memory.Read(result, &result)) {
    return std::nullopt;
  }
  return result;
}

Value Machine::Plus(Value value, uint64_t amount) const {
  value = AsStackAddress(value);
  if (value.kind != Value::kSum && value.kind != Value::kConstant) {
    return Unknown();
  }
  value.offset = static_cast<int64_t>(value.offset + amount);
  return value;
}

Value Machine::Add(Value left, Value right) const {
  if (right.kind == Value::kDistance) std::swap(left, right);
  if (left.kind == Value::kDistance) {
    if (Evaluate(right) != static_cast<uint64_t>(left.offset)) return Unknown();
    left.kind = Value::kRelativeEntry;
    return left;
  }
  if (left.kind == Value::kConstant) std::swap(left, right);
  if (right.kind == Value::kConstant) return Plus(left, right.offset);
  if (left.kind != Value::kSum || right.kind != Value::kSum) return Unknown();
  const std::optional<uint64_t> augend = Evaluate(left);
  const std::optional<uint64_t> addend = Evaluate(right);
  return augend && addend ? Value::Of(Value::kLiveTarget, *augend + *addend)
                          : Unknown();
}

Value Machine::AddressOf(const Operand& memory) const {
  if (memory.kind != Operand::Kind::kMemory) return Unknown();
  Value address = memory.base == kNoRegister ? Value::Of(Value::kConstant)
                                             : Get(memory.base);
  if (memory.index != kNoRegister) {
    // A constant index may be a loop's counter, which one pass gets wrong.
    address = Add(address, Get(memory.index));
    const bool is_jump_target = address.kind == Value::kRelativeEntry ||
                                address.kind == Value::kLiveTarget;
    return is_jump_target && memory.scale == 1 && memory.value == 0 ? address
                                                                    : Unknown();
  }
  return Plus(address, memory.value);
}

Value Machine::TableOf(const Operand& memory, Value::Kind kind,
                       int entry_size) const {
  if (memory.kind != Operand::Kind::kMemory || memory.index == kNoRegister ||
      memory.scale != entry_size) {
    return Unknown();
  }
  const Value base = memory.base == kNoRegister ? Value::Of(Value::kConstant)
                                                : Get(memory.base);
  const std::optional<uint64_t> start =
      base.kind == Value::kSlot ? std::nullopt : Evaluate(base);
  if (!start) return Unknown();
  Value entry = Value::Of(kind, *start + memory.value);
  entry.is_live = base.kind != Value::kConstant;
  return entry;
}

// A word from the stack that points into the frame, such as a saved sp.
Value Machine::AsStackAddress(Value value) const {
  if (value.kind != Value::kSlot) return value;
  Value place = value;
  place.kind = Value::kSum;
  if (!IsStackBase(place.base) || !Canonical(place).IsSumOf(kRsp)) return value;
  const std::optional<uint64_t> number = Evaluate(value);
  if (!number) return value;
  const auto offset = static_cast<int64_t>(*number - live_->registers.sp());
  if (offset < 0 || offset > kMaxFrameSize) return value;
  Value address = Value::Of(Value::kSum, offset, kRsp);
  address.is_live = true;
  return address;
}

// Code that borrows a buffer for its stack, as oneDNN does, keeps the old sp in
// its frame there. A switch to another fiber loads sp through a pointer
// instead.
bool Machine::LeaveBorrowedStack(const Instruction& move) {
  if (move.first.kind != Operand::Kind::kRegister || move.first.base != kRsp ||
      move.second.kind != Operand::Kind::kMemory || move.second.base != kRsp) {
    return false;
  }
  const Value saved = Read(move.second);
  if (saved.kind != Value::kSlot || saved.base != kRsp ||
      AsStackAddress(saved).kind == Value::kSum) {
    return false;
  }
  const std::optional<uint64_t> old_sp = Evaluate(saved);
  if (!old_sp || *old_sp >= kUserAddressLimit) return false;
  registers_[kRsp] =
      Value::Of(Value::kSum, *old_sp - live_->registers.sp(), kRsp);
  registers_[kRsp].is_live = true;
  has_changed_stack_ = true;
  return true;
}

// One word can be named through sp and through fp. Live values tell when.
Value Machine::Canonical(Value address) const {
  if (address.kind != Value::kSum || address.base == kRsp) return address;
  const std::optional<uint64_t> base =
      Evaluate(Value::Of(Value::kSum, 0, address.base));
  if (!base) return address;
  const auto distance = static_cast<int64_t>(*base - live_->registers.sp());
  if (distance < -kRedZoneSize || distance > kMaxFrameSize) return address;
  return Value::Of(Value::kSum, distance + address.offset, kRsp);
}

Value Machine::Load(Value address) const {
  if (address.kind != Value::kSum) return Value::Of(Value::kPointer);
  const Value place = Canonical(address);
  for (int i = 0; i < kMaxStores; ++i) {
    if (store_addresses_[i].IsSumOf(place.base) &&
        store_addresses_[i].offset == place.offset) {
      return store_values_[i];
    }
  }
  if (IsOverwritten(place)) return Value::Of(Value::kPointer);
  address.kind = Value::kSlot;
  return address;
}

bool Machine::IsOverwritten(Value place) const {
  if (place.base == Value::kMovedSp) return true;
  if (place.base == kRsp && (place.offset < lowest_overwritten_ ||
                             place.offset > highest_overwritten_)) {
    return false;
  }
  return IsStackBase(place.base) &&
         overwritten_[HashOfWord(place.base, place.offset)];
}

void Machine::ForgetStores(Value place, int size) {
  for (int i = 0; i < kMaxStores; ++i) {
    const Value other = store_addresses_[i];
    if (other.IsSumOf(place.base) && other.offset < place.offset + size &&
        place.offset < other.offset + 8) {
      store_addresses_[i] = Unknown();
    }
  }
}

void Machine::Overwrite(Value address, int size) {
  if (address.kind != Value::kSum || !IsStackBase(address.base)) return;
  const Value place = Canonical(address);
  ForgetStores(place, size);
  if (place.base == Value::kMovedSp) return;
  if (place.base == kRsp) {
    const auto offset = static_cast<int32_t>(
        std::clamp<int64_t>(place.offset, INT32_MIN / 2, INT32_MAX / 2));
    lowest_overwritten_ = std::min(lowest_overwritten_, offset - 7);
    highest_overwritten_ = std::max(highest_overwritten_, offset + size - 1);
  }
  for (int64_t offset = place.offset & ~7; offset < place.offset + size;
       offset += 8) {
    overwritten_[HashOfWord(place.base, offset)] = true;
  }
}

void Machine::Store(Value address, Value value, bool is_push) {
  if (address.kind != Value::kSum) return;
  const Value place = Canonical(address);
  const bool is_save = IsFirstValueOfCalleeSaved(value) && place.base == kRsp;
  if (is_save) saved_registers_ |= 1 << value.base;
  if (IsStackBase(address.base)) {
    Overwrite(address, 8);
  } else if (is_save) {
    // Hand-written prologues save through a copy of sp.
    ForgetStores(place, 8);
  } else {
    return;
  }

  // Among equals the older stays, since a prologue comes first.
  int victim = -1;
  int least_worth = Worth(place, value, is_push);
  for (int i = 0; i < kMaxStores && least_worth > 0; ++i) {
    const int worth = Worth(store_addresses_[i], store_values_[i],
                            (stores_that_are_pushes_ >> i & 1) != 0);
    if (worth < least_worth) {
      victim = i;
      least_worth = worth;
    }
  }
  if (victim < 0) return;
  store_addresses_[victim] = place;
  store_values_[victim] = value;
  stores_that_are_pushes_ &= ~(1 << victim);
  stores_that_are_pushes_ |= (is_push ? 1 : 0) << victim;
}

// How likely a store is to matter on the way out of the function.
int Machine::Worth(Value address, Value value, bool is_push) const {
  if (address.kind != Value::kSum || value.kind == Value::kUnknown ||
      value.kind == Value::kPointer) {
    return 0;
  }
  if (is_push) {
    const Value top = Canonical(sp());
    const bool was_popped =
        top.base == address.base && address.offset < top.offset;
    return was_popped ? 0 : 4;
  }
  if (value.kind != Value::kSum) return 1;
  return IsFirstValueOfCalleeSaved(value) ? 3 : 2;
}

std::optional<int64_t> Machine::WhereSaved(uint8_t number) const {
  // A copy that is pushed only for alignment lies lower, and gets reused.
  std::optional<int64_t> highest;
  for (int i = 0; i < kMaxStores; ++i) {
    const Value address = store_addresses_[i];
    const Value value = store_values_[i];
    const bool is_below_sp = sp().IsSumOf(kRsp) && address.offset < sp().offset;
    if (address.IsSumOf(kRsp) && value.IsSumOf(number) && value.offset == 0 &&
        !is_below_sp && (!highest || address.offset > *highest)) {
      highest = int64_t{address.offset};
    }
  }
  return highest;
}

bool Machine::MayHaveBeenSavedVia(uint8_t number, uint8_t base) const {
  return (saved_registers_ >> number & 1) != 0 &&
         Canonical(Value::Of(Value::kSum, 0, base)).base != kRsp;
}

}  // namespace unspool::cpu
