#include "fuzz/binary/crafted_stack.h"

#include <algorithm>

namespace unspool::fuzz {
namespace {

class Layout {
 public:
  Layout(std::span<uint8_t> stack, ucontext_t* context)
      : stack_(AddressRange::Sized(reinterpret_cast<uint64_t>(stack.data()),
                                   stack.size())) {
    EnterContext(reinterpret_cast<uint64_t>(context), stack_.start + 128);
    std::ranges::copy(homes_, first_homes_);
  }

  void AddFrame(const Part& frame, const CraftedLibrary& library) {
    const uint64_t pc = library.AddressIn(frame.Byte(0), frame.Byte(1));
    const uint64_t slack = 8 * frame.Byte(2);
    Store(homes_[cpu::kPcRegister], pc);
    const std::optional<cfi::Row> row = library.RowAt(pc, is_return_address_);
    is_return_address_ = true;
    if (row && row->is_signal_frame &&
        stack_.Contains(sp_, sizeof(ucontext_t))) {
      EnterContext(sp_, sp_ + 256 + slack);
    } else if (row && row->cfa_kind == cfi::CfaKind::kRegisterOffset &&
               row->cfa_register < cpu::kRegisterCount) {
      if (row->cfa_register != cpu::kSpRegister)
        Store(homes_[row->cfa_register], sp_ += slack);
      sp_ += row->cfa_offset;
      for (uint8_t number = 0; number < cpu::kRegisterCount; ++number) {
        if (row->kinds[number] == cfi::RuleKind::kAtOffset)
          homes_[number] = Slot(sp_ + row->operands[number]);
      }
    } else {
      // A frame record, above the copy of the CFA that a realigned frame has.
      sp_ += 24 + slack;
      Store(Slot(sp_ - 24), sp_);
      Store(homes_[cpu::kFpRegister], sp_ - 16);
      homes_[cpu::kFpRegister] = Slot(sp_ - 16);
      homes_[cpu::kPcRegister] = Slot(sp_ - 8);
    }
  }

  void AddWord(const Part& word, const CraftedLibrary& library) {
    const uint64_t place =
        word.Pair(0) % (cpu::kRegisterCount + stack_.size() / 8);
    const uint64_t values[] = {library.AddressIn(word.Byte(3), word.Byte(4)),
                               stack_.start + word.Pair(3) % stack_.size(),
                               stack_.end - word.Byte(3), word.Pair(3),
                               -uint64_t{word.Pair(3)}};
    Store(place < cpu::kRegisterCount
              ? first_homes_[place]
              : stack_.start + 8 * (place - cpu::kRegisterCount),
          values[word.Byte(2) % std::size(values)]);
  }

 private:
  static void Store(uint64_t address, uint64_t value) {
    if (address != 0) std::memcpy(reinterpret_cast<void*>(address), &value, 8);
  }

  uint64_t Slot(uint64_t address) const {
    return stack_.Contains(address, 8) ? address : 0;
  }

  void EnterContext(uint64_t context, uint64_t sp) {
    for (uint8_t number = 0; number < cpu::kRegisterCount; ++number)
      homes_[number] = context + offsetof(ucontext_t, uc_mcontext) +
                       8 * cpu::kContextRegisters[number];
    Store(homes_[cpu::kSpRegister], sp_ = sp);
    is_return_address_ = false;
  }

  AddressRange stack_;
  uint64_t sp_ = 0;
  bool is_return_address_ = false;
  // Where a walk will get the next frame's registers from. 0 for nowhere.
  uint64_t homes_[cpu::kRegisterCount];
  uint64_t first_homes_[cpu::kRegisterCount];
};

}  // namespace

void CraftStack(const Blueprint& blueprint, const CraftedLibrary& library,
                std::span<uint8_t> stack, ucontext_t* context) {
  constexpr int kMaxFrames = 40;
  std::ranges::fill(stack, 0);
  *context = {};
  Layout layout(stack, context);
  int frames = 0;
  for (const Part& part : blueprint) {
    if (part.kind == Part::kFrame && ++frames <= kMaxFrames)
      layout.AddFrame(part, library);
  }
  for (const Part& part : blueprint) {
    if (part.kind == Part::kWord) layout.AddWord(part, library);
  }
}

}  // namespace unspool::fuzz
