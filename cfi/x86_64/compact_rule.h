// The few shapes that nearly all unwind rules have, in 20 bits. Signal-safe.
#ifndef UNSPOOL_CFI_X86_64_COMPACT_RULE_H_
#define UNSPOOL_CFI_X86_64_COMPACT_RULE_H_

#include <cstdint>

namespace unspool {
class ByteSource;
}

namespace unspool::cfi {

struct Row;

// A compact rule restores pc, sp and fp, and no other register. The CFA is the
// caller's sp.
//
//   FrameRecord()                   Frameless(cfa_offset_by_8, fp_slot)
//
//   CFA -> |                |       CFA -> |                |
//          | return address |              | return address |  slot 1
//   rbp -> | caller's rbp   |              | ...            |
//          | ...            |              | caller's rbp   |  slot fp_slot
//   rsp -> |                |       rsp -> | ...            |
class CompactRule {
 public:
  static constexpr int kBits = 20;

  // Values of fp_slot that are not slots.
  static constexpr uint32_t kFpUnchanged = 0;
  static constexpr uint32_t kFpLost = 1;

  // No CFI covers the address.
  static constexpr CompactRule None() { return CompactRule(0); }
  static constexpr CompactRule FrameRecord() { return CompactRule(1); }
  // The outermost frame.
  static constexpr CompactRule Root() { return CompactRule(2); }
  // The trampoline that a signal handler returns to: sp points to a ucontext_t.
  static constexpr CompactRule SignalFrame() { return CompactRule(3); }
  // No compact rule can say it, or the CFI is malformed.
  static constexpr CompactRule FullCfi() { return CompactRule(4); }

  // FullCfi() if the numbers do not fit.
  static constexpr CompactRule Frameless(uint64_t cfa_offset_by_8,
                                         uint64_t fp_slot) {
    if (cfa_offset_by_8 == 0 || cfa_offset_by_8 >> (kBits - kSlotBits) != 0 ||
        fp_slot >> kSlotBits != 0) {
      return FullCfi();
    }
    return CompactRule(cfa_offset_by_8 << kSlotBits | fp_slot);
  }

  // From distances below the sp that the function was entered with, of sp and
  // of the saved fp (0 if it is unchanged). FullCfi() if they do not fit.
  static constexpr CompactRule FromFrameSize(uint64_t frame_size,
                                             uint64_t saved_fp_offset) {
    if (frame_size % 8 != 0 || saved_fp_offset % 8 != 0 ||
        saved_fp_offset > frame_size) {
      return FullCfi();
    }
    return Frameless(frame_size / 8 + 1, saved_fp_offset == 0
                                             ? kFpUnchanged
                                             : saved_fp_offset / 8 + 1);
  }

  // For a JIT's frame whose frame pointer is set. There is only one such shape.
  static constexpr CompactRule FromRecordOffset(uint64_t /*saved_fp_offset*/) {
    return FrameRecord();
  }

  // `section` holds the row's expressions.
  static CompactRule FromRow(const Row& row, ByteSource& section);

  constexpr explicit CompactRule(uint32_t bits) : bits_(bits) {}
  constexpr uint32_t bits() const { return bits_; }
  constexpr bool operator==(const CompactRule&) const = default;

  constexpr bool uses_frame_pointer() const { return *this == FrameRecord(); }
  // Whether it is a step other than FrameRecord().
  constexpr bool has_size() const { return cfa_offset_by_8() != 0; }
  constexpr uint32_t cfa_offset_by_8() const { return bits_ >> kSlotBits; }
  // From sp to the return address.
  constexpr uint64_t frame_size() const {
    return uint64_t{8} * cfa_offset_by_8() - 8;
  }
  constexpr uint32_t fp_slot() const { return bits_ % (1 << kSlotBits); }

  // Whether a step by this rule keeps fp and reads nothing below sp. In an
  // epilogue the saved rbp can lie in the red zone, but not at a call.
  constexpr bool suits_call_site() const {
    return !has_size() ||
           (fp_slot() != kFpLost && fp_slot() <= cfa_offset_by_8());
  }

 private:
  static constexpr int kSlotBits = 6;

  uint32_t bits_;
};

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_X86_64_COMPACT_RULE_H_
