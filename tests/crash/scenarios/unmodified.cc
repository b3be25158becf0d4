// For the program that knows nothing of unspool.
#include "tests/crash/scenarios/scenario.h"

namespace unspool::test {

void InstallHandler() {}
void PrepareThread() {}

}  // namespace unspool::test
