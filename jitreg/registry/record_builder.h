// Gathers what a JIT says about its code, checks it, and makes a record of it.
#ifndef UNSPOOL_JITREG_REGISTRY_RECORD_BUILDER_H_
#define UNSPOOL_JITREG_REGISTRY_RECORD_BUILDER_H_

#include <unspool/jit.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "base/address_range.h"
#include "base/memory/scratch_vector.h"
#include "base/sync/block.h"
#include "cfi/frame_section.h"
#include "cfi/table_builder.h"
#include "jitreg/record.h"

namespace unspool::jitreg {

// Things may be added in any order of address. Spans are borrowed until the
// record has been created.
class RecordBuilder {
 public:
  static constexpr uint64_t kMaxSize = kMaxRecordSize;

  // `span` runs from the lowest to the highest address of the code.
  explicit RecordBuilder(AddressRange span);

  // For code in several pieces. With none, the whole span is code.
  void AddRange(AddressRange code);
  // These two ignore what starts outside the span.
  void AddSymbol(AddressRange code, std::string_view name);
  // With an empty `file`, `position` is a bytecode index.
  void AddPosition(uint64_t address, std::string_view file, uint32_t position);
  void SetObject(std::span<const uint8_t> object) { object_ = object; }
  // The rules then hold only while memory matches these bytes.
  void SetCodeCopy(std::span<const uint8_t> code) { code_copy_ = code; }

  // Call at most one of these.
  void SetKeepsFramePointer() { header_.keeps_frame_pointer = true; }
  void SetSteps(std::span<const unspool_jit_step> steps);
  void SetCfi(std::span<const uint8_t> bytes, uint64_t address,
              cfi::FrameFormat format);

  // Returns the first error of any call so far. Call it once.
  unspool_jit_status Finish();

  // Requires that Finish succeeded. Null if memory runs out.
  Block* Create(const WriterLock& lock, unspool_jit_handle handle);

 private:
  void Fail(unspool_jit_status status);
  uint32_t AddText(std::string_view text);

  AddressRange span_;
  unspool_jit_status status_ = UNSPOOL_JIT_OK;
  RecordHeader header_ = {};
  ScratchVector<RecordHeader::Range> ranges_;
  ScratchVector<RecordHeader::Symbol> symbols_;
  ScratchVector<RecordHeader::Position> positions_;
  ScratchVector<char> text_;
  // Positions come in runs that share a file.
  RecordHeader::Part last_text_ = {};
  cfi::TableBuilder table_builder_;
  std::span<const uint8_t> table_;
  std::span<const uint8_t> cfi_;
  std::span<const uint8_t> object_;
  std::span<const uint8_t> code_copy_;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_REGISTRY_RECORD_BUILDER_H_
