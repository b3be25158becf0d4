// The code that an entry covers.
//
// libdwarf can resolve range lists too, but for a split unit only once it is
// tied to its skeleton, and its versions differ in which base they apply.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_CODE_RANGES_H_
#define UNSPOOL_SYMBOLIZE_DWARF_CODE_RANGES_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "base/address_range.h"
#include "symbolize/dwarf/die.h"

namespace unspool::symbolize::dwarf {

class CodeRanges {
 public:
  CodeRanges(const UnitHeader& header, const Die& root);

  // For the entries of this skeleton's split unit.
  CodeRanges ForSplitUnit(const Die& split_root) const;

  std::vector<AddressRange> Of(const Die& die) const;

 private:
  std::optional<uint64_t> AddressAt(uint64_t index) const;
  std::optional<uint64_t> AddressOf(std::optional<Number> number) const;
  std::vector<AddressRange> ReadPairs(uint64_t offset) const;
  std::vector<AddressRange> ReadList(Number list) const;

  UnitHeader header_;
  const Bytes* addresses_;
  uint64_t first_address_;
  const Bytes* lists_;
  // Where the offsets of indexed lists start.
  uint64_t list_table_;
  // What is added to a list's plain offset.
  uint64_t list_bias_ = 0;
  uint64_t list_bias_of_split_unit_;
  uint64_t base_address_ = 0;
};

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_CODE_RANGES_H_
