// Code in a profile has its own name, or none.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "profile/collect/clone_suffix.h"
#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

constexpr char kLoaders[] = "tests/profile/workloads/loaders";

std::string Stripped(const symbolize::ElfFile* file, symbolize::Place place) {
  profile::CloneSuffixStripper(file).Strip(place);
  return place.function;
}

TEST(CloneSuffixes, AreStrippedInAnyCombination) {
  for (const std::string suffix :
       {".cold", ".cold.2", ".part.0", ".isra.12", ".constprop.0", ".constprop",
        ".lto_priv.0", ".llvm.1234567890123456789", ".localalias",
        ".localalias.3", ".__part.4", ".eh", ".specialized.1", ".memprof.2",
        ".warm", ".org.0", ".part.0.constprop.1.isra.0.cold",
        ".__uniq.77.llvm.88.cold.1", ".cold.lto_priv.0"}) {
    EXPECT_EQ(Stripped(nullptr, {"work" + suffix}), "work");
    EXPECT_EQ(Stripped(nullptr, {"_Z4workv" + suffix}), "_Z4workv");
  }
  EXPECT_EQ(Stripped(nullptr, {"work._omp_fn.0.cold"}), "work._omp_fn.0");
}

TEST(CloneSuffixes, AreNotFoundInOtherNames) {
  for (const char* name :
       {"", "cold", ".cold", ".part.0", "store.coldRead", "store.cold.Read",
        "store.part.func1", "store.part.func1.2", "store.init.0", "tools.llvm",
        "example.org", "work.cold.", "work.7", "_Z4workv.resume"})
    EXPECT_EQ(Stripped(nullptr, {name}), name);
  EXPECT_EQ(Stripped(nullptr, {"main.cold", "/src/main.go", 3}), "main.cold");
}

TEST(CloneSuffixes, NeedTheirFunctionInTheSymbolTable) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/a.c", R"(
    void work(void) {}
    void part(void) __asm__("work.cold");
    void part(void) {}
    void whole(void) __asm__("store.cold");
    void whole(void) {})");
  Shell(folder, "gcc -shared a.c -o a.so");
  const auto file = symbolize::ElfFile::Open(folder + "/a.so");
  ASSERT_TRUE(file.ok());
  EXPECT_EQ(Stripped(file->get(), {"work.cold"}), "work");
  EXPECT_EQ(Stripped(file->get(), {"store.cold"}), "store.cold");
}

TEST(StrippedCode, KeepsItsFunctionsApartAndSaysWhatWouldHelp) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/a.c", R"(
    #include <time.h>
    static void Long(void) { for (volatile int i = 0; i < 3000000; ++i) {} }
    static void Short(void) { for (volatile int i = 0; i < 1000000; ++i) {} }
    int main(void) { while (clock() < CLOCKS_PER_SEC / 5) Long(), Short(); })");
  for (const std::string id : {"sha1", "none"}) {
    std::istringstream offsets(
        Shell(folder, "gcc a.c -Wl,--build-id=" + id + R"( -o a
      nm a | awk '/ (Long|Short|main)$/ { sub(/^0*/, "a+0x"); print $1 }'; strip a)"));
    std::string long_one, short_one, main;
    offsets >> long_one >> short_one >> main;
    const Recording recording = Record({"-F", "1999", folder + "/a"});
    EXPECT_GT(recording.ShareOf(long_one), 30);
    EXPECT_GT(recording.ShareOf(short_one), 5);
    EXPECT_GT(recording.ShareOf(main), 90);
    const std::string& summary = recording.outcome.errors;
    EXPECT_THAT(summary, HasSubstr("/a' is stripped, and "));
    EXPECT_THAT(summary, testing::Not(HasSubstr("named:     100")));
    EXPECT_EQ(summary.find("Install the debug file") != std::string::npos,
              id == "sha1");
  }
}

TEST(CloneSuffixes, LetThePartsOfAFunctionAddUp) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/a.c", R"(
    #include <time.h>
    #define SPIN(end) while (clock() < end) for (volatile int i = 0; i < 100000; ++i) {}
    __attribute__((cold, noipa)) void rare(void) {}
    __attribute__((noinline)) static void work(int unused, int count) {
      SPIN(100000)
      if (count > 0) { rare(); SPIN(200000) }
    }
    int main(int count, char** words) { work(1, count); return 0; })");
  EXPECT_THAT(Shell(folder, "gcc -O2 a.c && nm a.out"),
              testing::ContainsRegex("work\\.[a-z]+\\.0\\.cold"));
  const Recording recording = Record({folder + "/a.out"});
  EXPECT_GT(recording.ShareOf(";work"), 90);
  EXPECT_EQ(recording.WeightOf("work."), 0);
}

// The parameter is the linker's flag for a build ID, or for none.
class Names : public testing::TestWithParam<std::string> {
 protected:
  // Each file spins for 150 ms. They differ in little but a function's name.
  void SetUp() override {
    WriteFile(folder_ + "/a.c", R"(
      #include <time.h>
      #include <unistd.h>
      static void NAME(void) {
        for (clock_t end = clock() + 150000; clock() < end;)
          for (volatile int i = 0; i < COUNT; ++i) {}
      }
      void run(void) { NAME(); }
      int main(int count, char** words) {
        NAME();
        if (count > 1 && rename(words[1], words[0]) == 0)
          execl(words[0], words[0], NULL);
      })");
    Shell(folder_,
          "count=100000; for name in first other; do count=$((count + 1)); "
          "flags=\"-w a.c -DNAME=in_$name -DCOUNT=$count -Wl," +
              GetParam() +
              "\"; gcc -include stdio.h -shared -fPIC $flags -o $name.so; "
              "gcc -include stdio.h -no-pie $flags -o $name; done");
  }

  Recording Run(const char* scenario) const {
    return Record({"-F", "999", kLoaders, scenario},
                  {.variables = {"FOLDER=" + folder_}});
  }

  static void ExpectHalves(const Recorded& recorded) {
    EXPECT_NEAR(recorded.ShareOf("in_first"), 50, 10);
    EXPECT_NEAR(recorded.ShareOf("in_other"), 50, 10);
  }

  const std::string folder_ = MakeFolder();
};

INSTANTIATE_TEST_SUITE_P(, Names,
                         testing::Values("--build-id", "--build-id=none"));

TEST_P(Names, OfAProgramInAMemfd) {
  EXPECT_GT(Run("ExecsMemfd").ShareOf(";main;in_first"), 80);
}

TEST_P(Names, OfLibrariesInMemfdsWithOneDescriptor) {
  const Recording recording = Run("OpensMemfds");
  ExpectHalves(recording);
  for (const profile::Mapping& mapping : recording.profile.mappings)
    EXPECT_FALSE(mapping.path.starts_with("/proc/")) << mapping.path;
}

TEST_P(Names, OfClosedMemfdsAreNotSwapped) {
  const Recording recording = Run("OpensMemfdsAndClosesThem");
  EXPECT_GT(recording.profile.TotalCount(), 50);
  EXPECT_LT(recording.ShareOf("in_first"), 60);
  EXPECT_LT(recording.ShareOf("in_other"), 60);
}

TEST_P(Names, OfALibraryThatIsReloadedFromOnePath) {
  ExpectHalves(Run("Reloads"));
}

TEST_P(Names, AreNotThoseOfTheFileThatTookThePath) {
  const Recording recording = Run("ReplacesBeforeRunning");
  EXPECT_EQ(recording.WeightOf("in_other"), 0);
  if (recording.WeightOf("in_first") == 0) {
    EXPECT_THAT(recording.outcome.errors, HasSubstr("first.so'"));
  }
}

TEST_P(Names, OfAProgramThatReplacesItself) {
  ExpectHalves(Record({"-F", "999", folder_ + "/first", folder_ + "/other"}));
}

TEST_P(Names, OfChildrenThatRanFromOnePath) {
  Shell(folder_, "'" + UnspoolPath() +
                     "' record -o a.folded sh -c "
                     "'./first; sleep 0.2; mv other first; ./first; true'");
  for (const std::string name : {"in_first", "in_other"})
    EXPECT_EQ(Shell(folder_, "grep -l " + name + " a.*.folded | wc -l"), "1\n");
}

TEST_P(Names, InAChrootAreNotThoseOfTheFileOutside) {
  Shell(folder_, "mkdir -p root" + folder_ + " && cp other.so root" + folder_ +
                     "/first.so");
  std::vector<std::string> command = {UnspoolPath(), "record",
                                      "-o",          folder_ + "/a.pb.gz",
                                      kLoaders,      "LoadsInChroot"};
  if (geteuid() != 0) command.insert(command.begin(), {"unshare", "-r"});
  const Outcome outcome =
      RunCommand(command, {.variables = {"FOLDER=" + folder_}});
  if (outcome.errors.starts_with("unshare:")) GTEST_SKIP() << outcome.errors;
  ASSERT_EQ(outcome.status, 0) << outcome.errors;
  const Recorded recorded(folder_ + "/a.pb.gz");
  EXPECT_EQ(recorded.WeightOf("in_first"), 0);
  // Without /proc, only a build ID can vouch for a file.
  EXPECT_EQ(recorded.ShareOf("in_other") > 80, GetParam() == "--build-id");
}

TEST(PerfMapAfterExec, NamesOnlyTheCodeOfTheImageThatWroteTheLine) {
  for (const std::string mode : {"", "a", "w"}) {
    const Recording recording =
        Record({"-F", "999", kLoaders, "GeneratesAndExecs"},
               {.variables = {"MODE=" + mode}});
    std::filesystem::remove(recording.outcome.output);
    EXPECT_NEAR(recording.ShareOf("in_first"), 50, 12) << mode;
    EXPECT_NEAR(recording.ShareOf("in_other"), mode.empty() ? 0 : 50, 12)
        << mode;
  }
}

}  // namespace
}  // namespace unspool::test
