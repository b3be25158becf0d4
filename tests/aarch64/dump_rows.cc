// dump_rows FILE: writes what libdwarf makes of a file's CFI. It runs on the
// build machine, which has the library.
#include <iostream>

#include "tests/aarch64/dumped_row.h"
#include "tests/cfi/libdwarf_rows.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  unspool::test::ForEachLibdwarfRow(
      argv[1], 32,
      [](unspool::AddressRange code, const unspool::test::PlainRow& row) {
        unspool::test::DumpedRow dumped = {
            code,
            row.cfa_offset,
            row.cfa_expression.empty() ? row.cfa_register : UINT64_MAX,
            {},
            {}};
        for (size_t i = 0; i < row.rules.size(); ++i) {
          dumped.kinds[i] = static_cast<uint8_t>(row.rules[i].kind);
          dumped.operands[i] = static_cast<int32_t>(row.rules[i].operand);
        }
        std::cout.write(reinterpret_cast<const char*>(&dumped), sizeof dumped);
      });
}
