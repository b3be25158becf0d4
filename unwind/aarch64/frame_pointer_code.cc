// x29 gives the return address, but the caller's sp is above it by a distance
// that only the prologue tells.
#include "unwind/frame_pointer_code.h"

#include "analysis/aarch64/instruction.h"
#include "analysis/analysis.h"

namespace unspool::cpu {
namespace {

constexpr uint64_t kMaxDistanceToPrologue = 32 << 10;

// The nearest store of a frame record before `address`. 0 if there is none, or
// if the code that leads straight to `address` takes the record down.
uint64_t FindRecordStore(ByteSource& bytes, uint64_t address,
                         AddressRange code) {
  const uint64_t lowest =
      std::max(code.start, address - std::min(address, kMaxDistanceToPrologue));
  bool is_straight = true;
  for (address = AlignUp(address, 4); address >= lowest + 4;) {
    const Instruction earlier(bytes, address -= 4);
    if (earlier.MovesFrameRecord(false)) return address;
    is_straight &= !earlier.ends_straight_line();
    if (uint32_t word = 0; (is_straight && earlier.MovesFrameRecord(true)) ||
                           !bytes.Read(address, &word))
      break;
  }
  return 0;
}

// Whether x29 is pointed at the record soon after it is stored, before
// `address`.
bool SetsFramePointer(ByteSource& bytes, uint64_t store, int64_t offset,
                      uint64_t address) {
  for (uint64_t next = store + 4; next < std::min(address, store + 128);
       next += 4) {
    const auto sum = Instruction(bytes, next).addition();
    if (sum && sum->target == kFpRegister)
      return sum->source == kSpRegister && sum->amount == offset;
  }
  return false;
}

}  // namespace

cfi::CompactRule RuleOfFrameRecord(MemoryReader code_memory, uint64_t address,
                                   AddressRange code) {
  ByteSource bytes(kAllAddresses, code_memory);
  const uint64_t store = FindRecordStore(bytes, address, code);
  if (store == 0) return cfi::CompactRule::None();
  const Instruction::Transfer record = *Instruction(bytes, store).transfer();
  const std::optional<uint64_t> depth = DepthOfPrologue(bytes, store);
  if (!depth || !SetsFramePointer(bytes, store,
                                  record.offset - record.writeback, address))
    return cfi::CompactRule::None();
  const cfi::CompactRule rule =
      cfi::CompactRule::FromRecordOffset(*depth - record.offset);
  return rule.has_size() ? rule : cfi::CompactRule::None();
}

cfi::CompactRule RuleInFramePointerCode(MemoryReader code_memory,
                                        const cfi::Registers& registers,
                                        AddressRange code,
                                        StackMemory& /*memory*/) {
  ByteSource bytes(kAllAddresses, code_memory);
  // In a prologue or an epilogue, a quick analysis soon reaches an instruction
  // that shows the frame's layout.
  if (cfi::Row row; InferRow(bytes,
                             {.pc = registers.pc(),
                              .function_end = code.end,
                              .effort = cfi::Effort::kQuick},
                             &row) != cfi::Inference::kNone) {
    if (const auto rule = cfi::CompactRule::FromRow(row, bytes);
        rule.has_size())
      return rule;
  }
  return RuleOfFrameRecord(code_memory, registers.pc(), code);
}

// In a function with a frame record, x30 is its own return address or is left
// from a call that it made. In a leaf, x30 points into the caller, which owns
// the record.
bool MayOwnFrameRecord(MemoryReader code_memory,
                       const cfi::Registers& registers, uint64_t return_address,
                       AddressRange code) {
  if (!registers.Has(kLinkRegister)) return false;
  const uint64_t lr = StripPointer(registers.Get(kLinkRegister));
  if (lr == return_address) return true;
  ByteSource bytes(kAllAddresses, code_memory);
  const uint64_t store = FindRecordStore(bytes, registers.pc(), code);
  const Instruction call(bytes, lr - 4);
  const uint64_t callee = call.is_direct_call() ? lr - 4 + call.distance() : 0;
  return call.is_call() && FindRecordStore(bytes, lr, code) == store &&
         !AddressRange{store, registers.pc() + 1}.Contains(callee);
}

}  // namespace unspool::cpu
