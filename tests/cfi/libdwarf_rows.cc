#include "tests/cfi/libdwarf_rows.h"

#include <dwarf.h>
#include <fcntl.h>
#include <libdwarf.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace unspool::test {
namespace {

// Up to the last vector register that a library here saves.
constexpr Dwarf_Half kColumns = 80;
constexpr Dwarf_Half kCfaColumn = 2000;

void Check(int result, const char* call) {
  if (result != DW_DLV_OK)
    throw std::runtime_error(std::string(call) + " failed");
}

// libdwarf's interface changed when it began to number its releases.
#ifdef DW_LIBDWARF_VERSION_MAJOR
using Field = Dwarf_Unsigned;
using RawBlock = Dwarf_Block;

std::string ExpressionOf(const Dwarf_Regtable_Entry3& entry) {
  return {static_cast<const char*>(entry.dw_block.bl_data),
          entry.dw_block.bl_len};
}

int64_t OffsetOf(const Dwarf_Regtable_Entry3& entry) { return entry.dw_offset; }

int Open(int file, Dwarf_Debug* debug, Dwarf_Error* error) {
  return dwarf_init_b(file, DW_GROUPNUMBER_ANY, nullptr, nullptr, debug, error);
}

void Close(Dwarf_Debug debug) { dwarf_finish(debug); }
#else
using Field = Dwarf_Signed;
using RawBlock = Dwarf_Ptr;

std::string ExpressionOf(const Dwarf_Regtable_Entry3& entry) {
  return {static_cast<const char*>(entry.dw_block_ptr),
          entry.dw_offset_or_block_len};
}

int64_t OffsetOf(const Dwarf_Regtable_Entry3& entry) {
  return entry.dw_offset_or_block_len;
}

int Open(int file, Dwarf_Debug* debug, Dwarf_Error* error) {
  return dwarf_init_b(file, DW_DLC_READ, DW_GROUPNUMBER_ANY, nullptr, nullptr,
                      debug, error);
}

void Close(Dwarf_Debug debug) {
  Dwarf_Error error = nullptr;
  dwarf_finish(debug, &error);
}

#define dwarf_dealloc_fde_cie_list dwarf_fde_cie_list_dealloc  // NOLINT
#endif

PlainRule RuleOf(const Dwarf_Regtable_Entry3& entry) {
  const int64_t offset = OffsetOf(entry);
  switch (entry.dw_value_type) {
    case DW_EXPR_EXPRESSION:
      return {PlainKind::kAtExpression, 0, ExpressionOf(entry)};
    case DW_EXPR_VAL_EXPRESSION:
      return {PlainKind::kIsExpression, 0, ExpressionOf(entry)};
    case DW_EXPR_VAL_OFFSET:
      return {PlainKind::kIsOffset, offset};
    default:
      if (entry.dw_regnum == DW_FRAME_SAME_VAL) return {PlainKind::kSameValue};
      if (entry.dw_regnum == DW_FRAME_UNDEFINED_VAL)
        return {PlainKind::kUndefined};
      if (entry.dw_offset_relevant != 0) return {PlainKind::kAtOffset, offset};
      return {PlainKind::kInRegister, entry.dw_regnum};
  }
}

PlainRow RowAt(Dwarf_Fde fde, Dwarf_Addr pc, size_t register_count) {
  std::array<Dwarf_Regtable_Entry3, kColumns> entries = {};
  Dwarf_Regtable3 table = {};
  table.rt3_reg_table_size = kColumns;
  table.rt3_rules = entries.data();
  Dwarf_Addr row_pc = 0;
  Dwarf_Error error = nullptr;
  Check(dwarf_get_fde_info_for_all_regs3(fde, pc, &table, &row_pc, &error),
        "dwarf_get_fde_info_for_all_regs3");

  PlainRow row;
  if (table.rt3_cfa_rule.dw_value_type == DW_EXPR_OFFSET) {
    row.cfa_register = table.rt3_cfa_rule.dw_regnum;
    row.cfa_offset = OffsetOf(table.rt3_cfa_rule);
  } else {
    row.cfa_expression = ExpressionOf(table.rt3_cfa_rule);
  }
  for (size_t i = 0; i < register_count; ++i)
    row.rules.push_back(RuleOf(entries[i]));
  return row;
}

// UINT64_MAX after the last row.
Dwarf_Addr StartOfNextRow(Dwarf_Fde fde, Dwarf_Addr pc) {
  Dwarf_Small type = 0;
  Field unused = 0;
  RawBlock block = {};
  Dwarf_Addr row_pc = 0;
  Dwarf_Bool has_more = 0;
  Dwarf_Addr next = 0;
  Dwarf_Error error = nullptr;
  Check(dwarf_get_fde_info_for_cfa_reg3_b(fde, pc, &type, &unused, &unused,
                                          &unused, &block, &row_pc, &has_more,
                                          &next, &error),
        "dwarf_get_fde_info_for_cfa_reg3_b");
  return has_more != 0 && next > pc ? next : UINT64_MAX;
}

bool IsSignalFrame(Dwarf_Fde fde) {
  Dwarf_Cie cie = nullptr;
  Dwarf_Error error = nullptr;
  Check(dwarf_get_cie_of_fde(fde, &cie, &error), "dwarf_get_cie_of_fde");
  Dwarf_Unsigned size = 0;
  char* augmentation = nullptr;
  Check(
      dwarf_get_cie_info_b(cie, &size, nullptr, &augmentation, nullptr, nullptr,
                           nullptr, nullptr, nullptr, nullptr, &error),
      "dwarf_get_cie_info_b");
  return std::strchr(augmentation, 'S') != nullptr;
}

}  // namespace

void ForEachLibdwarfRow(
    const std::string& path, size_t register_count,
    const std::function<void(AddressRange code, const PlainRow& row)>& visit) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  Dwarf_Debug debug = nullptr;
  Dwarf_Error error = nullptr;
  Check(Open(file, &debug, &error), "dwarf_init_b");
  dwarf_set_frame_rule_table_size(debug, kColumns);
  dwarf_set_frame_rule_initial_value(debug, DW_FRAME_SAME_VAL);
  dwarf_set_frame_cfa_value(debug, kCfaColumn);

  Dwarf_Cie* cies = nullptr;
  Dwarf_Fde* fdes = nullptr;
  Dwarf_Signed cie_count = 0;
  Dwarf_Signed fde_count = 0;
  if (dwarf_get_fde_list_eh(debug, &cies, &cie_count, &fdes, &fde_count,
                            &error) != DW_DLV_OK)
    Check(
        dwarf_get_fde_list(debug, &cies, &cie_count, &fdes, &fde_count, &error),
        "dwarf_get_fde_list");
  for (Dwarf_Signed i = 0; i < fde_count; ++i) {
    Dwarf_Addr pc = 0;
    Dwarf_Unsigned size = 0;
    Check(dwarf_get_fde_range(fdes[i], &pc, &size, nullptr, nullptr, nullptr,
                              nullptr, nullptr, &error),
          "dwarf_get_fde_range");
    const bool is_signal_frame = IsSignalFrame(fdes[i]);
    for (const uint64_t end = pc + size; pc < end;) {
      const uint64_t next =
          std::min<uint64_t>(StartOfNextRow(fdes[i], pc), end);
      PlainRow row = RowAt(fdes[i], pc, register_count);
      row.is_signal_frame = is_signal_frame;
      visit({pc, next}, row);
      pc = next;
    }
  }
  dwarf_dealloc_fde_cie_list(debug, cies, cie_count, fdes, fde_count);
  Close(debug);
  close(file);
}

}  // namespace unspool::test
