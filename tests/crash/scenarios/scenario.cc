#include "tests/crash/scenarios/scenario.h"

#include <cstdio>

namespace unspool::test {
namespace {

const Scenario* scenarios = nullptr;

}  // namespace

Scenario::Scenario(std::string_view scenario_name, void (*function)())
    : name(scenario_name), body(function), next(scenarios) {
  scenarios = this;
}

int Scenario::Run(std::string_view wanted) {
  for (const Scenario* scenario = scenarios; scenario != nullptr;
       scenario = scenario->next) {
    if (wanted == "--list") std::puts(scenario->name.data());
    if (scenario->name != wanted) continue;
    scenario->body();
    return 0;
  }
  if (wanted == "--list") return 0;
  std::fputs("no such scenario\n", stderr);
  return 2;
}

}  // namespace unspool::test

int main(int argc, char** argv) {
  return unspool::test::Hidden(
      unspool::test::Scenario::Run(argc > 1 ? argv[1] : ""));
}
