// The parser, the evaluator and the table, on CFI that is written by hand. The
// opcodes are literal, from the DWARF standard, so that cfi/dwarf.h is tested.
#include <gtest/gtest.h>

#include <optional>
#include <random>

#include "base/memory/checked_memory.h"
#include "cfi/apply_row.h"
#include "cfi/encoded_pointer.h"
#include "cfi/expression.h"
#include "cfi/find_row.h"
#include "cfi/table.h"
#include "cfi/table_builder.h"
#include "tests/cfi/cfi_writer.h"

namespace unspool::test {
namespace {

using cfi::CompactRule;
using cfi::EvaluationError;
using cfi::FrameFormat;
using cfi::Row;
using cfi::RowLookup;
using cfi::RuleKind;

constexpr uint64_t kSectionAddress = 0x5000;
constexpr AddressRange kCode = {0x10000, 0x30000};

class Section {
 public:
  explicit Section(Bytes bytes, FrameFormat format = FrameFormat::kEhFrame,
                   uint64_t bias = 0)
      : bytes_(std::move(bytes)),
        source_(bytes_, kSectionAddress),
        section_(source_, {format, kSectionAddress, bias}) {}

  cfi::FrameSection& get() { return section_; }

  RowLookup Find(uint64_t address, Row* row) {
    return cfi::FindRow(section_, nullptr, address, row);
  }

  CompactRule Interpret(uint64_t address) {
    Row row;
    const RowLookup lookup = Find(address, &row);
    if (lookup == RowLookup::kFound) return CompactRule::FromRow(row, source_);
    return lookup == RowLookup::kMalformed ? CompactRule::FullCfi()
                                           : CompactRule::None();
  }

 private:
  Bytes bytes_;
  ByteSource source_;
  cfi::FrameSection section_;
};

std::optional<Row> RowAfter(const Bytes& instructions, uint64_t offset = 0) {
  Row row;
  if (Section(WithFde(UsualCie(), kCode, instructions))
          .Find(kCode.start + offset, &row) != RowLookup::kFound) {
    return std::nullopt;
  }
  return row;
}

TEST(CfaOpcodes, SetRegisterRules) {
  const struct {
    Bytes instructions;
    RuleKind kind;
    int32_t operand;
  } cases[] = {
      {{0x83, 2}, RuleKind::kAtOffset, -16},             // offset
      {{0x05, 3, 0x81, 1}, RuleKind::kAtOffset, -1032},  // offset_extended
      {{0x11, 3, 0x7e}, RuleKind::kAtOffset, 16},        // offset_extended_sf
      {{0x2f, 3, 3}, RuleKind::kAtOffset, 24},     // negative_offset_extended
      {{0x14, 3, 1}, RuleKind::kIsOffset, -8},     // val_offset
      {{0x15, 3, 0x7f}, RuleKind::kIsOffset, 8},   // val_offset_sf
      {{0x09, 3, 12}, RuleKind::kInRegister, 12},  // register
      {{0x07, 3}, RuleKind::kUndefined, 0},        // undefined
      {{0x83, 2, 0x08, 3}, RuleKind::kSameValue, 0},  // same_value
      {{0x83, 2, 0xc3}, RuleKind::kSameValue, 0},     // restore
      {{0x83, 2, 0x06, 3}, RuleKind::kSameValue, 0},  // restore_extended
      // nop, GNU_args_size and a vector register change nothing.
      {{0x83, 2, 0x00, 0x2e, 0x83, 1, 0x05, 25, 4}, RuleKind::kAtOffset, -16},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(testing::PrintToString(test.instructions));
    const std::optional<Row> row = RowAfter(test.instructions);
    ASSERT_TRUE(row);
    EXPECT_EQ(row->kinds[3], test.kind);
    EXPECT_EQ(row->operands[3], test.operand);
  }
}

TEST(CfaOpcodes, RestoreGoesBackToTheCiesRule) {
  EXPECT_EQ(RowAfter({0x90, 5, 0xd0}).value().operands[16], -8);
}

TEST(CfaOpcodes, SetTheCfa) {
  const struct {
    Bytes instructions;
    int cfa_register;
    int64_t offset;
  } cases[] = {
      {{0x0c, 6, 16}, 6, 16},     // def_cfa
      {{0x12, 3, 0x7c}, 3, 32},   // def_cfa_sf
      {{0x0d, 11}, 11, 8},        // def_cfa_register
      {{0x0e, 0x80, 1}, 7, 128},  // def_cfa_offset
      {{0x13, 0x7d}, 7, 24},      // def_cfa_offset_sf
      // The offset outlives an expression.
      {{0x0e, 56, 0x0f, 1, 0x30, 0x0d, 0}, 0, 56},
      // remember_state and restore_state nest, and include the CFA.
      {{0x0e, 16, 0x0a, 0x0e, 24, 0x0a, 0x0c, 6, 32, 0x0b}, 7, 24},
      {{0x0e, 16, 0x0a, 0x0e, 24, 0x0a, 0x0c, 6, 32, 0x0b, 0x0b}, 7, 16},
      // States that are never restored may pile up.
      {Bytes(50, 0x0a) + Bytes{0x0e, 40, 0x0a, 0x0e, 48, 0x0b}, 7, 40},
  };
  for (const auto& test : cases) {
    SCOPED_TRACE(testing::PrintToString(test.instructions));
    const std::optional<Row> row = RowAfter(test.instructions);
    ASSERT_TRUE(row);
    EXPECT_EQ(row->cfa_kind, cfi::CfaKind::kRegisterOffset);
    EXPECT_EQ(row->cfa_register, test.cfa_register);
    EXPECT_EQ(row->cfa_offset, test.offset);
  }
}

TEST(CfaOpcodes, Advance) {
  const std::pair<Bytes, uint64_t> cases[] = {
      {{0x40 + 63}, 63},
      {{0x02, 200}, 200},
      {Bytes{0x03} + Little(0x1234, 2), 0x1234},
      {Bytes{0x04} + Little(0x12345, 4), 0x12345},
      {Bytes{0x1d} + Little(0x12345, 8), 0x12345},
      {Bytes{0x01} + Little(kCode.start + 77, 8), 77},
  };
  for (const auto& [advance, distance] : cases) {
    const Bytes instructions = advance + Bytes{0x0e, 16};
    EXPECT_EQ(RowAfter(instructions, distance - 1).value().cfa_offset, 8);
    EXPECT_EQ(RowAfter(instructions, distance).value().cfa_offset, 16);
  }
}

TEST(CfaOpcodes, RefuseMalformedInstructions) {
  const Bytes cases[] = {
      {0x17, 0, 0},                              // Unknown.
      {0x0c, 7},                                 // Cut off.
      {0x0b},                                    // Nothing to restore.
      Bytes(9, 0x0a) + Bytes(9, 0x0b),           // Nested too deep.
      Bytes{0x01} + Little(kCode.start - 1, 8),  // Goes backwards.
      {0x0f, 9, 0x30},                           // Expression past the end.
      Bytes{0x0e} + Bytes(40, 0x80) + Bytes{0},  // Endless number.
      {0x83, 0xff, 0xff, 0xff, 0xff, 0x7f},      // Huge offset.
  };
  for (const Bytes& instructions : cases) {
    EXPECT_FALSE(RowAfter(instructions))
        << testing::PrintToString(instructions);
  }
}

TEST(Entries, ACieTooLongToRunForEachFdeIsRefused) {
  const auto lookup_with_nops = [](size_t count) {
    const Bytes cie = UsualCie();
    const Bytes padded =
        Entry(Bytes(cie.begin() + 4, cie.end()) + Bytes(count, 0));
    Row row;
    return Section(WithFde(padded, kCode, {})).Find(kCode.start, &row);
  };
  EXPECT_EQ(lookup_with_nops(1000), RowLookup::kFound);
  EXPECT_EQ(lookup_with_nops(1100), RowLookup::kNotCovered);
}

TEST(PointerEncodings, AllFormatsAndBases) {
  const uint64_t target = 0xfeedface;
  const uint64_t target_address = reinterpret_cast<uint64_t>(&target);
  const struct {
    uint8_t encoding;
    Bytes bytes;
    uint64_t pointer;
  } cases[] = {
      {0x00, Little(0x123456789a, 8), 0x123456789a},
      {0x01, {0xe5, 0x8e, 0x26}, 624485},
      {0x02, Little(0xfffe, 2), 0xfffe},
      {0x03, Little(0xfffffffe, 4), 0xfffffffe},
      {0x04, Little(UINT64_MAX - 1, 8), UINT64_MAX - 1},
      {0x19, {0x7e}, 0x1001 - 2},
      {0x1a, Little(-2, 2), 0x1001 - 2},
      {0x1b, Little(-2, 4), 0x1001 - 2},
      {0x1c, Little(-2, 8), 0x1001 - 2},
      {0x23, Little(5, 4), 5},
      {0x3b, Little(-5, 4), 0x7000 - 5},
      {0x42, Little(5, 2), 0x9000 + 5},
      {0x50, Bytes(7, 0xaa) + Little(42, 8), 42},
      {0x80, Little(target_address, 8), target},
      {0x1b, Little(0, 4), 0},
  };
  for (const auto& test : cases) {
    ByteSource bytes(test.bytes, 0x1001);
    ByteCursor cursor(bytes, bytes.range());
    EXPECT_EQ(cfi::ReadEncodedPointer(cursor, test.encoding,
                                      {0x7000, 0x9000, CheckedReader()}),
              test.pointer);
    EXPECT_TRUE(cursor.ok() && cursor.at_end()) << int{test.encoding};
  }
  // Unknown format, unknown base, omitted, and pointing to unmapped memory.
  for (const uint8_t encoding : {0x05, 0x60, 0xff, 0x80}) {
    const Bytes eight = Little(8, 8);
    ByteSource bytes(eight, 0);
    ByteCursor cursor(bytes, bytes.range());
    cfi::ReadEncodedPointer(cursor, encoding, {.memory = CheckedReader()});
    EXPECT_FALSE(cursor.ok()) << int{encoding};
  }
}

TEST(Entries, EhFrameWithPersonalityAnd64BitLengths) {
  const auto long_entry = [](const Bytes& body) {
    return Little(UINT32_MAX, 4) + Little(body.size(), 8) + body;
  };
  // Version 3, code alignment 4, pc-relative addresses.
  const Bytes cie =
      long_entry(Little(0, 4) +
                 Bytes{3, 'z', 'P', 'L', 'R', 'S', 0, 4, 0x78, 16, 7, 0x9b} +
                 Little(0x99, 4) + Bytes{0x1b, 0x1b, 0x0c, 7, 8});
  const uint64_t start_field = kSectionAddress + cie.size() + 16;
  Section section(cie +
                  long_entry(Little(cie.size() + 12, 4) +
                             Little(0x8000 - start_field, 4) + Little(32, 4) +
                             Bytes{4, 1, 2, 3, 4, 0x42, 0x0e, 16}));
  Row row;
  ASSERT_EQ(section.Find(0x8007, &row), RowLookup::kFound);
  EXPECT_EQ(row.cfa_offset, 8);
  ASSERT_EQ(section.Find(0x8008, &row), RowLookup::kFound);
  EXPECT_EQ(row.cfa_offset, 16);
  EXPECT_TRUE(row.is_signal_frame);
  EXPECT_EQ(section.Find(0x8020, &row), RowLookup::kNotCovered);
}

TEST(Entries, DebugFrameIsBiasedAndSkipsDiscardedFunctions) {
  const auto fde = [](uint64_t start, uint64_t size, uint8_t cfa_offset) {
    return Entry(Little(0, 4) + Little(start, 8) + Little(size, 8) +
                 Bytes{0x0e, cfa_offset});
  };
  Section section(Entry(Little(UINT32_MAX, 4) +
                        Bytes{4, 0, 8, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1}) +
                      fde(0, 0x1000, 16) + Little(0, 4) + fde(0x100, 0x10, 24),
                  FrameFormat::kDebugFrame, 0x70000);
  EXPECT_EQ(section.Interpret(0x70108), CompactRule::Frameless(3, 0));
  EXPECT_EQ(section.Interpret(0x70008), CompactRule::None());
}

TEST(SearchTable, FindsAnFdeBehindAnEmptyOneInAnyFixedEncoding) {
  const Bytes first = WithFde(UsualCie(), {0x8000, 0x8010}, {0x0e, 16});
  Section section(WithFde(first, {0x8000, 0x8000}, {0x0e, 24}));
  const Bytes header =
      Bytes{1, 0x04, 0x02, 0x04} + Little(kSectionAddress, 8) + Little(2, 2) +
      Little(0x8000, 8) + Little(kSectionAddress + UsualCie().size(), 8) +
      Little(0x8000, 8) + Little(kSectionAddress + first.size(), 8);
  ByteSource bytes(header, 0x4000);
  const cfi::SearchTable table(bytes);
  ASSERT_EQ(table.size(), 2);
  Row row;
  ASSERT_EQ(cfi::FindRow(section.get(), &table, 0x8004, &row),
            RowLookup::kFound);
  EXPECT_EQ(row.cfa_offset, 16);

  ByteSource cut_short({header.data(), header.size() - 1}, 0x4000);
  EXPECT_EQ(cfi::SearchTable(cut_short).size(), 0);
}

cfi::Evaluation Evaluate(const Bytes& code) {
  Section section(Bytes{static_cast<uint8_t>(code.size())} + code,
                  FrameFormat::kEhFrame, 0x100);
  cfi::Registers registers;
  registers.Set(7, 1000);
  return cfi::EvaluateExpression(section.get(), 0, std::nullopt, registers,
                                 CheckedReader());
}

TEST(Expressions, AllOperators) {
  static const uint64_t kWord = 0x1122334455667788;
  const Bytes word =
      Bytes{0x0e} + Little(reinterpret_cast<uint64_t>(&kWord), 8);
  const Bytes minus_7 = {0x09, 0xf9};
  const std::pair<Bytes, int64_t> cases[] = {
      {Bytes{0x03} + Little(5, 8), 0x105},
      {Bytes{0xf1, 0x02} + Little(5, 2), 0x105},
      {{0x4f}, 31},
      {{0x08, 0xff}, 255},
      {minus_7, -7},
      {{0x0a, 0xfe, 0xff}, 0xfffe},
      {{0x0b, 0xfe, 0xff}, -2},
      {Bytes{0x0c} + Little(-2, 4), 0xfffffffe},
      {Bytes{0x0d} + Little(-2, 4), -2},
      {Bytes{0x0f} + Little(-2, 8), -2},
      {{0x10, 0x80, 1}, 128},
      {{0x11, 0x80, 0x7f}, -128},
      {{0x57}, 1000},
      {{0x90, 7}, 1000},
      {{0x77, 0x78}, 992},
      {{0x92, 7, 8}, 1008},
      {word + Bytes{0x06}, kWord},
      {word + Bytes{0x94, 3}, 0x667788},
      {{0x33, 0x12, 0x1e}, 9},           // dup mul
      {{0x33, 0x34, 0x13}, 3},           // drop
      {{0x33, 0x34, 0x14}, 3},           // over
      {{0x33, 0x34, 0x35, 0x15, 2}, 3},  // pick
      {{0x33, 0x35, 0x16, 0x1c}, 2},     // swap minus
      {{0x31, 0x32, 0x33, 0x17}, 2},     // rot gives 3 1 2
      {{0x31, 0x32, 0x33, 0x17, 0x13}, 1},
      {{0x31, 0x32, 0x33, 0x17, 0x13, 0x13}, 3},
      {minus_7 + Bytes{0x19}, 7},
      {{0x3c, 0x3a, 0x1a}, 8},
      {minus_7 + Bytes{0x32, 0x1b}, -3},
      {Bytes{0x0f} + Little(INT64_MIN, 8) + Bytes{0x09, 0xff, 0x1b}, INT64_MIN},
      {{0x37, 0x34, 0x1d}, 3},
      {{0x37, 0x1f}, -7},
      {{0x37, 0x20}, -8},
      {{0x3c, 0x3a, 0x21}, 14},
      {{0x3c, 0x3a, 0x22}, 22},
      {{0x31, 0x23, 0x80, 1}, 129},
      {{0x33, 0x32, 0x24}, 12},
      {{0x33, 0x08, 64, 0x24}, 0},
      {minus_7 + Bytes{0x08, 62, 0x25}, 3},
      {minus_7 + Bytes{0x31, 0x26}, -4},
      {{0x3c, 0x3a, 0x27}, 6},
      {{0x31, 0x31, 0x29}, 1},
      {minus_7 + Bytes{0x31, 0x2a}, 0},
      {{0x31, 0x31, 0x2a}, 1},
      {{0x31, 0x31, 0x2b}, 0},
      {{0x31, 0x31, 0x2c}, 1},
      {minus_7 + Bytes{0x31, 0x2d}, 1},
      {{0x31, 0x31, 0x2e}, 0},
      {{0x31, 0x2f, 1, 0, 0x32}, 1},                          // skip
      {{0x31, 0x30, 0x28, 1, 0, 0x32}, 2},                    // bra, not taken
      {{0x35, 0x31, 0x1c, 0x12, 0x28, 0xfa, 0xff, 0x96}, 0},  // counts down
  };
  for (const auto& [code, value] : cases) {
    const cfi::Evaluation result = Evaluate(code);
    EXPECT_TRUE(result.ok()) << testing::PrintToString(code);
    EXPECT_EQ(result.value, value) << testing::PrintToString(code);
  }
}

TEST(Expressions, Errors) {
  const Bytes malformed[] = {
      {},
      {0x31, 0x22},
      {0x31, 0x30, 0x1b},
      {0x31, 0x30, 0x1d},
      {0x31, 0x15, 1},
      {0x31, 0x31, 0x9c},
      {0x31, 0x94, 9},
      {0x31, 0x2f, 9, 0},
      {0x2f, 0xfd, 0xff},  // Jumps to itself.
      Bytes(cfi::kMaxExpressionDepth + 1, 0x31),
  };
  for (const Bytes& code : malformed) {
    EXPECT_EQ(Evaluate(code).error, EvaluationError::kMalformed)
        << testing::PrintToString(code);
  }
  EXPECT_EQ(Evaluate({0x73, 0}).error, EvaluationError::kUnknownRegister);
  EXPECT_EQ(Evaluate({0x38, 0x06}).error, EvaluationError::kUnreadableMemory);
}

TEST(ApplyRow, RestoresByEveryKindOfRule) {
  const uint64_t stack[] = {11, 22, 33, 0xca11};
  const uint64_t sp = reinterpret_cast<uint64_t>(stack);
  Section section(WithFde(UsualCie(), kCode,
                          {0x0f, 2,  0x77, 32,           // CFA = rsp + 32
                           0x83, 2,                      // rbx at CFA - 16
                           0x10, 6,  2,    0x48, 0x1c,   // rbp at CFA - 24
                           0x16, 12, 2,    0x31, 0x22,   // r12 = CFA + 1
                           0x14, 13, 1,                  // r13 = CFA - 8
                           0x09, 14, 0,    0x07, 15}));  // r14 = rax
  Row row;
  ASSERT_EQ(section.Find(kCode.start, &row), RowLookup::kFound);
  cfi::Registers callee;
  for (uint8_t i = 0; i < cpu::kRegisterCount; ++i) callee.Set(i, 100 + i);
  callee.Set(7, sp);
  cfi::Registers caller;
  ASSERT_EQ(
      cfi::ApplyRow(row, &section.get(), callee, CheckedReader(), &caller),
      EvaluationError::kNone);
  EXPECT_EQ(caller.pc(), 0xca11);
  EXPECT_EQ(caller.sp(), sp + 32);
  EXPECT_EQ(caller.Get(3), 33);
  EXPECT_EQ(caller.Get(6), 22);
  EXPECT_EQ(caller.Get(12), sp + 33);
  EXPECT_EQ(caller.Get(13), sp + 24);
  EXPECT_EQ(caller.Get(14), 100);
  EXPECT_FALSE(caller.Has(15));
  EXPECT_EQ(caller.Get(11), 111);

  row.kinds[16] = RuleKind::kSameValue;
  EXPECT_EQ(
      cfi::ApplyRow(row, &section.get(), callee, CheckedReader(), &caller),
      EvaluationError::kMalformed);
}

void ExpectTableEqualsInterpreter(Section& section, AddressRange code,
                                  uint64_t stride) {
  cfi::TableBuilder builder(code);
  builder.AddSection(section.get(), nullptr);
  const WriterLock lock;
  Block* block = Block::Create(lock, {builder.Finish()});
  const BlockView table(block);
  for (uint64_t address = code.start; address < code.end; address += stride) {
    ASSERT_EQ(cfi::LookUpRule(table, 0, address).bits(),
              section.Interpret(address).bits())
        << std::hex << address;
  }
  EXPECT_EQ(cfi::LookUpRule(table, 0, code.start - 1), CompactRule::None());
  EXPECT_EQ(cfi::LookUpRule(table, 0, code.end), CompactRule::None());
  Block::Destroy(lock, block);
}

TEST(Table, EqualsTheInterpreterOnOverlappingUnsortedAndDamagedFdes) {
  std::mt19937 random(1);
  constexpr AddressRange kSmall = {0x10000, 0x14000};
  for (int round = 0; round < 40; ++round) {
    Bytes bytes = UsualCie();
    for (int i = 0; i < 8; ++i) {
      Bytes instructions;
      for (int j = 0; j < 6; ++j) {
        instructions = instructions + Bytes{0x03} + Little(random() % 900, 2) +
                       Bytes{0x0e, static_cast<uint8_t>(random() % 16 * 8)};
      }
      bytes =
          WithFde(bytes,
                  AddressRange::Sized(kSmall.start + random() % kSmall.size(),
                                      random() % 6000),
                  instructions);
    }
    for (int i = 0; i < round / 4; ++i)
      bytes[random() % bytes.size()] = random();
    Section section(bytes);
    ExpectTableEqualsInterpreter(section, kSmall, 7);
  }
}

TEST(Table, HoldsMoreDistinctRulesThan16BitsCouldNumber) {
  constexpr uint32_t kRules = 100'000;
  const auto rule = [](uint32_t i) {
    return CompactRule::Frameless(1 + i / 50, i % 50);
  };
  cfi::TableBuilder builder(kCode);
  for (uint32_t i = 0; i < kRules; ++i) {
    builder.Add(AddressRange::Sized(kCode.start + i, 1), rule(i));
  }
  const WriterLock lock;
  const BlockView table(Block::Create(lock, {builder.Finish()}));
  for (uint32_t i = 0; i < kRules; ++i) {
    ASSERT_EQ(cfi::LookUpRule(table, 0, kCode.start + i), rule(i)) << i;
  }
}

}  // namespace
}  // namespace unspool::test
