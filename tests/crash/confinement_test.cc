// What the handler runs and creates in a jail, a sandbox or a setuid program.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unspool/profile.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::EndsWith;
using testing::HasSubstr;

bool CanUnshare() {
  return geteuid() == 0 ||
         RunCommand({"unshare", "--user", "--mount", "true"}).status == 0;
}

TEST(Jail, RunsNoHelperAndGetsNoFiles) {
  if (!CanUnshare()) GTEST_SKIP() << "no user namespace can be made here";
  const std::string jail = MakeFolder();
  const std::string reports = MakeFolder();
  fs::create_directories(jail + reports);
  const Report report =
      ReportOf("InJail", -SIGSEGV, {"JAIL=" + jail, "DIRECTORY=" + reports});
  EXPECT_THAT(report["/notes/1"], HasSubstr("is another directory"));
  EXPECT_THAT(report["/notes/2"], HasSubstr("has changed its root"));
  EXPECT_TRUE(fs::is_empty(jail + reports));
  EXPECT_THAT(ReportOf("InOtherMountNamespace", -SIGSEGV)["/notes/0"],
              HasSubstr("its mount namespace"));
}

std::string NoteWithPath(const std::string& scenario, const std::string& path,
                         const std::string& jail = "") {
  const Outcome outcome = RunCommand(
      {kLinked, scenario}, {.variables = CrashVariables(
                                {"FLAGS=5", "PATH=" + path, "JAIL=" + jail})});
  return ReportsIn(outcome.errors).at(0)["/notes/0"];
}

TEST(Jail, IsNotSearchedForTheCommand) {
  if (!CanUnshare()) GTEST_SKIP() << "no user namespace can be made here";
  const std::string jail = MakeFolder();
  fs::copy_file(HelperScript("exit 1"), jail + "/unspool");
  EXPECT_THAT(NoteWithPath("InstalledInJail", "/", jail),
              HasSubstr("was not found"));
}

TEST(Path, GivesNoCommandThatAnotherUserControls) {
  const std::string folder = MakeFolder();
  const std::string command = folder + "/unspool";
  fs::copy_file(HelperScript("exit 1"), command);
  EXPECT_THAT(NoteWithPath("NullWrite", folder), HasSubstr("failed after 0"));
  fs::permissions(command, fs::perms::all);
  EXPECT_THAT(NoteWithPath("NullWrite", folder), HasSubstr("was not found"));
  fs::permissions(command, fs::perms::owner_all);
  if (chown(command.c_str(), 65534, 65534) == 0 && geteuid() == 0) {
    EXPECT_THAT(NoteWithPath("NullWrite", folder), HasSubstr("was not found"));
  }
}

TEST(Helper, IsNotRunOnceItsFileHasChanged) {
  for (const char* change :
       {"cp -p $HELPER $HELPER.new && mv $HELPER.new $HELPER",
        // The clock that stamps files may be coarse.
        "sleep 0.02; echo >>$HELPER"}) {
    const std::string mark = MakeFolder() + "/mark";
    EXPECT_THAT(ReportOf("AfterCommand", -SIGSEGV,
                         {"HELPER=" + HelperScript(": >" + mark),
                          std::string("COMMAND=") + change})["/notes/0"],
                HasSubstr("has changed since the install"));
    EXPECT_FALSE(fs::exists(mark));
  }
}

TEST(Helper, LoadsItsLibrariesForASetuidProgram) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can have two user IDs";
  EXPECT_THAT(ReportOf("WithOtherRealUser", -SIGSEGV).Stack(),
              Contains(EndsWith(PlaceOf("WriteToNull"))));
}

TEST(Collector, IsNotStartedForASetuidProgram) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can have two user IDs";
  const auto in_child = [] {
    return setresuid(65534, 0, 0) != 0
               ? 0
               : unspool_profile_start(nullptr, nullptr, 0);
  };
  EXPECT_EXIT(_exit(in_child()), testing::ExitedWithCode(EPERM), "");
}

// Returns the number of files in what the path then leads to.
ptrdiff_t SaveAfter(const std::string& command) {
  const std::string folder = MakeFolder();
  Shell(folder, "mkdir reports other");
  ReportOf("AfterCommand", -SIGSEGV,
           {"FLAGS=9", "DIRECTORY=" + folder + "/reports",
            "COMMAND=cd " + folder + " && " + command});
  return std::distance(fs::directory_iterator(folder + "/reports"), {});
}

TEST(Directory, MayBeMadeAnewButNotRedirected) {
  EXPECT_EQ(SaveAfter("mv reports old && mkdir reports"), 2);
  EXPECT_EQ(SaveAfter("mv reports old && ln -s other reports"), 0);
}

TEST(Directory, GetsAReportThoughAllForeseeableNamesAreTaken) {
  constexpr int kTaken = 10 * 100;
  EXPECT_EQ(SaveAfter(R"(cd reports && now=$(date +%s) &&
      for second in $(seq $now $((now + 9))); do
        stem=linked-crash-$(date -ud @$second +%Y%m%dT%H%M%SZ)-$PPID
        touch $stem.json $(seq -f $stem-%g.json 2 100)
      done)"),
            kTaken + 2);
}

Report ReportInPod(const std::string& scenario, int status, int call,
                   uint32_t result) {
  return ReportOf("InPod", status,
                  {"NEXT=" + scenario, "CALL=" + std::to_string(call),
                   "RESULT=" + std::to_string(result)});
}

TEST(Pod, GetsOneReportWithLines) {
  EXPECT_THAT(ReportInPod("NullWrite", -SIGSEGV, SYS_process_vm_readv,
                          SECCOMP_RET_KILL_PROCESS)
                  .Stack(),
              Contains(EndsWith(PlaceOf("WriteToNull"))));
}

TEST(Pod, ThatRefusesOrTrapsCloneGetsOneWithNames) {
  for (const uint32_t result : {SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_TRAP}) {
    EXPECT_THAT(ReportInPod("NullWrite", -SIGSEGV, SYS_clone, result).Stack(),
                Contains("unspool::test::WriteToNull()"));
  }
}

TEST(OwnSandbox, GetsOneReportAndNoHelper) {
  for (const Report& report :
       {ReportOf("SandboxKillsForClone", -SIGSEGV),
        ReportOf("InstalledInOwnSandbox", -SIGSEGV),
        ReportOf("DumpInOwnSandbox", 0,
                 {"DUMP_SIGNAL=" + std::to_string(SIGUSR2)}),
        ReportInPod("SandboxKillsForClone", -SIGSEGV, SYS_getpgrp,
                    SECCOMP_RET_ALLOW)}) {
    EXPECT_THAT(report.Stack(), Contains("main"));
    EXPECT_THAT(report["/notes/0"], HasSubstr("seccomp sandbox"));
  }
}

}  // namespace
}  // namespace unspool::test
