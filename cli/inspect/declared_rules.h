// All the rows that a file's CFI declares, by address.
#ifndef UNSPOOL_CLI_INSPECT_DECLARED_RULES_H_
#define UNSPOOL_CLI_INSPECT_DECLARED_RULES_H_

#include <string>
#include <vector>

#include "cfi/row.h"
#include "cli/inspect/binary.h"

namespace unspool::cli {

class DeclaredRules {
 public:
  struct Rule {
    cfi::Row row;
    cfi::CompactRule compact;
    // Holds the row's expressions. Null if the CFI is malformed here.
    const cfi::FrameSection* section;
  };

  struct Span {
    AddressRange code;
    // Equal rules have one number.
    uint32_t rule;
  };

  explicit DeclaredRules(const Binary& binary);

  // Both are sorted and disjoint.
  const std::vector<Span>& spans() const { return spans_; }
  const std::vector<AddressRange>& fdes() const { return fdes_; }

  const Rule& rule(const Span& span) const { return rules_[span.rule]; }
  // Null if there is no CFI.
  const Rule* At(uint64_t address) const;

  // Of the tables that unspool_prepare would build.
  uint64_t table_size() const { return table_size_; }
  uint64_t table_rows() const { return table_rows_; }
  // What is wrong with the CFI as a whole, as sentences.
  const std::vector<std::string>& damage() const { return damage_; }

 private:
  void AddSection(Binary::Cfi& cfi, AddressRange code);

  std::vector<Rule> rules_;
  std::vector<Span> spans_;
  std::vector<AddressRange> fdes_;
  uint64_t table_size_ = 0;
  uint64_t table_rows_ = 0;
  std::vector<std::string> damage_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_INSPECT_DECLARED_RULES_H_
