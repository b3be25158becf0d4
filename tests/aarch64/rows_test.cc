// The rows and the table of the AArch64 libc, against libdwarf's.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <link.h>

#include <cstring>

#include "analysis/analysis.h"
#include "tests/aarch64/dumped_row.h"
#include "tests/support/command.h"
#include "tests/support/isolation.h"
#include "unwind/cpu.h"
#include "unwind/modules/module_cfi.h"
#include "unwind/self/merged_table.h"
#include "unwind/self/self.h"

namespace unspool::test {
namespace {

using cfi::RuleKind;

// With the addresses that libc has in this process.
std::vector<DumpedRow> RowsOfLibc() {
  link_map* libc = nullptr;
  dlinfo(dlopen("libc.so.6", RTLD_LAZY), RTLD_DI_LINKMAP, &libc);
  const std::string dump = ReadFile("tests/aarch64/libc.rows");
  std::vector<DumpedRow> rows(dump.size() / sizeof(DumpedRow));
  dump.copy(reinterpret_cast<char*>(rows.data()), dump.size());
  for (DumpedRow& row : rows)
    row.code = {row.code.start + libc->l_addr, row.code.end + libc->l_addr};
  return rows;
}

bool Has(const DumpedRow& row, uint8_t number, RuleKind kind,
         int64_t operand = 0) {
  return RuleKind{row.kinds[number]} == kind && row.operands[number] == operand;
}

// Whether a compact rule restores the three registers from where the row says.
bool SaysTheSame(cfi::CompactRule rule, const DumpedRow& row) {
  if (Has(row, cpu::kLinkRegister, RuleKind::kUndefined))
    return rule == cfi::CompactRule::Root();
  const auto lr = static_cast<int64_t>(rule.lr_offset());
  return rule.has_size() &&
         row.cfa_register == (rule.uses_frame_pointer() ? cpu::kFpRegister
                                                        : cpu::kSpRegister) &&
         row.cfa_offset == static_cast<int64_t>(rule.size()) &&
         Has(row, cpu::kLinkRegister,
             lr == 0 ? RuleKind::kSameValue : RuleKind::kAtOffset, -lr) &&
         (rule.saves_fp()
              ? Has(row, cpu::kFpRegister, RuleKind::kAtOffset, -lr - 8)
              : Has(row, cpu::kFpRegister, RuleKind::kSameValue));
}

bool IsEqual(const cfi::Row& ours, const DumpedRow& theirs) {
  return ours.cfa_kind == cfi::CfaKind::kRegisterOffset &&
         ours.cfa_register == theirs.cfa_register &&
         ours.cfa_offset == theirs.cfa_offset &&
         std::memcmp(ours.kinds, theirs.kinds, sizeof theirs.kinds) == 0 &&
         std::memcmp(ours.operands, theirs.operands, sizeof theirs.operands) ==
             0;
}

TEST_ISOLATED(Libc, RowsEqualLibdwarfs) {
  ASSERT_EQ(unspool_prepare(), 0);
  const std::vector<DumpedRow> rows = RowsOfLibc();
  int full_cfi_rows = 0;
  for (const DumpedRow& expected : rows) {
    const AddressRange code = expected.code;
    Module module;
    const std::optional<cfi::CompactRule> rule =
        LookUpMergedTable(code.start, Pinned::kYes, &module);
    ASSERT_TRUE(rule &&
                rule == LookUpMergedTable(code.end - 1, Pinned::kYes, &module));
    full_cfi_rows += rule == cfi::CompactRule::FullCfi();
    ASSERT_TRUE(rule == cfi::CompactRule::FullCfi() ||
                SaysTheSame(*rule, expected))
        << std::hex << code.start - module.bias;
    ModuleCfi cfi(Self());
    ASSERT_EQ(cfi.FindRow(module, code.start, Pinned::kYes),
              cfi::RowLookup::kFound);
    ASSERT_TRUE(IsEqual(cfi.row(), expected))
        << std::hex << code.start - module.bias;
  }
  std::cout << rows.size() << " rows, " << full_cfi_rows << " need full CFI\n";
  EXPECT_GT(rows.size(), 15'000U);
  EXPECT_LT(full_cfi_rows, 100);
}

// With its CFI hidden, at the first and last instruction of each row.
TEST_ISOLATED(Libc, AnalysisAgreesWithTheCfi) {
  int agree = 0;
  int silent = 0;
  int disagree = 0;
  Module libc;
  ASSERT_EQ(unspool_prepare(), 0);
  const std::vector<DumpedRow> rows = RowsOfLibc();
  ASSERT_TRUE(LookUpMergedTable(rows.at(0).code.start, Pinned::kYes, &libc));
  ByteSource bytes(libc.code, MemoryReader::InPlace());
  for (const DumpedRow& declared : rows) {
    const AddressRange code = declared.code;
    for (const uint64_t pc : {code.start, code.end - 4}) {
      cfi::Row row;
      constexpr uint32_t kNop = 0xd503201f;
      if (uint32_t word = 0;
          (bytes.Read(pc, &word) && word == kNop) ||
          Has(declared, cpu::kLinkRegister, RuleKind::kUndefined))
        continue;
      if (InferRow(bytes, {pc}, &row) == cfi::Inference::kNone ||
          row.cfa_register != declared.cfa_register) {
        ++silent;
        continue;
      }
      // Between a save and the next call, x30 is in both places.
      const bool is_right =
          row.cfa_offset == declared.cfa_offset &&
          (row.kinds[cpu::kLinkRegister] == RuleKind::kSameValue ||
           Has(declared, cpu::kLinkRegister, RuleKind::kSameValue) ||
           row.operands[cpu::kLinkRegister] ==
               declared.operands[cpu::kLinkRegister]);
      ++(is_right ? agree : disagree);
      if (!is_right && disagree <= 20)
        std::cout << "disagrees at 0x" << std::hex << pc - libc.bias << std::dec
                  << '\n';
    }
  }
  std::cout << agree << " agree, " << silent
            << " have no answer or another base, " << disagree << " disagree\n";
  EXPECT_GT(agree, 9 * silent);
  EXPECT_LE(disagree, agree / 1000);
}

}  // namespace
}  // namespace unspool::test
