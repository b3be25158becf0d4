// The entries of .eh_frame and .debug_frame. Signal-safe.
#ifndef UNSPOOL_CFI_FRAME_SECTION_H_
#define UNSPOOL_CFI_FRAME_SECTION_H_

#include <cstdint>
#include <optional>

#include "base/address_range.h"
#include "base/memory/byte_cursor.h"
#include "base/memory/byte_source.h"
#include "base/memory/memory_reader.h"

namespace unspool::cfi {

enum class FrameFormat : uint8_t { kEhFrame, kDebugFrame };

struct Cie {
  AddressRange instructions;
  uint64_t code_alignment = 0;
  int64_t data_alignment = 0;
  uint8_t return_address_register = 0;
  uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
};

struct Fde {
  // Empty if the linker discarded the function.
  AddressRange code;
  AddressRange instructions;
  Cie cie;
};

class FrameSection {
 public:
  struct Layout {
    FrameFormat format = FrameFormat::kEhFrame;
    // Where the first entry is. The bytes may start earlier, and go on after a
    // terminating zero: of a loaded .eh_frame only the segment is known.
    uint64_t start = 0;
    // Added to every code address, for CFI that was not relocated with its
    // code.
    uint64_t bias = 0;
    // Follows indirect pointers.
    std::optional<MemoryReader> memory = std::nullopt;
  };

  FrameSection(ByteSource& bytes, const Layout& layout)
      : bytes_(bytes), layout_(layout) {}

  ByteSource& bytes() const { return bytes_; }
  const Layout& layout() const { return layout_; }

  // Empty if there is no well-formed FDE at `address`.
  std::optional<Fde> ReadFde(uint64_t address);

  // Calls visit(address) for each FDE, well-formed or not. Returns false if the
  // chain of entries breaks before its end.
  template <typename Visitor>
  bool ForEachFde(Visitor visit) {
    for (uint64_t address = layout_.start; address < bytes_.range().end;) {
      const Entry entry = ReadEntry(address);
      if (entry.kind == EntryKind::kEnd) break;
      if (entry.kind == EntryKind::kMalformed) return false;
      if (entry.kind == EntryKind::kFde) visit(address);
      address = entry.body.end;
    }
    return true;
  }

  // Reads a code address as `cie` encodes them. 0 stays 0.
  uint64_t ReadCodeAddress(ByteCursor& cursor, const Cie& cie,
                           uint64_t function_start) const;

 private:
  // Bounds the work that one lookup can be made to do.
  static constexpr uint64_t kMaxEntrySize = 16 << 20;

  enum class EntryKind : uint8_t { kCie, kFde, kPadding, kEnd, kMalformed };
  struct Entry {
    EntryKind kind;
    // What follows the length and the CIE pointer.
    AddressRange body = {};
    uint64_t cie_address = 0;
  };

  Entry ReadEntry(uint64_t address) const;
  std::optional<Cie> ReadCie(uint64_t address) const;

  ByteSource& bytes_;
  Layout layout_;
  // Runs of FDEs share a CIE.
  uint64_t last_cie_address_ = 0;
  std::optional<Cie> last_cie_;
};

}  // namespace unspool::cfi

#endif  // UNSPOOL_CFI_FRAME_SECTION_H_
