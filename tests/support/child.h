// A program that runs beside the test, to be looked at from outside.
#ifndef UNSPOOL_TESTS_SUPPORT_CHILD_H_
#define UNSPOOL_TESTS_SUPPORT_CHILD_H_

#include <sys/types.h>

#include <cstdio>
#include <string>
#include <vector>

namespace unspool::test {

class Child {
 public:
  // Returns once it has printed the line "ready", and throws if it ends first.
  // `variables` are as in RunOptions.
  explicit Child(std::vector<std::string> command,
                 std::vector<std::string> variables = {});
  // Kills it.
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  pid_t id() const { return id_; }

  // Closes its standard input, and returns the rest of its output.
  std::string Finish();

 private:
  pid_t id_;
  int input_;
  std::FILE* output_;
};

// The letter that /proc has for each thread, such as "SSR".
std::string ThreadStatesOf(pid_t process);

// Returns once each thread has one of these letters. Throws after 20 seconds.
void AwaitStates(pid_t process, const std::string& allowed = "S");

}  // namespace unspool::test

#endif  // UNSPOOL_TESTS_SUPPORT_CHILD_H_
