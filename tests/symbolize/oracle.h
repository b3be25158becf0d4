// What binutils and llvm-symbolizer say of a file.
#ifndef UNSPOOL_TESTS_SYMBOLIZE_ORACLE_H_
#define UNSPOOL_TESTS_SYMBOLIZE_ORACLE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "symbolize/place.h"

namespace unspool::test {

// The last byte of each call instruction, in one section or in all.
std::vector<uint64_t> CallSites(const std::string& path,
                                const std::string& section = "");

// The last byte of each instruction in .text.
std::vector<uint64_t> Instructions(const std::string& path);

// One on each line.
std::string AsInput(const std::vector<uint64_t>& addresses);

struct Agreement {
  double share() const {
    return static_cast<double>(agreed) / static_cast<double>(total);
  }

  size_t total = 0;
  size_t agreed = 0;
  // Of llvm-symbolizer's answers.
  size_t with_line = 0;
  size_t with_inlining = 0;
  // Of ours, in the innermost function.
  size_t with_wrong_line = 0;
  std::string first_differences = {};
};

// Compares whole chains: function, file, line and column. `path` has the
// symbols and the debug info. Two things are no difference: another symbol at
// the same address as the outermost function's, and the relative folder of a
// unit, which LLVM prints twice.
Agreement CompareWithLlvm(const std::string& path,
                          const std::vector<uint64_t>& addresses,
                          const std::vector<symbolize::Places>& found);

// The libc that is loaded, and its file from libc6-dbg.
std::string LibcPath();
std::string DebugFileOf(const std::string& path);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SYMBOLIZE_ORACLE_H_
