// The functions of one unit, and the calls that were inlined into them. Each
// part is read when an address first needs it.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_FUNCTION_INDEX_H_
#define UNSPOOL_SYMBOLIZE_DWARF_FUNCTION_INDEX_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "symbolize/dwarf/code_ranges.h"
#include "symbolize/dwarf/debug_info.h"
#include "symbolize/dwarf/die.h"
#include "symbolize/dwarf/linked_code.h"
#include "symbolize/range_map.h"

namespace unspool::symbolize::dwarf {

class FunctionIndex {
 public:
  struct Call {
    std::string_view function;
    // Where it was inlined. The file is a number in the line table.
    uint64_t file = 0;
    uint32_t line = 0;
    uint32_t column = 0;
  };

  // `code` must outlive the index.
  FunctionIndex(Die root, const CodeRanges& ranges, const LinkedCode& code);

  // The function that holds `address`, then what was inlined there, inwards.
  std::vector<Call> Find(uint64_t address);

  void ForEach(const FunctionVisitor& visit);

  size_t memory() const { return memory_ + functions_.memory(); }

 private:
  struct Scope {
    uint64_t offset;
    std::optional<Call> call = {};
    // Indexes into scopes_.
    std::optional<RangeMap<size_t>> inlined = {};
  };

  enum class Search : uint8_t { kNone, kNamespaces, kEverywhere };

  void VisitFunctions(const Die& parent, int depth, bool is_everywhere,
                      const std::function<void(const Die&)>& visit);
  void AddInlinedCalls(const Die& parent, int depth, RangeMap<size_t>& calls);
  void AddScope(const Die& die, RangeMap<size_t>& map);
  void Expand(size_t index);

  Die root_;
  CodeRanges ranges_;
  const LinkedCode& code_;
  Search search_ = Search::kNone;
  RangeMap<size_t> functions_;
  std::vector<Scope> scopes_;
  size_t memory_ = 0;
  // Damaged sibling links could make a walk visit entries exponentially often.
  uint64_t last_visited_ = 0;
};

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_FUNCTION_INDEX_H_
