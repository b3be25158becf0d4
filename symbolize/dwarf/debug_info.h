// The DWARF of one module: from an address to its places in the source.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_DEBUG_INFO_H_
#define UNSPOOL_SYMBOLIZE_DWARF_DEBUG_INFO_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "symbolize/debug_files.h"
#include "symbolize/elf_file.h"
#include "symbolize/place.h"
#include "symbolize/status.h"

namespace unspool::symbolize::dwarf {

// Gets a function's name, and where its code starts, or 0 for a function that
// has been inlined. One may come both ways.
using FunctionVisitor = std::function<void(std::string_view, uint64_t)>;

class DebugInfo {
 public:
  // `file` has the debug info of the module at `module_path`, and may be closed
  // afterwards.
  static StatusOr<std::unique_ptr<DebugInfo>> Open(
      const ElfFile& file, const std::string& module_path, DebugFiles& files,
      const Loading& loading);
  ~DebugInfo();

  Places Find(uint64_t address);

  // It reads every entry.
  void ForEachFunction(const FunctionVisitor& visit);

  // Lookups are quickest in rising order of this.
  size_t OrderOf(uint64_t address) const;

  // The first thing that was found missing or damaged.
  Status problem() const;

  // Frees the tables of all units. They are read again when needed.
  void ForgetTables();

 private:
  struct State;

  explicit DebugInfo(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// "2.1.0", or "before 0.1".
std::string LibdwarfVersion();

// Spares libdwarf its list of all that it allocated. The setting is global, so
// it is only for a process that has no other user of libdwarf.
void StopTrackingAllocations();

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_DEBUG_INFO_H_
