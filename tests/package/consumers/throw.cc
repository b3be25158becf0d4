#include <iostream>
#include <unspool/stack_trace.hpp>

int main() {
  try {
    throw 1;
  } catch (int) {
    std::cout << unspool::StackTrace::ThrowSite();
  }
}
