#include "jitreg/locate.h"

namespace unspool::jitreg {

void Located::Clear() const {
  const size_t size = location->size;
  *location = {};
  location->size = size;
  if (!name.empty()) name[0] = '\0';
  if (!file.empty()) file[0] = '\0';
}

void LocateInRecord(const FoundRecord& found, uint64_t address,
                    const Located& out) {
  const Record& record = found.record;
  const Record::Symbol symbol = record.SymbolAt(address).value_or(
      Record::Symbol{found.range, Text::kEmpty});
  out.Clear();
  unspool_jit_location& location = *out.location;
  location.start = symbol.code.start;
  location.code_size = symbol.code.size();
  location.name_length = record.CopyText(symbol.name, out.name);
  location.object_size = record.header().object.size;

  const auto position = record.LastPositionIn({symbol.code.start, address + 1});
  if (!position) return;
  location.file_length = record.CopyText(position->file, out.file);
  location.position_kind = position->file == Text::kEmpty
                               ? UNSPOOL_JIT_POSITION_BYTECODE_INDEX
                               : UNSPOOL_JIT_POSITION_LINE;
  location.position = position->position;
}

}  // namespace unspool::jitreg
