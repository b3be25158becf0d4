#include "jitreg/record.h"

#include <algorithm>

#include "cfi/table.h"

namespace unspool::jitreg {

template <typename Element>
Element Record::ElementOf(RecordHeader::Part part, size_t index) const {
  return block_.LoadStruct<Element>(part.offset + index * sizeof(Element));
}

template <typename Element>
size_t Record::CountUpTo(RecordHeader::Part part, uint64_t address) const {
  size_t low = 0;
  size_t high = part.size / sizeof(Element);
  while (low < high) {
    const size_t middle = low + (high - low) / 2;
    if (header_.start + ElementOf<Element>(part, middle).code_offset <=
        address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

size_t Record::range_count() const {
  return header_.ranges.size / sizeof(RecordHeader::Range);
}

AddressRange Record::range(size_t index) const {
  const auto stored = ElementOf<RecordHeader::Range>(header_.ranges, index);
  return AddressRange::Sized(header_.start + stored.code_offset, stored.size);
}

size_t Record::symbol_count() const {
  return header_.symbols.size / sizeof(RecordHeader::Symbol);
}

Record::Symbol Record::symbol(size_t index) const {
  const auto stored = ElementOf<RecordHeader::Symbol>(header_.symbols, index);
  return {AddressRange::Sized(header_.start + stored.code_offset, stored.size),
          static_cast<Text>(stored.name)};
}

size_t Record::position_count() const {
  return header_.positions.size / sizeof(RecordHeader::Position);
}

Record::Position Record::position(size_t index) const {
  const auto stored =
      ElementOf<RecordHeader::Position>(header_.positions, index);
  return {header_.start + stored.code_offset, stored.position,
          static_cast<Text>(stored.file)};
}

std::optional<Record::Symbol> Record::SymbolAt(uint64_t address) const {
  const size_t count =
      CountUpTo<RecordHeader::Symbol>(header_.symbols, address);
  if (count == 0) return std::nullopt;
  const Symbol last = symbol(count - 1);
  return last.code.Contains(address) ? std::optional(last) : std::nullopt;
}

std::optional<Record::Position> Record::LastPositionIn(
    AddressRange code) const {
  const size_t count =
      CountUpTo<RecordHeader::Position>(header_.positions, code.end - 1);
  if (count == 0) return std::nullopt;
  const Position last = position(count - 1);
  return code.Contains(last.address) ? std::optional(last) : std::nullopt;
}

size_t Record::CopyText(Text text, std::span<char> out) const {
  const size_t start = size_t{header_.text.offset} + static_cast<size_t>(text);
  size_t length = 0;
  // Past the end of the block, Load gives 0.
  while (const char next = block_.Load<char>(start + length)) {
    if (length < out.size()) out[length] = next;
    ++length;
  }
  if (!out.empty()) out[std::min(length, out.size() - 1)] = '\0';
  return length;
}

cfi::CompactRule Record::RuleAt(uint64_t address) const {
  if (header_.table.size == 0) return cfi::CompactRule::None();
  return cfi::LookUpRule(block_, header_.table.offset,
                         address - header_.start + header_.original_start);
}

cfi::FrameSection::Layout Record::cfi_layout() const {
  return {.format = header_.cfi_format,
          .start = header_.cfi_address,
          .bias = header_.start - header_.original_start};
}

MemoryReader Record::cfi_reader() const {
  return {[](const void* self, uint64_t address, void* out, size_t size) {
            const auto& record = *static_cast<const Record*>(self);
            return record.ReadPart(record.header_.cfi,
                                   address - record.header_.cfi_address, out,
                                   size);
          },
          this};
}

bool Record::ReadObject(uint64_t offset, void* out, size_t size) const {
  return ReadPart(header_.object, offset, out, size);
}

bool Record::ReadPart(RecordHeader::Part part, uint64_t offset, void* out,
                      size_t size) const {
  return AddressRange{0, part.size}.Contains(offset, size) &&
         block_.Read(part.offset + offset, out, size);
}

}  // namespace unspool::jitreg
