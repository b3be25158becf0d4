#include "symbolize/dwarf/code_ranges.h"

#include <dwarf.h>

#include "base/memory/byte_cursor.h"

namespace unspool::symbolize::dwarf {
namespace {

template <typename T>
std::optional<uint64_t> ReadAt(const Bytes& section, uint64_t offset) {
  T value;
  return ByteSource(section.span(), 0).Read(offset, &value)
             ? std::optional<uint64_t>(value)
             : std::nullopt;
}

}  // namespace

CodeRanges::CodeRanges(const UnitHeader& header, const Die& root)
    : header_(header),
      addresses_(&root.object().Section(".debug_addr")),
      first_address_(root.ValueOr(
          header.version < 5 ? DW_AT_GNU_addr_base : DW_AT_addr_base, 0)),
      lists_(&root.object().Section(header.version < 5 ? ".debug_ranges"
                                                       : ".debug_rnglists")),
      list_table_(root.ValueOr(DW_AT_rnglists_base, 0)),
      list_bias_of_split_unit_(root.ValueOr(DW_AT_GNU_ranges_base, 0)) {
  base_address_ = AddressOf(root.NumberOf(DW_AT_low_pc)).value_or(0);
}

// Before DWARF 5 the lists stay with the skeleton.
CodeRanges CodeRanges::ForSplitUnit(const Die& split_root) const {
  CodeRanges split = *this;
  if (header_.version < 5) {
    split.list_bias_ = list_bias_of_split_unit_;
    return split;
  }
  Dwarf_Debug_Fission_Per_CU package = {};
  dwarf_get_debugfission_for_die(split_root.get(), &package,
                                 Error(split_root.object()));
  const uint64_t table_header_size = header_.offset_size == 8 ? 20 : 12;
  split.lists_ = &split_root.object().Section(".debug_rnglists");
  split.list_bias_ = package.pcu_offset[DW_SECT_RNGLISTS];
  split.list_table_ = split.list_bias_ + table_header_size;
  return split;
}

std::optional<uint64_t> CodeRanges::AddressAt(uint64_t index) const {
  return ReadAt<uint64_t>(*addresses_,
                          first_address_ + index * sizeof(uint64_t));
}

std::optional<uint64_t> CodeRanges::AddressOf(
    std::optional<Number> number) const {
  if (!number) return std::nullopt;
  return number->kind == Number::Kind::kAddressIndex ? AddressAt(number->value)
                                                     : number->value;
}

std::vector<AddressRange> CodeRanges::Of(const Die& die) const {
  if (const std::optional<Number> high = die.NumberOf(DW_AT_high_pc)) {
    const std::optional<uint64_t> start = AddressOf(die.NumberOf(DW_AT_low_pc));
    if (!start) return {};
    if (high->kind == Number::Kind::kConstant)
      return {AddressRange::Sized(*start, high->value)};
    return {{*start, AddressOf(high).value_or(0)}};
  }
  const std::optional<Number> list = die.NumberOf(DW_AT_ranges);
  if (!list) return {};
  return header_.version < 5 ? ReadPairs(list_bias_ + list->value)
                             : ReadList(*list);
}

std::vector<AddressRange> CodeRanges::ReadPairs(uint64_t offset) const {
  ByteSource bytes(lists_->span(), 0);
  ByteCursor cursor(bytes, {offset, lists_->size()});
  std::vector<AddressRange> ranges;
  for (uint64_t base = base_address_;;) {
    const auto start = cursor.Read<uint64_t>();
    const auto end = cursor.Read<uint64_t>();
    if (!cursor.ok() || (start == 0 && end == 0)) return ranges;
    if (start == UINT64_MAX) {
      base = end;
    } else {
      ranges.push_back({base + start, base + end});
    }
  }
}

std::vector<AddressRange> CodeRanges::ReadList(Number list) const {
  uint64_t offset = list_bias_ + list.value;
  if (list.kind == Number::Kind::kRangeListIndex) {
    const uint64_t slot = list_table_ + list.value * header_.offset_size;
    const auto stored = header_.offset_size == 8
                            ? ReadAt<uint64_t>(*lists_, slot)
                            : ReadAt<uint32_t>(*lists_, slot);
    if (!stored) return {};
    offset = list_table_ + *stored;
  }

  ByteSource bytes(lists_->span(), 0);
  ByteCursor cursor(bytes, {offset, lists_->size()});
  const auto indexed = [&] {
    const std::optional<uint64_t> address = AddressAt(cursor.ReadUleb128());
    if (!address) cursor.Fail();
    return address.value_or(0);
  };
  std::vector<AddressRange> ranges;
  for (uint64_t base = base_address_;;) {
    // Braces keep the reads in order.
    AddressRange range;
    switch (const auto kind = cursor.Read<uint8_t>()) {
      case DW_RLE_base_addressx:
        base = indexed();
        continue;
      case DW_RLE_base_address:
        base = cursor.Read<uint64_t>();
        continue;
      case DW_RLE_startx_endx:
        range = {indexed(), indexed()};
        break;
      case DW_RLE_start_end:
        range = {cursor.Read<uint64_t>(), cursor.Read<uint64_t>()};
        break;
      case DW_RLE_offset_pair:
        range = {base + cursor.ReadUleb128(), base + cursor.ReadUleb128()};
        break;
      case DW_RLE_startx_length:
      case DW_RLE_start_length:
        range.start =
            kind == DW_RLE_startx_length ? indexed() : cursor.Read<uint64_t>();
        range = AddressRange::Sized(range.start, cursor.ReadUleb128());
        break;
      default:
        return ranges;
    }
    if (cursor.ok()) ranges.push_back(range);
  }
}

}  // namespace unspool::symbolize::dwarf
