// The units that -gsplit-dwarf left in .dwo files, or in a .dwp package.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_SPLIT_UNITS_H_
#define UNSPOOL_SYMBOLIZE_DWARF_SPLIT_UNITS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "symbolize/debug_files.h"
#include "symbolize/dwarf/die.h"
#include "symbolize/status.h"

namespace unspool::symbolize::dwarf {

// Where a skeleton says that its unit is. Empty for any other unit.
std::string SplitFileOf(const Die& root);

class SplitUnits {
 public:
  // `module_paths` are those of the module and of its debug file.
  SplitUnits(std::vector<std::string> module_paths, DebugFiles& files,
             const Loading& loading)
      : module_paths_(std::move(module_paths)),
        files_(files),
        loading_(loading) {}

  // The root of the unit with this ID, which was compiled to `path`.
  StatusOr<Die> Find(uint64_t id, const std::string& path);

 private:
  struct Root {
    const Object* object;
    uint64_t offset;
  };

  Status Search(uint64_t id, const std::string& path);

  std::vector<std::string> module_paths_;
  DebugFiles& files_;
  Loading loading_;
  std::unordered_set<std::string> tried_;
  std::vector<std::unique_ptr<Object>> objects_;
  std::unordered_map<uint64_t, Root> roots_;
};

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_SPLIT_UNITS_H_
