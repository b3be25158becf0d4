// Runs an FDE's instructions and yields its rows. Signal-safe.
#ifndef UNSPOOL_CFI_ROW_READER_H_
#define UNSPOOL_CFI_ROW_READER_H_

#include <cstdint>

#include "base/address_range.h"
#include "base/memory/byte_cursor.h"
#include "cfi/frame_section.h"
#include "cfi/row.h"

namespace unspool::cfi {

class RowReader {
 public:
  // How many DW_CFA_remember_state can be restored. Compilers use one or two.
  static constexpr uint32_t kMaxRememberedRows = 8;

  // Both arguments must outlive the reader.
  RowReader(const FrameSection& section, const Fde& fde);

  // Moves to the next row. Rows are not empty, and cover the FDE's code in
  // order. Returns false after the last, or where the CFI is malformed.
  bool Next();

  bool ok() const { return cursor_.ok(); }
  const Row& row() const { return row_; }
  AddressRange code() const { return code_; }

 private:
  // Each returns the location after the instructions that it ran.
  uint64_t RunUntilAdvance(uint64_t location);
  uint64_t Run(uint8_t opcode, uint64_t location);
  uint64_t Advance(uint64_t location, uint64_t delta);

  void RunRegisterInstruction(uint8_t opcode);
  void SetRule(uint64_t number, RuleKind kind, int64_t operand);
  void SetCfaRegister(uint64_t number);
  void Restore(uint64_t number);
  void RememberState();
  void RestoreState();
  int64_t Scale(uint64_t factored_offset) const;
  uint32_t SkipExpression();

  const FrameSection& section_;
  const Fde& fde_;
  ByteCursor cursor_;
  AddressRange code_;
  Row row_;
  Row initial_row_;
  // A ring, so that states which are never restored do no harm. In a union to
  // save initialising it.
  union {
    Row remembered_[kMaxRememberedRows];
  };
  uint32_t remembered_top_ = 0;
  uint32_t remembered_count_ = 0;
};

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_ROW_READER_H_
