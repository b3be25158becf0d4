// The process lacks what unwinders take for granted.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/faults/scene.h"
#include "tests/support/command.h"
#include "tests/support/isolation.h"
#include "tests/support/seccomp.h"
#include "tests/unwind/fixtures/fixtures.h"

namespace unspool::test {
namespace {

void ExpectRightBeforeAndAfterPrepare(const Scene& scene) {
  EXPECT_TRUE(scene.TracesAreRight());
  std::thread([&] { EXPECT_TRUE(scene.TracesAreRight()); }).join();
  EXPECT_EQ(unspool_prepare(), 0);
  EXPECT_TRUE(scene.TracesAreRight());
}

TEST_ISOLATED(Environment, HasNoProc) {
  const std::string root = MakeFolder();
  std::filesystem::copy_file(FixturePath("debug_frame_mostly.so"),
                             root + "/late.so");
  const Scene early;
  if (chroot(root.c_str()) != 0 &&
      (unshare(CLONE_NEWUSER) != 0 || chroot(root.c_str()) != 0)) {
    std::cout << "cannot chroot: " << std::strerror(errno) << '\n';
    GTEST_SKIP();
  }
  ASSERT_NE(access("/proc/self", F_OK), 0);
  ExpectRightBeforeAndAfterPrepare(early);
  ExpectRightBeforeAndAfterPrepare(Scene("/late.so"));

  unspool_location location = {};
  location.size = sizeof location;
  char path[4096];
  ASSERT_EQ(
      unspool_locate(AddressOf(&MakeFolder), &location, path, sizeof path), 0);
  EXPECT_THAT(path, testing::EndsWith("_test"));
}

TEST_ISOLATED(Environment, SeccompRefusesProcessVmReadv) {
  FilterSystemCall(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM);
  ExpectRightBeforeAndAfterPrepare(Scene());
}

TEST_ISOLATED(Environment, SeccompKillsForProcessVmReadv) {
  const Scene scene;
  EXPECT_TRUE(scene.TracesAreRight());
  FilterSystemCall(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
  ExpectRightBeforeAndAfterPrepare(scene);
}

// As a daemon does. Whoever had kept a descriptor would now use another's file.
TEST_BOTH_WAYS(Environment, AllDescriptorsAreClosedAndReused) {
  constexpr int kCount = 64;
  const Scene scene("debug_frame_mostly.so");
  EXPECT_TRUE(scene.TracesAreRight());
  const std::string path = MakeFolder() + "/victim";
  WriteFile(path, "untouched");
  const int output = fcntl(STDOUT_FILENO, F_DUPFD, 2 * kCount);
  for (int number = 0; number < 2 * kCount; ++number) close(number);
  int opened = 0;
  while (opened < kCount && open(path.c_str(), O_RDWR) == opened) ++opened;

  const bool is_right = scene.TracesAreRight() && unspool_prepare() == 0 &&
                        Scene("debug_frame_only.so").TracesAreRight();
  int undisturbed = 0;
  for (int number = 0; number < kCount; ++number)
    undisturbed += lseek(number, 0, SEEK_CUR) == 0;
  const int next = open(path.c_str(), O_RDONLY);
  dup2(output, STDOUT_FILENO);
  EXPECT_EQ(opened, kCount);
  EXPECT_TRUE(is_right);
  EXPECT_EQ(undisturbed, kCount);
  EXPECT_EQ(next, kCount) << "a descriptor was left open";
  EXPECT_EQ(ReadFile(path), "untouched");
}

TEST_ISOLATED(Environment, HasNoFreeDescriptor) {
  const Scene scene;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit none = {0, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const int error = unspool_prepare();
  const bool is_right = scene.TracesAreRight();
  setrlimit(RLIMIT_NOFILE, &limit);
  EXPECT_EQ(error, EMFILE);
  EXPECT_TRUE(is_right);
  ExpectRightBeforeAndAfterPrepare(scene);
}

// Calls `attempt` with ever more room for new mappings, so that each of its
// calls to mmap fails in turn, until it succeeds. Returns how often it failed.
int FailuresUntilThereIsRoom(const Scene& scene,
                             const std::function<bool()>& attempt) {
  rlimit limit = {};
  getrlimit(RLIMIT_AS, &limit);
  for (int failures = 0; failures < 500; ++failures) {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit tight = {pages * getpagesize() + (failures << 16),
                          limit.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
    const bool succeeded = attempt();
    setrlimit(RLIMIT_AS, &limit);
    EXPECT_TRUE(scene.TracesAreRight());
    if (succeeded) return failures;
  }
  ADD_FAILURE() << "it never recovers";
  return 0;
}

TEST_ISOLATED(Environment, MmapFailsDuringPrepare) {
  const Scene scene;
  const Library large("libcrypto.so.3");
  int error = 0;
  EXPECT_GT(FailuresUntilThereIsRoom(scene,
                                     [&] {
                                       error = unspool_prepare();
                                       return error != ENOMEM;
                                     }),
            10);
  EXPECT_EQ(error, 0);
}

TEST_ISOLATED(Environment, MmapFailsDuringRegister) {
  const Scene scene;
  std::vector<unspool_jit_step> steps(100'000);
  for (uint32_t i = 0; i < steps.size(); ++i) steps[i] = {i, i % 2 * 8, 0};
  unspool_jit_code code = {};
  code.size = sizeof code;
  code.start = reinterpret_cast<void*>(0x1000'0000);
  code.code_size = code.step_count = steps.size();
  code.unwind = UNSPOOL_JIT_UNWIND_STEPS;
  code.steps = steps.data();
  unspool_jit_status status = UNSPOOL_JIT_OK;
  unspool_jit_handle handle = 0;
  EXPECT_GT(
      FailuresUntilThereIsRoom(scene,
                               [&] {
                                 status = unspool_jit_register(&code, &handle);
                                 return status != UNSPOOL_JIT_OUT_OF_MEMORY;
                               }),
      10);
  // What a failure had left behind would overlap.
  EXPECT_EQ(status, UNSPOOL_JIT_OK);
}

}  // namespace
}  // namespace unspool::test
