// The published description of some generated code. Signal-safe.
#ifndef UNSPOOL_JITREG_RECORD_H_
#define UNSPOOL_JITREG_RECORD_H_

#include <unspool/jit.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/address_range.h"
#include "base/sync/block.h"
#include "cfi/cpu.h"
#include "cfi/frame_section.h"

namespace unspool::jitreg {

// Of a record, and of the code that it spans.
inline constexpr uint64_t kMaxRecordSize = uint64_t{1} << 31;

// How a record lies in its block. Code is numbered by its offset from `start`,
// so a move changes nothing but the header.
struct RecordHeader {
  struct Part {
    uint32_t offset;
    uint32_t size;
  };
  struct Range {
    uint32_t code_offset;
    uint32_t size;
  };
  struct Symbol {
    uint32_t code_offset;
    uint32_t size;
    uint64_t name;
  };
  struct Position {
    uint32_t code_offset;
    uint32_t position;
    uint32_t file;
    // Blocks are read in whole words.
    uint32_t padding = 0;
  };

  unspool_jit_handle handle;
  // The lowest address of the code: now, and as the table and the CFI know it.
  uint64_t start;
  uint64_t original_start;
  uint64_t cfi_address;
  Part ranges, symbols, positions, table, cfi, object;
  // The code as it was described, if it may change without notice.
  Part code_copy;
  // Strings that end in NUL, named by their offset. Offset 0 is "".
  Part text;
  cfi::FrameFormat cfi_format;
  bool keeps_frame_pointer;
};

// A string in a record.
enum class Text : uint32_t { kEmpty = 0 };

// A view of one record. As with any BlockView, check intact() after reading.
// Addresses are those that the code has now.
class Record {
 public:
  struct Symbol {
    AddressRange code;
    Text name;
  };
  struct Position {
    uint64_t address;
    // A bytecode index if `file` is empty, and otherwise a line.
    uint32_t position;
    Text file;
  };

  explicit Record(const BlockView& block)
      : block_(block), header_(block.LoadStruct<RecordHeader>(0)) {}

  bool intact() const { return block_.intact(); }
  const BlockView& block() const { return block_; }
  const RecordHeader& header() const { return header_; }

  // Each list is in order of address.
  size_t range_count() const;
  AddressRange range(size_t index) const;
  size_t symbol_count() const;
  Symbol symbol(size_t index) const;
  size_t position_count() const;
  Position position(size_t index) const;

  std::optional<Symbol> SymbolAt(uint64_t address) const;
  // The last position in `code`.
  std::optional<Position> LastPositionIn(AddressRange code) const;

  // Stores as much as fits, with a NUL, and returns the whole length.
  size_t CopyText(Text text, std::span<char> out) const;

  cfi::CompactRule RuleAt(uint64_t address) const;

  // Where the CFI was when it was registered, and its bytes by those addresses.
  AddressRange cfi_range() const {
    return AddressRange::Sized(header_.cfi_address, header_.cfi.size);
  }
  cfi::FrameSection::Layout cfi_layout() const;
  MemoryReader cfi_reader() const;

  bool ReadObject(uint64_t offset, void* out, size_t size) const;

 private:
  template <typename Element>
  Element ElementOf(RecordHeader::Part part, size_t index) const;
  template <typename Element>
  size_t CountUpTo(RecordHeader::Part part, uint64_t address) const;
  bool ReadPart(RecordHeader::Part part, uint64_t offset, void* out,
                size_t size) const;

  BlockView block_;
  RecordHeader header_;
};

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_RECORD_H_
