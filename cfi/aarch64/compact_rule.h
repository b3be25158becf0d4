// The few shapes that nearly all unwind rules have, in 20 bits. Signal-safe.
#ifndef UNSPOOL_CFI_AARCH64_COMPACT_RULE_H_
#define UNSPOOL_CFI_AARCH64_COMPACT_RULE_H_

#include <cstdint>

namespace unspool {
class ByteSource;
}

namespace unspool::cfi {

struct Row;

// A compact rule restores pc, sp and x29, and no other register. The CFA is the
// caller's sp. A frame record may lie anywhere in its frame, so x29 alone does
// not give the CFA.
//
//   Based on x29                Based on sp, as GCC lays it out
//
//   CFA -> | ...          |     CFA -> | ...          |  ^
//          | x30          |            | x30          |  | size
//   x29 -> | caller's x29 |            | caller's x29 |  |
//    sp -> | ...          |      sp -> | ...          |  v
//
// From the top: the size by 16 (12 bits), whether the slot of x30 is counted
// down from the CFA or up from the base, that slot (5 bits), whether x29 is
// saved just below it, and whether x29 is the base. Slot 0 from the top stands
// for x30 itself.
class CompactRule {
 public:
  static constexpr int kBits = 20;

  // No CFI covers the address.
  static constexpr CompactRule None() { return CompactRule(0); }
  // The record is at the top of the frame.
  static constexpr CompactRule FrameRecord() { return FromRecordOffset(16); }
  // The outermost frame.
  static constexpr CompactRule Root() { return CompactRule(2); }
  // The trampoline that a signal handler returns to: sp points to a siginfo_t,
  // and a ucontext_t after it.
  static constexpr CompactRule SignalFrame() { return CompactRule(4); }
  // No compact rule can say it, or the CFI is malformed.
  static constexpr CompactRule FullCfi() { return CompactRule(6); }

  // x30 is saved `lr_offset` bytes below the CFA, or not at all if that is 0.
  // FullCfi() if the numbers do not fit.
  static constexpr CompactRule Sized(uint64_t size, uint64_t lr_offset,
                                     bool saves_fp, bool is_based_on_fp) {
    const bool from_top = lr_offset < 8 * kSlots;
    const uint64_t slot = (from_top ? lr_offset : size - lr_offset) / 8;
    if (size % 16 != 0 || size / 16 >> (kBits - kSizeShift) != 0 ||
        lr_offset % 8 != 0 || slot >= kSlots || lr_offset > size ||
        (saves_fp && (lr_offset == 0 || lr_offset == size)) ||
        (is_based_on_fp && !saves_fp))
      return FullCfi();
    return CompactRule(size / 16 << kSizeShift | (from_top ? kFromTop : 0) |
                       slot << 2 | (saves_fp ? 2 : 0) |
                       (is_based_on_fp ? 1 : 0));
  }

  // From distances below the sp that the function was entered with, of sp and
  // of the frame record (0 if there is none). FullCfi() if they do not fit.
  static constexpr CompactRule FromFrameSize(uint64_t frame_size,
                                             uint64_t saved_fp_offset) {
    return saved_fp_offset == 0
               ? Sized(frame_size, 0, false, false)
               : Sized(frame_size, saved_fp_offset - 8, true, false);
  }

  // For a frame whose x29 points to its record, so far below the CFA. 0
  // means 16.
  static constexpr CompactRule FromRecordOffset(uint64_t saved_fp_offset) {
    if (saved_fp_offset == 0) saved_fp_offset = 16;
    return Sized(saved_fp_offset, saved_fp_offset - 8, true, true);
  }

  // `section` holds the row's expressions.
  static CompactRule FromRow(const Row& row, ByteSource& section);

  constexpr explicit CompactRule(uint32_t bits) : bits_(bits) {}
  constexpr uint32_t bits() const { return bits_; }
  constexpr bool operator==(const CompactRule&) const = default;

  constexpr bool uses_frame_pointer() const { return (bits_ & 1) != 0; }
  // Whether the rule gives a frame size, unlike None, Root, SignalFrame and
  // FullCfi.
  constexpr bool has_size() const { return bits_ >= kFromTop; }
  // From the base to the CFA.
  constexpr uint64_t size() const {
    return uint64_t{16} * (bits_ >> kSizeShift);
  }
  constexpr bool saves_fp() const { return (bits_ & 2) != 0; }
  // Below the CFA. 0 if the return address is in x30.
  constexpr uint64_t lr_offset() const {
    const uint64_t distance = (bits_ >> 2) % kSlots * 8;
    return (bits_ & kFromTop) != 0 ? distance : size() - distance;
  }

  // A call overwrites x30.
  constexpr bool suits_call_site() const {
    return !has_size() || lr_offset() != 0;
  }

 private:
  static constexpr uint32_t kSlots = 32;
  static constexpr uint32_t kFromTop = 1 << 7;
  static constexpr int kSizeShift = 8;

  uint32_t bits_;
};

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_AARCH64_COMPACT_RULE_H_
