// Builds the fixture program in a folder of its own.
#ifndef UNSPOOL_TESTS_SYMBOLIZE_FIXTURE_H_
#define UNSPOOL_TESTS_SYMBOLIZE_FIXTURE_H_

#include <string>

#include "tests/support/command.h"

namespace unspool::test {

// Returns the folder. It has the sources, and the program as "app".
inline std::string BuildFixture(const std::string& compiler_and_flags) {
  std::string folder = MakeFolder();
  Shell(".", "cp -rL --parents tests/symbolize/fixtures '" + folder + "'");
  Shell(folder, "cc='" + compiler_and_flags + R"('
    for name in first second; do
      $cc -w -I. -ffunction-sections -fPIC -c tests/symbolize/fixtures/$name.cc -o $name.o
    done
    $cc -w first.o second.o -Wl,--gc-sections -o app)");
  return folder;
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SYMBOLIZE_FIXTURE_H_
