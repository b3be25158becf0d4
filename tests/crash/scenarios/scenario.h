// Things to do, such as to crash, of which a program picks one by name. Tests
// find the lines that must be reported by their "crash:" comments.
#ifndef UNSPOOL_TESTS_CRASH_SCENARIOS_SCENARIO_H_
#define UNSPOOL_TESTS_CRASH_SCENARIOS_SCENARIO_H_

#include <string_view>

namespace unspool::test {

// Installs the handler, or does nothing in the program that is not linked with
// unspool. A scenario calls it once it has set the stage.
void InstallHandler();
void PrepareThread();

struct Scenario {
  Scenario(std::string_view scenario_name, void (*function)());

  // Returns the exit status, if the scenario returns. "--list" prints the
  // names of all.
  static int Run(std::string_view wanted);

  std::string_view name;
  void (*body)();
  const Scenario* next;
};

// The compiler knows nothing of the result.
template <typename T>
T Hidden(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Keeps the call before it from becoming a jump.
inline void StayOnStack() { asm volatile(""); }

void WriteToNull();

}  // namespace unspool::test

#define SCENARIO(name)                                                       \
  [[gnu::noinline]] static void name();                                      \
  static const ::unspool::test::Scenario name##_scenario(#name,              \
                                                         name); /* NOLINT */ \
  static void name()

#endif  // UNSPOOL_TESTS_CRASH_SCENARIOS_SCENARIO_H_
