// How often instruction analysis agrees with the CFI of real libraries. With
// --list, also prints one disagreement for each function that has any. With
// Google Benchmark's flags, as for a short run, takes only a small sample.
#include <cstdint>
#include <iostream>
#include <string>
#include <string_view>

#include "tests/unwind/fallback/agreement.h"

namespace unspool::bench {
namespace {

void Print(const char* what, const test::Agreement& tally, bool lists) {
  std::cout << "  " << what << ' ' << tally << '\n' << std::flush;
  if (!lists) return;
  for (const std::string& line : tally.disagreements) {
    std::cout << "    " << line << '\n';
  }
}

void Measure(const char* soname, int64_t sample_size, bool lists) {
  std::cout << soname << (sample_size == 0 ? "\n" : ", a sample\n");
  const test::LibraryAgreement found =
      test::MeasureAgreement(soname, sample_size);
  Print("instructions", found.instructions, lists);
  Print("return addresses", found.return_addresses, lists);
}

}  // namespace
}  // namespace unspool::bench

int main(int argc, char** argv) {
  const bool lists = argc > 1 && std::string_view(argv[1]) == "--list";
  const bool is_short = argc > 1 && !lists;
  for (const char* soname :
       {"libc.so.6", "libstdc++.so.6", "libcrypto.so.3", "libsqlite3.so.0"}) {
    unspool::bench::Measure(soname, is_short ? 1000 : 0, lists);
  }
  unspool::bench::Measure("libLLVM-14.so.1", is_short ? 1000 : 100'000, lists);
}
