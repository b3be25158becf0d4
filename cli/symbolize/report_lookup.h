// What the text and the JSON form of a saved report share: their frames are
// looked up by module, and only ever gain detail.
#ifndef UNSPOOL_CLI_SYMBOLIZE_REPORT_LOOKUP_H_
#define UNSPOOL_CLI_SYMBOLIZE_REPORT_LOOKUP_H_

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/symbolize/isolated_symbolizer.h"

namespace unspool::cli {

// Gives places for each address.
using Lookup = std::function<std::vector<symbolize::Places>(const Request&)>;

inline constexpr size_t kNone = std::string_view::npos;

// With its line end, which may be LF, CRLF or CR.
std::string_view FirstLine(std::string_view text);

// Each with its line end.
using Lines = std::span<const std::string_view>;

// What stands for the first `line_count` lines.
struct Completed {
  std::string text;
  size_t line_count;
};

class ReportLookup {
 public:
  // Returns its number. `build_id` is hexadecimal, or empty.
  size_t AddModule(std::string path, std::string_view build_id);

  // Call Want for all frames, then Run, then Improved.
  void Want(size_t module, uint64_t offset) { modules_[module].places[offset]; }
  void Run(const Lookup& lookup);

  // Null unless what was found tells more than the frame does already.
  const symbolize::Places* Improved(size_t module, uint64_t offset,
                                    size_t place_count, bool has_function,
                                    bool has_line) const;

  size_t module_count() const { return modules_.size(); }

 private:
  struct Module {
    symbolize::ModuleSource source;
    std::map<uint64_t, symbolize::Places> places;
  };

  std::vector<Module> modules_;
};

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_SYMBOLIZE_REPORT_LOOKUP_H_
