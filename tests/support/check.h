#ifndef UNSPOOL_TESTS_SUPPORT_CHECK_H_
#define UNSPOOL_TESTS_SUPPORT_CHECK_H_

#include <cerrno>
#include <system_error>

namespace unspool::test {

// Throws if a call that sets up a test has failed and set errno.
inline void CheckCall(bool succeeded, const char* name) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), name);
}

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_CHECK_H_
