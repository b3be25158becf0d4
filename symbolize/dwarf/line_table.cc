#include "symbolize/dwarf/line_table.h"

#include <dwarf.h>

#include <algorithm>
#include <span>

namespace unspool::symbolize::dwarf {
namespace {

std::string Join(std::string folder, std::string_view path) {
  if (folder.empty() || path.starts_with('/')) return std::string(path);
  if (!folder.ends_with('/')) folder += '/';
  return folder.append(path);
}

// By the numbers that files refer to them with.
std::vector<std::string> ReadFolders(const Die& root,
                                     Dwarf_Line_Context context,
                                     uint64_t version) {
  const Object& object = root.object();
  Dwarf_Signed count = 0;
  dwarf_srclines_include_dir_count(context, &count, Error(object));
  std::vector<std::string> folders;
  // Before DWARF 5, the first is implied.
  if (version < 5) folders.emplace_back(root.StringOf(DW_AT_comp_dir));
  const Dwarf_Signed first = version < 5 ? 1 : 0;
  for (Dwarf_Signed i = first; i < first + count; ++i) {
    const char* name = nullptr;
    if (dwarf_srclines_include_dir_data(context, i, &name, Error(object)) !=
        DW_DLV_OK)
      break;
    if (folders.empty()) {
      folders.emplace_back(*name != '\0' ? name
                                         : root.StringOf(DW_AT_comp_dir));
    } else {
      folders.push_back(Join(folders[0], name));
    }
  }
  return folders;
}

}  // namespace

LineTable::LineTable(const Die& root, const LinkedCode& code) {
  Dwarf_Unsigned version = 0;
  Dwarf_Small table_count = 0;
  Dwarf_Line_Context context = nullptr;
  if (!root || dwarf_srclines_b(root.get(), &version, &table_count, &context,
                                Error(root.object())) != DW_DLV_OK)
    return;
  ReadFiles(root, context, version);
  dwarf_srclines_dealloc_b(context);
  ReadRows(root, code);
}

// dwarf_srcfiles would be shorter, but its versions join folders differently.
void LineTable::ReadFiles(const Die& root, Dwarf_Line_Context context,
                          uint64_t version) {
  const std::vector<std::string> folders = ReadFolders(root, context, version);
  Dwarf_Signed first = 0;
  Dwarf_Signed count = 0;
  Dwarf_Signed end = 0;
  dwarf_srclines_files_indexes(context, &first, &count, &end,
                               Error(root.object()));
  if (version < 5) files_.emplace_back();
  for (Dwarf_Signed i = first; i < first + count; ++i) {
    const char* name = nullptr;
    Dwarf_Unsigned folder = 0;
    Dwarf_Unsigned unused = 0;
    Dwarf_Form_Data16* checksum = nullptr;
    if (dwarf_srclines_files_data_b(context, i, &name, &folder, &unused,
                                    &unused, &checksum,
                                    Error(root.object())) != DW_DLV_OK) {
      break;
    }
    files_.push_back(name != nullptr && folder < folders.size()
                         ? Join(folders[folder], name)
                         : "");
  }
}

void LineTable::ReadRows(const Die& root, const LinkedCode& code) {
  size_t first = 0;
  RunLineProgram(
      root.object().Section(".debug_line").span(),
      root.ValueOr(DW_AT_stmt_list, 0),
      [&](const LineRow& row, bool ends_sequence) {
        if (!ends_sequence) {
          // Of several rows for one address, the last holds.
          if (rows_.size() > first && rows_.back().address == row.address)
            rows_.pop_back();
          rows_.push_back(row);
          return;
        }
        const auto rows = std::span(rows_).subspan(first);
        if (!rows.empty() && code.Contains(rows[0].address) &&
            std::ranges::is_sorted(rows, {}, &LineRow::address)) {
          sequences_.Add({rows[0].address, row.address}, {first, rows.size()});
          first = rows_.size();
        }
        rows_.resize(first);
      });
  rows_.shrink_to_fit();
  sequences_.Sort();
}

Place LineTable::Find(uint64_t address) const {
  const Rows* sequence = sequences_.Find(address);
  if (sequence == nullptr) return {};
  const auto rows = std::span(rows_).subspan(sequence->first, sequence->count);
  const LineRow& row =
      *--std::ranges::upper_bound(rows, address, {}, &LineRow::address);
  return {.file = File(row.file),
          .line = row.line,
          .column = row.column,
          .discriminator = row.discriminator};
}

size_t LineTable::memory() const {
  size_t size = rows_.capacity() * sizeof(LineRow) + sequences_.memory();
  for (const std::string& file : files_)
    size += sizeof(std::string) + file.capacity();
  return size;
}

}  // namespace unspool::symbolize::dwarf
