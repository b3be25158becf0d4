// How a profile replaces a file, and what other users can make of that.
#include "profile/format/output_file.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <set>

#include "tests/support/command.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

class OutputFile : public testing::Test {
 protected:
  // Paths are relative, since other users may not enter the folders above.
  void SetUp() override {
    ASSERT_EQ(chdir(MakeFolder().c_str()), 0);
    ASSERT_EQ(chmod(".", 0755), 0);
    umask(022);
  }

  static std::string Run(const std::string& script) {
    return Shell(".", script);
  }

  // The error, or nothing. The check beforehand must say the same.
  static std::string Replace(const std::string& path) {
    const absl::Status foreseen = profile::CheckReplaceable(path);
    const absl::Status status = profile::ReplaceFile(path, "new");
    EXPECT_EQ(foreseen, status);
    return std::string(status.message());
  }
};

TEST_F(OutputFile, KeepsTheModeOfTheOldOneAndLeavesNothingElse) {
  Run("touch a b c; chmod 600 a; chmod 666 b; chmod 6750 c");
  for (const char* name : {"a", "b", "c", "d"}) EXPECT_EQ(Replace(name), "");
  EXPECT_EQ(Run("stat -c '%n %a %s' $(ls -A)"),
            "a 600 3\nb 666 3\nc 750 3\nd 644 3\n");
}

TEST_F(OutputFile, KeepsTheAccessListOfTheOldOneAndGainsNone) {
  constexpr char kName[] = "system.posix_acl_access";
  constexpr uint32_t kNoId = ACL_UNDEFINED_ID;
  const struct {
    posix_acl_xattr_header header = {POSIX_ACL_XATTR_VERSION};
    posix_acl_xattr_entry entries[5] = {{ACL_USER_OBJ, 6, kNoId},
                                        {ACL_USER, 4, 4242},
                                        {ACL_GROUP_OBJ, 0, kNoId},
                                        {ACL_MASK, 4, kNoId},
                                        {ACL_OTHER, 0, kNoId}};
  } list;
  Run("touch listed plain");
  if (setxattr("listed", kName, &list, sizeof list, 0) != 0)
    GTEST_SKIP() << "The file system has no access lists.";
  EXPECT_EQ(Replace("listed"), "");
  EXPECT_EQ(getxattr("listed", kName, nullptr, 0), sizeof list);
  ASSERT_EQ(setxattr(".", "system.posix_acl_default", &list, sizeof list, 0),
            0);
  EXPECT_EQ(Replace("plain"), "");
  EXPECT_EQ(getxattr("plain", kName, nullptr, 0), -1);
}

TEST_F(OutputFile, HasAnotherTemporaryNameEachTime) {
  const int watch = inotify_init1(IN_NONBLOCK);
  ASSERT_GE(inotify_add_watch(watch, ".", IN_CREATE), 0);
  std::set<std::string> names;
  for (int i = 0; i < 3; ++i) {
    ASSERT_TRUE(profile::ReplaceFile("a", "new").ok());
    char event[512] = {};
    ASSERT_GT(read(watch, event, sizeof event), 0);
    names.insert(event + sizeof(inotify_event));
  }
  close(watch);
  EXPECT_EQ(names.size(), 3);
}

TEST_F(OutputFile, FollowsOurOwnLinksAndKeepsThem) {
  Run("mkdir -p x/y; touch x/a; ln -s x/y folder; ln -s $PWD/x/a one; ln -s "
      "../../one x/y/two; ln -s x/b dangling");
  for (const char* path :
       {"folder/two", "dangling", "folder/..//c", "/proc/self/cwd/x/d"})
    EXPECT_EQ(Replace(path), "") << path;
  EXPECT_EQ(Run("cat x/[abcd]; find . -type l | wc -l"), "newnewnewnew4\n");
}

TEST_F(OutputFile, IsRefusedWithTheCause) {
  Run("mkdir folder; mkfifo fifo; touch file; ln -s loop loop; ln -s fifo "
      "link");
  for (const char* path : {"folder", "folder/", "fifo", "link"})
    EXPECT_THAT(Replace(path), HasSubstr("not a regular file")) << path;
  EXPECT_THAT(Replace("loop"), HasSubstr("Too many levels"));
  EXPECT_THAT(Replace("file/a"), HasSubstr("Not a directory"));
  EXPECT_THAT(Replace("none/a"), HasSubstr("cannot write 'none/a': No such"));
}

// The user 1001 is the other one.
class OutputFileAmongUsers : public OutputFile {
 protected:
  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "Only root can act as other users.";
    OutputFile::SetUp();
    Run("mkdir -m 1777 shared; mkdir theirs ours; chown 1001 theirs; echo old "
        "> ours/a");
  }

  static std::string ReplaceAs(uid_t user, const std::string& path) {
    EXPECT_EQ(setresgid(user, user, 0), 0);
    EXPECT_EQ(setresuid(user, user, 0), 0);
    std::string error = Replace(path);
    EXPECT_EQ(setresuid(0, 0, 0), 0);
    EXPECT_EQ(setresgid(0, 0, 0), 0);
    return error;
  }
};

TEST_F(OutputFileAmongUsers, KeepsTheOwnerWhereItCan) {
  Run("install -o 1001 -g 1002 -m 640 /dev/null theirs/a; install -o 1001 -g "
      "1002 -m 664 /dev/null theirs/b");
  EXPECT_EQ(Replace("theirs/a"), "");
  // This user is not in the group, whose rights must not pass to another.
  EXPECT_EQ(ReplaceAs(1001, "theirs/b"), "");
  EXPECT_EQ(Run("stat -c '%u %g %a' theirs/*"),
            "1001 1002 640\n1001 1001 644\n");
}

TEST_F(OutputFileAmongUsers, DoesNotFollowAPlantedLink) {
  Run("chown 1002 ours ours/a; ln -s ../ours/a shared/a; ln -s ../ours/b "
      "shared/b; ln -s ../ours shared/folder; "
      "ln -s ../ours/a theirs/a; chown -h 1001 shared/* theirs/*; ln -s "
      "shared/a indirect");
  for (const uid_t user : {0, 1002}) {
    for (const char* path :
         {"shared/a", "shared/b", "shared/folder/a", "theirs/a", "indirect"})
      EXPECT_THAT(ReplaceAs(user, path), HasSubstr("is another user's"))
          << user << path;
  }
  EXPECT_EQ(Run("ls -A ours; cat ours/a"), "a\nold\n");
}

TEST_F(OutputFileAmongUsers, FollowsALinkThatGainsItsOwnerNothing) {
  Run("ln -s ../theirs/a shared/a; chown -h 1001 shared/a");
  EXPECT_EQ(Replace("shared/a"), "");
  EXPECT_EQ(ReadFile("theirs/a"), "new");
}

TEST_F(OutputFileAmongUsers, FollowsAColleaguesLinkToAFolderUnlessItIsRoot) {
  Run("chown 1002 ours; ln -s ../ours theirs/folder; chown -h 1001 "
      "theirs/folder");
  EXPECT_THAT(Replace("theirs/folder/b"),
              HasSubstr("the link 'folder' is another user's"));
  EXPECT_EQ(ReplaceAs(1002, "theirs/folder/b"), "");
}

TEST_F(OutputFileAmongUsers, IsNotHandedToWhoeverPlantedAFile) {
  Run("install -o 1001 -m 666 /dev/null shared/a");
  EXPECT_THAT(ReplaceAs(1002, "shared/a"),
              HasSubstr("another user's, in a shared folder"));
  EXPECT_EQ(Replace("shared/a"), "");
  EXPECT_EQ(Run("stat -c '%u %a' shared/a"), "0 600\n");
}

}  // namespace
}  // namespace unspool::test
