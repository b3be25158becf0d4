// The units that -gsplit-dwarf left in .dwo files, or in a .dwp package.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_SPLIT_UNITS_H_
#define UNSPOOL_SYMBOLIZE_DWARF_SPLIT_UNITS_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "symbolize/debug_files.h"
#include "symbolize/dwarf/die.h"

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
  absl::StatusOr<Die> Find(uint64_t id, const std::string& path);

 private:
  struct Root {
    const Object* object;
    uint64_t offset;
  };

  absl::Status Search(uint64_t id, const std::string& path);

  std::vector<std::string> module_paths_;
  DebugFiles& files_;
  Loading loading_;
  absl::flat_hash_set<std::string> tried_;
  std::vector<std::unique_ptr<Object>> objects_;
  absl::flat_hash_map<uint64_t, Root> roots_;
};

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_SPLIT_UNITS_H_
