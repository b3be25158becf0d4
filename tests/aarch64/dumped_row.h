// A row of libdwarf's, as dump_rows hands it to the test.
#ifndef UNSPOOL_TESTS_AARCH64_DUMPED_ROW_H_
#define UNSPOOL_TESTS_AARCH64_DUMPED_ROW_H_

#include <cstdint>

#include "base/address_range.h"

namespace unspool::test {

struct DumpedRow {
  AddressRange code;
  int64_t cfa_offset;
  uint64_t cfa_register;
  // Of x0 to x30, and sp.
  uint8_t kinds[32];
  int32_t operands[32];
};

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_AARCH64_DUMPED_ROW_H_
