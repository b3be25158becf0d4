// The line table of one unit.
#ifndef UNSPOOL_SYMBOLIZE_DWARF_LINE_TABLE_H_
#define UNSPOOL_SYMBOLIZE_DWARF_LINE_TABLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "symbolize/dwarf/die.h"
#include "symbolize/dwarf/line_program.h"
#include "symbolize/dwarf/linked_code.h"
#include "symbolize/place.h"
#include "symbolize/range_map.h"

namespace unspool::symbolize::dwarf {

class LineTable {
 public:
  // Empty if the unit has none.
  LineTable(const Die& root, const LinkedCode& code);

  // All but the function.
  Place Find(uint64_t address) const;

  // Empty if there is no such file.
  std::string File(uint64_t number) const {
    return number < files_.size() ? files_[number] : "";
  }

  size_t memory() const;

 private:
  struct Rows {
    size_t first;
    size_t count;
  };

  void ReadFiles(const Die& root, Dwarf_Line_Context context, uint64_t version);
  void ReadRows(const Die& root, const LinkedCode& code);

  std::vector<std::string> files_;
  std::vector<LineRow> rows_;
  RangeMap<Rows> sequences_;
};

}  // namespace unspool::symbolize::dwarf

#endif  // UNSPOOL_SYMBOLIZE_DWARF_LINE_TABLE_H_
