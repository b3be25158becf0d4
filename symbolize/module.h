// The symbols and debug info of one module or JIT object.
#ifndef UNSPOOL_SYMBOLIZE_MODULE_H_
#define UNSPOOL_SYMBOLIZE_MODULE_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "symbolize/debug_files.h"
#include "symbolize/dwarf/debug_info.h"
#include "symbolize/dwarf/linked_code.h"
#include "symbolize/elf_file.h"
#include "symbolize/name_gap.h"
#include "symbolize/place.h"
#include "symbolize/status.h"
#include "symbolize/symbol_index.h"

namespace unspool::symbolize {

// Where to find a module.
struct ModuleSource {
  std::string path = {};
  // Raw bytes. If given, a file that lacks it is not used.
  std::string build_id = {};
  // Another way to the same file, such as /proc/PID/exe.
  std::string other_path = {};
  // A JIT object or the vDSO. Then `path` is only a name.
  std::string image = {};
  // Tells the files that have been at `path` apart, where no build ID does.
  uint64_t stamp = 0;

  bool operator==(const ModuleSource&) const = default;
};

// The module's own file, if it is still there. `source` must outlive it.
StatusOr<std::unique_ptr<ElfFile>> OpenModuleFile(const ModuleSource& source);

enum class Detail : uint8_t { kSymbols, kDebugInfo };

class Module {
 public:
  Module(const ModuleSource& source, Detail detail, DebugFiles& files,
         const Loading& loading);

  // `address` is as the module's file numbers it.
  Places Find(uint64_t address);

  // For an address at which Find has no function.
  NameGap GapAt(uint64_t address) const;

  const SymbolIndex& symbols() const { return symbols_; }

  // Those that the debug info describes.
  void ForEachFunction(const dwarf::FunctionVisitor& visit) {
    if (debug_info_ != nullptr) debug_info_->ForEachFunction(visit);
  }

  // Whether it lacks the symbols of its private functions.
  bool is_stripped() const { return gap_ != NameGap::kNoSymbol; }

  // Lookups are quickest in rising order of this.
  size_t OrderOf(uint64_t address) const {
    return debug_info_ != nullptr ? debug_info_->OrderOf(address) : 0;
  }

  // The first thing that was found missing or damaged. To have been built with
  // no debug info is no problem.
  Status problem() const;

  void ForgetTables();

 private:
  SymbolIndex symbols_;
  std::optional<dwarf::LinkedCode> code_;
  NameGap gap_ = NameGap::kNone;
  std::unique_ptr<dwarf::DebugInfo> debug_info_;
  Status problem_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_MODULE_H_
