// Gives the cold parts and specialised copies of a function the name of the
// function, so that they add up.
#ifndef UNSPOOL_PROFILE_COLLECT_CLONE_SUFFIX_H_
#define UNSPOOL_PROFILE_COLLECT_CLONE_SUFFIX_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "symbolize/budget.h"
#include "symbolize/elf_file.h"
#include "symbolize/place.h"
#include "symbolize/symbol_index.h"

namespace unspool::profile {

// For the functions of one module.
class CloneSuffixStripper {
 public:
  // `file` may be null, and otherwise must outlive this.
  explicit CloneSuffixStripper(const symbolize::ElfFile* file);

  void Strip(symbolize::Place& place);

 private:
  bool IsWholeName(std::string_view name, std::string_view stem);

  const symbolize::ElfFile* file_;
  bool has_go_code_;
  symbolize::Budget budget_;
  // Few modules need it, so it is loaded on first use.
  std::optional<symbolize::SymbolIndex> symbols_;
  absl::flat_hash_map<std::string, bool> is_whole_;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_COLLECT_CLONE_SUFFIX_H_
