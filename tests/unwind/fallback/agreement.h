// Measures the instruction analysis against the CFI of a real library. The
// analysis is given the loaded bytes and a pc: no CFI, function bounds or live
// values.
#ifndef UNSPOOL_TESTS_UNWIND_FALLBACK_AGREEMENT_H_
#define UNSPOOL_TESTS_UNWIND_FALLBACK_AGREEMENT_H_

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace unspool::test {

struct Agreement {
  int64_t total() const { return agree + other_base + no_answer + disagree; }
  double Percent(int64_t count) const { return 100.0 * count / total(); }

  // The CFA is the same, and no register has a rule that contradicts the CFI.
  int64_t agree = 0;
  // As above, but one finds the CFA from sp and the other from fp.
  int64_t other_base = 0;
  int64_t no_answer = 0;
  int64_t disagree = 0;
  // Of those that agree: some callee-saved register came out undefined.
  int64_t lost_register = 0;
  // One line for each function, up to a limit.
  std::vector<std::string> disagreements;
};

struct LibraryAgreement {
  Agreement instructions;
  Agreement return_addresses;
};

// Loads the library, bound eagerly unless it is loaded already, and takes about
// `sample_size` instructions and as many return addresses from it, or all if
// that is 0. The sample is the same in every run. Rows with an expression for
// the CFA are left out, and so is padding. Throws if the library cannot be
// loaded.
LibraryAgreement MeasureAgreement(const std::string& soname,
                                  int64_t sample_size);

std::ostream& operator<<(std::ostream& out, const Agreement& agreement);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_UNWIND_FALLBACK_AGREEMENT_H_
