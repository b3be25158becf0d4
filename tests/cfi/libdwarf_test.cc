// Compares what unspool reads from real libraries with what libdwarf reads.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <link.h>
#include <unspool/unspool.h>

#include <iostream>
#include <string>

#include "cfi/table_builder.h"
#include "elf/image.h"
#include "tests/cfi/libdwarf_rows.h"
#include "unwind/modules/module_cfi.h"
#include "unwind/self/merged_table.h"
#include "unwind/self/self.h"

namespace unspool::test {
namespace {

using cfi::CompactRule;

// The format of the table, worked out again from its description.
CompactRule ExpectedRule(const PlainRow& row) {
  const PlainRule& pc = row.rules[cpu::kRip];
  const PlainRule& fp = row.rules[cpu::kRbp];
  if (pc.kind == PlainKind::kUndefined) return CompactRule::Root();
  if (row.is_signal_frame) return CompactRule::SignalFrame();
  if (!row.cfa_expression.empty() ||
      pc != PlainRule{PlainKind::kAtOffset, -8} ||
      (row.rules[cpu::kRsp] != PlainRule{} &&
       row.rules[cpu::kRsp] != PlainRule{PlainKind::kIsOffset, 0})) {
    return CompactRule::FullCfi();
  }
  if (row.cfa_register == cpu::kRbp && row.cfa_offset == 16 &&
      fp == PlainRule{PlainKind::kAtOffset, -16}) {
    return CompactRule::FrameRecord();
  }
  const bool fp_fits = fp.kind == PlainKind::kSameValue ||
                       (fp.kind == PlainKind::kAtOffset && fp.operand <= -16 &&
                        fp.operand > -512);
  if (row.cfa_register != cpu::kRsp || row.cfa_offset <= 0 ||
      row.cfa_offset >= 128 << 10 || row.cfa_offset % 8 != 0 || !fp_fits) {
    return CompactRule::FullCfi();
  }
  return CompactRule(row.cfa_offset / 8 * 64 - fp.operand / 8);
}

PlainRow Plain(const cfi::Row& row, ByteSource& section) {
  const auto bytes_of = [&](uint32_t expression) {
    std::string bytes;
    for (ByteCursor code = cfi::ExpressionAt(section, expression);
         !code.at_end();) {
      bytes += code.Read<char>();
    }
    return bytes;
  };
  PlainRow plain;
  plain.rules.resize(cpu::kRegisterCount);
  plain.is_signal_frame = row.is_signal_frame;
  if (row.cfa_kind == cfi::CfaKind::kExpression) {
    plain.cfa_expression = bytes_of(row.cfa_expression);
  } else {
    plain.cfa_register = row.cfa_register;
    plain.cfa_offset = row.cfa_offset;
  }
  for (size_t i = 0; i < plain.rules.size(); ++i) {
    const auto kind = static_cast<PlainKind>(row.kinds[i]);
    plain.rules[i] =
        kind == PlainKind::kAtExpression || kind == PlainKind::kIsExpression
            ? PlainRule{kind, 0, bytes_of(row.operands[i])}
            : PlainRule{kind, row.operands[i]};
  }
  return plain;
}

class RowComparison {
 public:
  void Compare(AddressRange code, const PlainRow& expected) {
    // libdwarf visits FDEs in order of address.
    if (covered_end_ != 0 && covered_end_ < code.start) {
      ExpectRule({covered_end_, code.start}, CompactRule::None());
    }
    covered_end_ = code.end;
    ExpectRule(code, ExpectedRule(expected));
    ++rows;
    if (ExpectedRule(expected) == CompactRule::FullCfi()) ++full_cfi_rows;

    ModuleCfi cfi(Self());
    if (cfi.FindRow(module_, code.start, Pinned::kYes) !=
            cfi::RowLookup::kFound ||
        Plain(cfi.row(), cfi.section()->bytes()) != expected) {
      Report(code.start, "the interpreted row differs");
    }
  }

  int rows = 0;
  int full_cfi_rows = 0;
  int differences = 0;

 private:
  void ExpectRule(AddressRange code, CompactRule expected) {
    for (const uint64_t address : {code.start, code.end - 1}) {
      if (LookUpMergedTable(address, Pinned::kYes, &module_) != expected) {
        Report(address, "the table's rule differs");
      }
    }
  }

  void Report(uint64_t address, const char* what) {
    if (++differences <= 10) {
      ADD_FAILURE() << what << " at 0x" << std::hex << address - module_.bias;
    }
  }

  Module module_;
  uint64_t covered_end_ = 0;
};

void ExpectRowsEqualLibdwarfs(const char* name, int min_rows) {
  void* handle = dlopen(name, RTLD_LAZY);
  ASSERT_NE(handle, nullptr) << dlerror();
  link_map* map = nullptr;
  ASSERT_EQ(dlinfo(handle, RTLD_DI_LINKMAP, &map), 0);
  ASSERT_EQ(unspool_prepare(), 0);

  RowComparison comparison;
  ForEachLibdwarfRow(map->l_name, cpu::kRegisterCount,
                     [&](AddressRange code, const PlainRow& row) {
                       comparison.Compare(
                           {code.start + map->l_addr, code.end + map->l_addr},
                           row);
                     });
  std::cout << name << ": " << comparison.rows << " rows, "
            << comparison.full_cfi_rows << " need full CFI, "
            << comparison.differences << " differences\n";
  EXPECT_EQ(comparison.differences, 0);
  EXPECT_GT(comparison.rows, min_rows);
}

TEST(RowsEqualLibdwarfs, Libc) {
  ExpectRowsEqualLibdwarfs("libc.so.6", 10'000);
}

TEST(RowsEqualLibdwarfs, Loader) {
  ExpectRowsEqualLibdwarfs("ld-linux-x86-64.so.2", 1'000);
}

TEST(RowsEqualLibdwarfs, Libstdcxx) {
  ExpectRowsEqualLibdwarfs("libstdc++.so.6", 10'000);
}

TEST(RowsEqualLibdwarfs, Libcrypto) {
  ExpectRowsEqualLibdwarfs("libcrypto.so.3", 10'000);
}

TEST(RowsEqualLibdwarfs, Rust) {
  ExpectRowsEqualLibdwarfs("tests/faults/relay_rs.so", 2'000);
}

// Go writes only .debug_frame. Its programs cannot be loaded into this one.
TEST(RowsEqualLibdwarfs, Go) {
  const std::string path = "tests/cfi/go_program";
  File file;
  ASSERT_EQ(file.Open(path.c_str()), 0);
  ByteSource whole(file.extent(), MemoryReader::From(file));
  const elf::Image image = elf::Image::Open(whole, 0).value();
  const Elf64_Shdr text = image.FindSection(".text").value();
  ByteSource bytes(image.ContentsOf(image.FindSection(".debug_frame").value()),
                   MemoryReader::From(file));
  cfi::FrameSection section(bytes, {.format = cfi::FrameFormat::kDebugFrame,
                                    .start = bytes.range().start});
  cfi::TableBuilder builder(AddressRange::Sized(text.sh_addr, text.sh_size));
  ASSERT_TRUE(builder.AddSection(section, nullptr));
  EXPECT_FALSE(builder.met_malformed_cfi());
  const WriterLock lock;
  const BlockView table(Block::Create(lock, {builder.Finish()}));

  int compact_rows = 0;
  ForEachLibdwarfRow(
      path, cpu::kRegisterCount,
      [&](AddressRange code, const PlainRow& expected) {
        ASSERT_EQ(cfi::LookUpRule(table, 0, code.start),
                  ExpectedRule(expected));
        ASSERT_EQ(cfi::LookUpRule(table, 0, code.end - 1),
                  ExpectedRule(expected));
        // With no search table, each lookup reads the whole section.
        if (!ExpectedRule(expected).has_size() || ++compact_rows % 16 != 0)
          return;
        cfi::Row row;
        ASSERT_EQ(cfi::FindRow(section, nullptr, code.start, &row),
                  cfi::RowLookup::kFound);
        ASSERT_TRUE(Plain(row, bytes) == expected);
      });
  EXPECT_GT(compact_rows, 2'000);
}

TEST(RowsEqualLibdwarfs, Llvm) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "libdwarf's allocations make this take minutes under ASan";
#endif
  ExpectRowsEqualLibdwarfs("libLLVM-14.so.1", 500'000);
}

}  // namespace
}  // namespace unspool::test
