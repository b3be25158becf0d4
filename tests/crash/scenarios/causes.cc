// One of each kind of crash.
#undef NDEBUG
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <random>
#include <stdexcept>

#include "tests/crash/scenarios/scenario.h"
#include "tests/support/seccomp.h"

namespace unspool::test {

[[gnu::always_inline]] inline void StoreField(volatile int* row) {
  row[2] = 7;  // crash: StoreField
}

[[gnu::noinline]] void WriteToNull() {
  StoreField(Hidden<int*>(nullptr));  // crash: WriteToNull
}

namespace {

char* Page(int protection) {
  return static_cast<char*>(
      mmap(nullptr, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

void Call(uintptr_t address) {
  Hidden(reinterpret_cast<void (*)()>(address))();  // crash: Call
  StayOnStack();
}

SCENARIO(NullWrite) {
  InstallHandler();
  WriteToNull();  // crash: NullWrite
  StayOnStack();
}

SCENARIO(UnmappedRead) {
  InstallHandler();
  auto* pointer = Hidden(reinterpret_cast<volatile char*>(0x123456789000));
  Hidden(*pointer);  // crash: UnmappedRead
}

SCENARIO(WildRead) {
  InstallHandler();
  auto* pointer = Hidden(reinterpret_cast<volatile char*>(0xdeadbeefdeadbeef));
  Hidden(*pointer);  // crash: WildRead
}

SCENARIO(ReadOnlyWrite) {
  InstallHandler();
  *static_cast<volatile char*>(Page(PROT_READ)) = 1;  // crash: ReadOnlyWrite
}

SCENARIO(ProtectedRead) {
  InstallHandler();
  Hidden(
      *static_cast<volatile char*>(Page(PROT_NONE)));  // crash: ProtectedRead
}

SCENARIO(NullCall) {
  InstallHandler();
  Call(0);
}

SCENARIO(DataCall) {
  InstallHandler();
  Call(reinterpret_cast<uintptr_t>(Page(PROT_READ)));
}

SCENARIO(WildCall) {
  InstallHandler();
  Call(0xdeadbeefdeadbeef);
}

SCENARIO(ShortFile) {
  InstallHandler();
  void* page =
      mmap(nullptr, 4096, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
  Hidden(*static_cast<volatile char*>(page));  // crash: ShortFile
}

SCENARIO(Trap) {
  InstallHandler();
  __builtin_trap();  // crash: Trap
}

SCENARIO(Divide) {
  InstallHandler();
  Hidden(Hidden(10) / Hidden(0));  // crash: Divide
}

SCENARIO(Abort) {
  InstallHandler();
  std::abort();  // crash: Abort
}

SCENARIO(Assert) {
  InstallHandler();
  assert(Hidden(1) + 1 == 3);  // crash: Assert
}

SCENARIO(Throw) {
  InstallHandler();
  throw std::runtime_error("uncaught");  // crash: Throw
}

SCENARIO(Raise) {
  InstallHandler();
  raise(SIGSEGV);  // crash: Raise
  StayOnStack();
}

SCENARIO(KilledByAnother) {
  InstallHandler();
  const pid_t self = getpid();
  if (fork() == 0) _exit(kill(self, SIGABRT));
  for (;;) pause();
}

SCENARIO(ForbiddenCall) {
  InstallHandler();
  FilterSystemCall(SYS_getpgrp, SECCOMP_RET_TRAP);
  Hidden(getpgrp());
}

SCENARIO(InVdso) {
  InstallHandler();
  Hidden(time(Hidden(reinterpret_cast<time_t*>(8))));  // crash: InVdso
}

int Pong(int depth);

[[gnu::noinline]] int Ping(int depth) {
  return Hidden(depth) < 0 ? 0 : Hidden(Pong(depth + 1));
}
[[gnu::noinline]] int Pong(int depth) { return Hidden(Ping(depth + 1)); }

SCENARIO(Overflow) {
  InstallHandler();
  Hidden(Ping(0));  // crash: Overflow
}

[[gnu::noinline]] int Leap(int depth) {
  volatile char large[300000];
  large[0] = 1;
  return Hidden(depth) < 0 ? 0 : Hidden(Leap(depth + 1)) + large[0];
}

SCENARIO(OverflowByLargeFrames) {
  InstallHandler();
  Hidden(Leap(0));  // crash: OverflowByLargeFrames
}

// Recursion with no pattern, as a parser's is.
template <int kWay>
[[gnu::noinline]] int Wander(std::minstd_rand& random, int depth) {
  if (depth == 0) WriteToNull();
  static constexpr decltype(&Wander<0>) kWays[] = {
      Wander<0>, Wander<1>, Wander<2>, Wander<3>, Wander<4>};
  return Hidden(kWays[random() % 5](random, depth - 1)) + kWay;
}

SCENARIO(DeepWithoutPattern) {
  InstallHandler();
  std::minstd_rand random(1);
  Hidden(Wander<0>(random, 5000));
}

SCENARIO(SmashedReturnAddress) {
  InstallHandler();
  static_cast<void* volatile*>(__builtin_frame_address(0))[1] =
      reinterpret_cast<void*>(0x41414141);
  WriteToNull();
  StayOnStack();
}

}  // namespace
}  // namespace unspool::test
