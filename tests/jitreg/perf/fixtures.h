// Files and generated code for the tests of perf's formats.
#ifndef UNSPOOL_TESTS_JITREG_PERF_FIXTURES_H_
#define UNSPOOL_TESTS_JITREG_PERF_FIXTURES_H_

#include <sys/types.h>
#include <unspool/jit.h>
#include <unspool/perf.h>

#include <cstdint>
#include <string>

#include "tests/support/command.h"

namespace unspool::test {

inline constexpr uint32_t kMap = UNSPOOL_PERF_MAP;
inline constexpr uint32_t kDump = UNSPOOL_PERF_JITDUMP;

// The low `size` bytes of the value.
std::string LittleEndian(uint64_t value, size_t size);

// A function that spins and then calls back. It uses the frame pointer as
// scratch, so only its CFI leads out of it. `frame_size` is a multiple of 16 up
// to 96.
using Spinner = void (*)(void (*callback)(), uint64_t turns);
std::string SpinnerCode(int frame_size);
// For an .eh_frame that starts `distance` bytes after the code's start.
std::string SpinnerCfi(int frame_size, int64_t distance);
// The same with no rule but that for the first instruction.
std::string RulelessSpinnerCfi(int64_t distance);
// Rules that use DW_CFA_set_loc. They cover the first push only.
std::string SetLocSpinnerCfi(int frame_size, int64_t distance);
// Where the loop starts and ends.
extern const uint32_t kSpinOffset;
extern const uint32_t kCallOffset;

// Executable memory that is never freed.
uintptr_t MapCodePage();
Spinner PlaceSpinner(uintptr_t address, int frame_size);
// Places a spinner and registers it with CFI. The loop is line 42 of spin.q.
unspool_jit_handle RegisterSpinner(uintptr_t address, const char* name,
                                   decltype(SpinnerCfi) make_cfi = SpinnerCfi);

// Removes what is at the path when it goes out of scope.
class ScopedPath {
 public:
  explicit ScopedPath(std::string path);
  ~ScopedPath();
  ScopedPath(const ScopedPath&) = delete;
  ScopedPath& operator=(const ScopedPath&) = delete;

  static ScopedPath NewDirectory();
  static ScopedPath MapOf(pid_t pid);

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const;

 private:
  std::string path_;
};

void AppendFile(const std::string& path, const std::string& bytes);
std::string JitdumpName(pid_t pid);

// Imports one format, from its default place if `path` is empty.
unspool_perf_report Import(uint32_t flags, const std::string& path = "");
// The same in words: "ok: 2 read, 1 skipped, 7 pending", less any zeros.
std::string ImportSummary(uint32_t flags, const std::string& path = "");

// "name" or "name file:line", or "" if the address is not known.
std::string NameAt(uintptr_t address);

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_JITREG_PERF_FIXTURES_H_
