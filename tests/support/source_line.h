// Lets a test name a line of source by what is on it.
#ifndef UNSPOOL_TESTS_SUPPORT_SOURCE_LINE_H_
#define UNSPOOL_TESTS_SUPPORT_SOURCE_LINE_H_

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "tests/support/command.h"

namespace unspool::test {

// The number of the first line that has `marker`.
inline uint32_t LineOf(const std::string& path, const std::string& marker) {
  const std::string text = ReadFile(path);
  const size_t position = text.find(marker);
  if (position == std::string::npos)
    throw std::runtime_error(path + " lacks " + marker);
  return 1 + std::count(text.begin(), text.begin() + position, '\n');
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_SOURCE_LINE_H_
