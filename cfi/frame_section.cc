#include "cfi/frame_section.h"

#include "cfi/cpu.h"
#include "cfi/dwarf.h"
#include "cfi/encoded_pointer.h"

namespace unspool::cfi {
namespace {

constexpr uint64_t kMaxAugmentationLength = 16;
// They run again for each FDE. Real ones take under ten bytes.
constexpr uint64_t kMaxCieInstructionsSize = 1024;

// Steps over the string and returns a cursor on its letters.
ByteCursor ReadAugmentationString(ByteSource& bytes, ByteCursor& cursor) {
  const uint64_t start = cursor.position();
  while (cursor.Read<char>() != '\0') {
    if (cursor.position() - start > kMaxAugmentationLength) cursor.Fail();
  }
  return {bytes, {start, cursor.position() - 1}};
}

bool ReadAugmentationData(ByteCursor letters, ByteCursor data, Cie* cie) {
  while (!letters.at_end()) {
    switch (letters.Read<char>()) {
      case 'R':
        cie->pointer_encoding = data.Read<uint8_t>();
        break;
      case 'P':
        if (const auto encoding = data.Read<uint8_t>(); encoding != kPeOmit) {
          ReadEncodedValue(data, encoding);
        }
        break;
      case 'L':
        data.Skip(1);
        break;
      case 'S':
        cie->is_signal_frame = true;
        break;
      case 'B':  // AArch64's signing key and tagged frames: no data.
      case 'G':
        break;
      default:
        // The data's size is known, so the rest can be ignored.
        return data.ok();
    }
  }
  return data.ok();
}

}  // namespace

FrameSection::Entry FrameSection::ReadEntry(uint64_t address) const {
  const bool is_eh_frame = layout_.format == FrameFormat::kEhFrame;
  ByteCursor cursor(bytes_, {address, bytes_.range().end});
  uint64_t length = cursor.Read<uint32_t>();
  const bool is_64_bit = length == UINT32_MAX;
  if (is_64_bit) length = cursor.Read<uint64_t>();
  const AddressRange contents = cursor.Skip(length);
  if (!cursor.ok() || length > kMaxEntrySize) return {EntryKind::kMalformed};
  if (length == 0) {
    return {is_eh_frame ? EntryKind::kEnd : EntryKind::kPadding, contents};
  }

  // .eh_frame keeps a 4-byte ID even after a 64-bit length.
  cursor = ByteCursor(bytes_, contents);
  const bool wide_id = is_64_bit && !is_eh_frame;
  const int64_t id = wide_id ? cursor.Read<int64_t>() : cursor.Read<int32_t>();
  if (!cursor.ok()) return {EntryKind::kMalformed};
  if (id == (is_eh_frame ? 0 : -1)) return {EntryKind::kCie, cursor.rest()};
  return {EntryKind::kFde, cursor.rest(),
          is_eh_frame ? contents.start - id : layout_.start + id};
}

[[gnu::noinline]] std::optional<Cie> FrameSection::ReadCie(
    uint64_t address) const {
  const Entry entry = ReadEntry(address);
  if (entry.kind != EntryKind::kCie) return std::nullopt;
  ByteCursor cursor(bytes_, entry.body);

  const auto version = cursor.Read<uint8_t>();
  if (version != 1 && version != 3 && version != 4) return std::nullopt;
  ByteCursor letters = ReadAugmentationString(bytes_, cursor);
  if (version == 4) {
    const auto address_size = cursor.Read<uint8_t>();
    const auto segment_size = cursor.Read<uint8_t>();
    if (address_size != 8 || segment_size != 0) return std::nullopt;
  }

  Cie cie;
  cie.code_alignment = cursor.ReadUleb128();
  cie.data_alignment = cursor.ReadSleb128();
  const uint64_t return_address_register =
      version == 1 ? cursor.Read<uint8_t>() : cursor.ReadUleb128();
  if (return_address_register >= cpu::kRegisterCount) return std::nullopt;
  cie.return_address_register = return_address_register;

  if (!letters.at_end()) {
    const char first = letters.Read<char>();
    if (first == 'z') {
      cie.has_augmentation_data = true;
      const ByteCursor data(bytes_, cursor.Skip(cursor.ReadUleb128()));
      if (!ReadAugmentationData(letters, data, &cie)) return std::nullopt;
    } else if (first == 'S' && letters.at_end()) {
      // As the GNU assembler marks a signal frame in .debug_frame.
      cie.is_signal_frame = true;
    } else {
      return std::nullopt;
    }
  }
  if (!cursor.ok() || cursor.rest().size() > kMaxCieInstructionsSize) {
    return std::nullopt;
  }
  cie.instructions = cursor.rest();
  return cie;
}

[[gnu::flatten]] std::optional<Fde> FrameSection::ReadFde(uint64_t address) {
  const Entry entry = ReadEntry(address);
  if (entry.kind != EntryKind::kFde) return std::nullopt;
  if (!last_cie_ || last_cie_address_ != entry.cie_address) {
    last_cie_ = ReadCie(entry.cie_address);
    last_cie_address_ = entry.cie_address;
    if (!last_cie_) return std::nullopt;
  }

  const Cie& cie = *last_cie_;
  ByteCursor cursor(bytes_, entry.body);
  const uint64_t start = ReadCodeAddress(cursor, cie, 0);
  const uint64_t size =
      ReadEncodedValue(cursor, cie.pointer_encoding & kPeFormatMask);
  if (cie.has_augmentation_data) cursor.Skip(cursor.ReadUleb128());
  if (!cursor.ok()) return std::nullopt;
  return Fde{AddressRange::Sized(start, start == 0 ? 0 : size), cursor.rest(),
             cie};
}

uint64_t FrameSection::ReadCodeAddress(ByteCursor& cursor, const Cie& cie,
                                       uint64_t function_start) const {
  const uint64_t address = ReadEncodedPointer(
      cursor, cie.pointer_encoding,
      {.function = function_start - (function_start != 0 ? layout_.bias : 0),
       .memory = layout_.memory});
  // lld marks discarded functions with -1 where other linkers use 0.
  return address == 0 || address == UINT64_MAX ? 0 : address + layout_.bias;
}

}  // namespace unspool::cfi
