#include "unwind/runtimes/go_table.h"

#include <string_view>

#include "base/memory/byte_cursor.h"

namespace unspool::go {
namespace {

// pcHeader, in Go's src/runtime/symtab.go. The offsets count from its start.
struct Header {
  uint32_t magic;
  uint16_t padding;
  uint8_t instruction_unit;
  uint8_t pointer_size;
  uint64_t function_count;
  uint64_t file_count;
  // 0 from Go 1.26 on.
  uint64_t text;
  uint64_t names_offset;
  uint64_t units_offset;
  uint64_t files_offset;
  uint64_t values_offset;
  uint64_t functions_offset;
};

constexpr uint32_t kMagicOfGo118 = 0xfffffff0;
constexpr uint32_t kMagicOfGo120 = 0xfffffff1;
// moduledata.text, in the same file.
constexpr uint64_t kTextInModuleData = 176;

// functab, in the same file. An extra entry after the last function marks the
// end of the text.
struct IndexEntry {
  uint32_t start_in_text;
  uint32_t function_offset;
};

// nameOff, pcsp and flag of _func, in src/runtime/runtime2.go. Go 1.20 added a
// field before the last.
constexpr uint64_t kNameInFunction = 4;
constexpr uint64_t kSizesInFunction = 16;
constexpr uint64_t kFlagsInFunctionOfGo118 = 37;
constexpr uint64_t kFlagsInFunction = 41;
// FuncFlagTopFrame and FuncFlagSPWrite, in src/internal/abi/symtab.go.
constexpr uint8_t kTopFrame = 1;
constexpr uint8_t kWritesSp = 2;

std::optional<IndexEntry> FindFunction(ByteSource& module, uint64_t index,
                                       uint32_t count, uint64_t offset) {
  IndexEntry entries[2];
  for (uint32_t low = 0, high = count; low < high;) {
    const uint32_t middle = low + (high - low) / 2;
    if (!module.Read(index + middle * sizeof(IndexEntry), &entries)) break;
    if (offset < entries[0].start_in_text) {
      high = middle;
    } else if (offset >= entries[1].start_in_text) {
      low = middle + 1;
    } else {
      return entries[0];
    }
  }
  return std::nullopt;
}

// Pairs of a zigzag-coded change and the length of code that it holds for: see
// step, in src/runtime/symtab.go.
std::optional<uint64_t> FrameSizeAt(ByteCursor pairs, uint8_t instruction_unit,
                                    uint64_t offset) {
  uint32_t size = -1;
  uint64_t end = 0;
  for (int i = 0; i < kMaxSizeChanges; ++i) {
    const uint32_t change = pairs.ReadUleb128();
    if (change == 0 && i > 0) break;
    size += -(change & 1) ^ (change >> 1);
    end += pairs.ReadUleb128() * instruction_unit;
    if (!pairs.ok()) break;
    if (offset >= end) continue;
    if (size > INT32_MAX) break;
    return size;
  }
  return std::nullopt;
}

// The numbers that Go gives its special functions change with each release.
// Their names do not.
Role RoleOf(ByteSource& module, uint64_t name_address, uint8_t flags) {
  char bytes[24] = {};
  module.Read(name_address, bytes, sizeof bytes - 1);
  const std::string_view name = bytes;
  // It returns to the kernel's signal frame, at which only Go's own walk stops.
  if (name == "runtime.sigtramp") return Role::kOrdinary;
  if ((flags & kTopFrame) != 0 || name == "runtime.mcall") return Role::kRoot;
  if (name == "runtime.asyncPreempt" || name == "runtime.sigpanic" ||
      name == "runtime.sigpanic0")
    return Role::kInjected;
  if ((flags & kWritesSp) == 0) return Role::kOrdinary;
  if (name == "runtime.asmcgocall") return Role::kCallsC;
  return name == "runtime.morestack" || name == "gogo" ? Role::kAbandonsStack
                                                       : Role::kSwitchesStack;
}

}  // namespace

std::optional<Frame> FindFrame(ByteSource& module, GoSections sections,
                               uint64_t address) {
  const uint64_t table = module.range().start + sections.table;
  Header header;
  if (!module.Read(table, &header) ||
      (header.magic != kMagicOfGo118 && header.magic != kMagicOfGo120) ||
      header.pointer_size != 8 || header.function_count > UINT32_MAX)
    return std::nullopt;
  if (header.text == 0 &&
      (sections.module_data == 0 ||
       !module.Read(
           module.range().start + sections.module_data + kTextInModuleData,
           &header.text)))
    return std::nullopt;

  const uint64_t index = table + header.functions_offset;
  const uint64_t offset = address - header.text;
  const std::optional<IndexEntry> entry =
      FindFunction(module, index, header.function_count, offset);
  if (!entry) return std::nullopt;
  const uint64_t function = index + entry->function_offset;
  uint32_t name = 0;
  uint32_t sizes = 0;
  uint8_t flags = 0;
  // C functions that are linked in get entries too, but with no frame sizes.
  if (!module.Read(function + kNameInFunction, &name) ||
      !module.Read(function + kSizesInFunction, &sizes) || sizes == 0 ||
      !module.Read(
          function + (header.magic == kMagicOfGo118 ? kFlagsInFunctionOfGo118
                                                    : kFlagsInFunction),
          &flags))
    return std::nullopt;
  const std::optional<uint64_t> size = FrameSizeAt(
      ByteCursor(module,
                 {table + header.values_offset + sizes, module.range().end}),
      header.instruction_unit, offset - entry->start_in_text);
  if (!size) return std::nullopt;
  return Frame{*size, RoleOf(module, table + header.names_offset + name, flags),
               header.text + entry->start_in_text};
}

}  // namespace unspool::go
