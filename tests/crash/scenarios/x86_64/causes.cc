// Crashes that take particular instructions.
#include <cstdint>

#include "tests/crash/scenarios/scenario.h"

namespace unspool::test {
namespace {

SCENARIO(Breakpoint) {
  InstallHandler();
  asm volatile("int3");  // crash: Breakpoint
  StayOnStack();
}

SCENARIO(NoInstruction) {
  InstallHandler();
  asm volatile(".byte 0x06");  // crash: NoInstruction
}

SCENARIO(Privileged) {
  InstallHandler();
  asm volatile("hlt");  // crash: Privileged
}

SCENARIO(Misaligned) {
  InstallHandler();
  alignas(16) static char bytes[32];
  const char* odd = bytes + 1;
  asm volatile("movaps %%xmm0, (%0)" : : "r"(odd));  // crash: Misaligned
}

SCENARIO(IndexedRead) {
  InstallHandler();
  asm volatile("mov 0x10(%0,%1,8), %%rax" : : "b"(0x100L), "c"(3L) : "rax");
}

SCENARIO(SecondOperand) {
  InstallHandler();
  static char target[8];
  asm volatile("movsb" : : "S"(0x20L), "D"(target) : "memory");
}

SCENARIO(BadStackPointer) {
  InstallHandler();
  asm volatile("mov $0x123456789000, %rsp; push %rax");
}

}  // namespace
}  // namespace unspool::test
