// Yama's setting is the whole machine's, so a file stands in for it.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "remote/proc/ptrace_refusal.h"
#include "tests/support/command.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

TEST(Refusal, NamesYamaAndWhatToDo) {
  // With CAP_SYS_PTRACE, Yama would not be the cause.
  __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  __user_cap_data_struct capabilities[2] = {};
  ASSERT_EQ(syscall(SYS_capget, &header, capabilities), 0);
  capabilities[0].effective &= ~(1U << CAP_SYS_PTRACE);
  ASSERT_EQ(syscall(SYS_capset, &header, capabilities), 0);

  const auto explain = [path = MakeFolder() + "/scope"](const char* scope) {
    WriteFile(path, scope);
    return remote::ExplainRefusal(getpid(), getpid(), EPERM, path.c_str())
        .ToString();
  };
  EXPECT_THAT(explain("0\n"), HasSubstr("seccomp"));
  EXPECT_THAT(explain("1\n"), HasSubstr("sysctl kernel.yama.ptrace_scope=0"));
  EXPECT_THAT(explain("3\n"), HasSubstr("--dump-signal"));
}

}  // namespace
}  // namespace unspool::test
