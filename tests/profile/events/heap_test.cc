// unspool record -e heap.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <csignal>
#include <filesystem>
#include <random>

#include "profile/collect/heap_ledger.h"
#include "profile/heap/exponential.h"
#include "profile/inside/ring.h"
#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

using profile::kAllocObjects;
using profile::kAllocSpace;
using profile::kInuseObjects;
using profile::kInuseSpace;
using profile::kPeakSpace;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr char kEvents[] = "tests/profile/workloads/events";

Recording RecordHeap(const std::string& interval,
                     std::vector<std::string> arguments,
                     const RunOptions& options = {}) {
  arguments.insert(arguments.begin(), {"-e", "heap", "--interval", interval});
  return Record(arguments, options);
}

// By HeapValue, for the stacks whose innermost frame has `function`, inlined or
// not.
std::vector<int64_t> ValuesIn(const Recorded& recorded,
                              const std::string& function) {
  std::vector<int64_t> sums(5);
  for (const profile::Sample& sample : recorded.profile.samples) {
    const profile::Location& leaf =
        recorded.profile.locations[sample.locations[0]];
    if (recorded.profile.NamesAt(leaf).back().find(function) ==
        std::string::npos)
      continue;
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += sample.values[i];
  }
  return sums;
}

TEST(Heap, SeesEveryWayToAllocateOnceWithEachAllocator) {
  for (const std::string allocator :
       {"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"}) {
    const Recording recording = RecordHeap(
        "1", {kEvents, "EveryWay"}, {.variables = {"LD_PRELOAD=" + allocator}});
    ASSERT_EQ(recording.outcome.status, 0);
    EXPECT_THAT(recording.outcome.errors,
                AllOf(Not(HasSubstr("ld.so")), Not(HasSubstr("note:"))));
    for (const char* way :
         {"ByMalloc", "ByCalloc", "ByRealloc", "ByArray", "ByAlignedAlloc",
          "ByMemalign", "ByPosix", "ByValloc", "ByNew", "BySized", "ByBrackets",
          "ByNothrow", "ByAlignedNew"}) {
      EXPECT_THAT(ValuesIn(recording, way),
                  ElementsAre(10, 10240, 3, 3072, testing::_))
          << way << " with " << allocator;
    }
    EXPECT_EQ(ValuesIn(recording, "BeforeMain")[kInuseSpace], 77);
    EXPECT_EQ(recording.CompleteShare(), 100);
  }
}

TEST(Heap, TellsWhatWasLiveAtThePeakAndNamesTheLargestLeak) {
  const Recording recording = RecordHeap("1", {kEvents, "Peak"});
  EXPECT_THAT(ValuesIn(recording, "Leak"), ElementsAre(2, 5e6, 2, 5e6, 1e6));
  EXPECT_THAT(ValuesIn(recording, "Hold"), ElementsAre(1, 8e6, 0, 0, 8e6));
  EXPECT_THAT(ValuesIn(recording, "Churn"), ElementsAre(2, 5e6, 0, 0, 2e6));
  EXPECT_THAT(recording.outcome.errors,
              ContainsRegex("top leak:  4.77 MiB in 2 blocks, from .*Leak.* at "
                            "events.cc:[0-9]+, called by .*Peak"));
  EXPECT_THAT(RunUnspool({"report", recording.path}).output,
              HasSubstr("of inuse_space"));
  EXPECT_THAT(
      RunUnspool({"report", "--value", "peak_space", recording.path}).output,
      ContainsRegex("72\\.[0-9]%  [^\n]*Hold"));
  const std::string folder =
      std::filesystem::path(recording.path).parent_path();
  EXPECT_THAT(GoPprof(folder, "-top -unit=B -alloc_space profile.pb.gz"),
              ContainsRegex("8000000B[^\n]*Hold"));
  RunUnspool({"record", "-e", "heap", "--interval", "1", "--value",
              "alloc_objects", "-o", folder + "/a.folded", kEvents, "Peak"});
  EXPECT_THAT(ReadFile(folder + "/a.folded"), ContainsRegex("Hold[^;\n]* 1\n"));
}

// Each bound is five standard deviations.
TEST(Heap, SamplesSmallAndLargeBlocksWithoutBias) {
  const Recording recording = RecordHeap("4096", {kEvents, "Mixture"});
  EXPECT_NEAR(ValuesIn(recording, "Churn(")[kAllocSpace], 32e6, 1.8e6);
  EXPECT_NEAR(ValuesIn(recording, "Churn(")[kAllocObjects], 2e6, 0.11e6);
  EXPECT_EQ(ValuesIn(recording, "Churn")[kInuseSpace], 0);
  EXPECT_NEAR(ValuesIn(recording, "ChurnLarge")[kAllocSpace], 250e6, 1e5);
  EXPECT_NEAR(ValuesIn(recording, "Leak")[kInuseSpace], 8.96e6, 0.91e6);
}

TEST(Heap, DrawsAsTheLogarithmDoes) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 10000; ++i) {
    const uint64_t bits = random() >> i % 64 | 1;
    ASSERT_NEAR(profile::Exponential(bits, 1 << 19),
                -std::log(static_cast<double>(bits) / 0x1p64) * (1 << 19) - 0.5,
                0.6);
  }
}

TEST(Heap, HasValgrindsTotalsForSqlite) {
  const std::string sql =
      "create table t(a); with recursive n(i) as (select 1 union all select i "
      "+ 1 from n "
      "where i < 3000) insert into t select hex(i * 7919) from n; select "
      "count(distinct a) from t";
  const std::vector<int64_t> all =
      ValuesIn(RecordHeap("1", {"sqlite3", ":memory:", sql}), "");
  std::string theirs = RunCommand({"valgrind", "--run-libc-freeres=no",
                                   "sqlite3", ":memory:", sql})
                           .errors;
  std::erase(theirs, ',');
  const auto text = [&](int value) { return std::to_string(all[value]); };
  EXPECT_THAT(theirs,
              AllOf(HasSubstr("at exit: " + text(kInuseSpace) + " bytes in " +
                              text(kInuseObjects) + " blocks"),
                    HasSubstr("usage: " + text(kAllocObjects) + " allocs"),
                    HasSubstr("frees " + text(kAllocSpace) + " bytes")));
}

TEST(Heap, LosesNoFree) {
  // With 32, there are more live samples than the recorder's table holds.
  for (const char* interval : {"1", "32", "2048"}) {
    const Recording threads = RecordHeap(interval, {kEvents, "Threads"});
    EXPECT_EQ(ValuesIn(threads, "Hold")[kInuseSpace], 0) << interval;
    EXPECT_EQ(ValuesIn(threads, "Threads()")[kInuseSpace], 0) << interval;
    EXPECT_NEAR(ValuesIn(threads, "Hold")[kAllocObjects], 4e5,
                interval[1] == '\0' ? 0 : 15000);
    const Recording many = RecordHeap(interval, {kEvents, "ManyLiveBlocks"});
    EXPECT_NEAR(ValuesIn(many, "Hold")[kPeakSpace], 12.8e6, 0.9e6) << interval;
    EXPECT_EQ(ValuesIn(many, "Hold")[kInuseSpace], 0) << interval;
  }
}

TEST(Heap, LeavesFailuresErrnoAndFloatingPointFlagsAsTheyAre) {
  for (const char* interval : {"1", "100"}) {
    const Recording recording = RecordHeap(interval, {kEvents, "Failures"});
    EXPECT_EQ(recording.outcome.status, 0);
    EXPECT_EQ(ValuesIn(recording, "Hold")[kInuseSpace], 5000);
    EXPECT_EQ(ValuesIn(recording, "Failures")[kAllocSpace], 0);
  }
}

TEST(Heap, WorksInSignalHandlersAndOnSmallStacks) {
  const Recording interrupted = RecordHeap("1", {kEvents, "InHandlers"});
  EXPECT_GT(ValuesIn(interrupted, "Churn")[kAllocObjects], 300002);
  EXPECT_EQ(ValuesIn(interrupted, "Churn")[kInuseObjects], 0);
  EXPECT_EQ(
      ValuesIn(RecordHeap("1", {kEvents, "OnSmallFiber"}), "Leak")[kInuseSpace],
      4321);
}

TEST(Heap, CountsABlockInTheProcessThatAllocatedItAndEndsItAtExec) {
  const Recording recording = RecordHeap("1", {"--merge", kEvents, "Execs"});
  EXPECT_THAT(ValuesIn(recording, "Hold"),
              ElementsAre(2, 9003000, 1, 3000, 9e6));
  EXPECT_THAT(ValuesIn(recording, "Leak"),
              ElementsAre(2, 21000, 2, 21000, 20000));
  const Recording unseen = RecordHeap("1", {"env", "-i", kEvents, "Peak"});
  EXPECT_EQ(ValuesIn(unseen, "")[kInuseSpace], 0);
  EXPECT_THAT(unseen.outcome.errors,
              HasSubstr("whose heap could not be recorded"));
}

// Each has an even chance, so all or none would mean that they share a draw.
TEST(Heap, SamplesForkedChildrenIndependently) {
  const int64_t blocks =
      ValuesIn(RecordHeap("100000", {"--merge", kEvents, "ForksMany"}),
               "Hold")[kAllocObjects];
  EXPECT_THAT(blocks, AllOf(testing::Gt(0), testing::Lt(79)));
}

TEST(Heap, OutlivesAKill) {
  const Recording recording = RecordHeap("1", {kEvents, "IsKilled"});
  EXPECT_EQ(recording.outcome.status, 128 + SIGKILL);
  EXPECT_EQ(ValuesIn(recording, "Leak")[kInuseSpace], 123456);
  EXPECT_THAT(ValuesIn(recording, "Hold"), ElementsAre(1, 1e6, 0, 0, 1e6));
}

TEST(Heap, RingGivesWhatFollowsARecordThatIsNeverFinished) {
  using profile::RecordType;
  std::vector<uint64_t> memory(sizeof(profile::Ring) / 8 + 8);
  auto& ring = *reinterpret_cast<profile::Ring*>(
      AlignUp(reinterpret_cast<uint64_t>(memory.data()), 64));
  ring.MakeLossless();
  EXPECT_THROW(ring.Write(RecordType::kAllocation, 24,
                          [](std::span<char> bytes) {
                            std::ranges::fill(bytes, 1);
                            throw std::exception();
                          }),
               std::exception);
  ring.Write(RecordType::kBlockMove, profile::BlockMoveRecord{1, 0});
  std::vector<RecordType> types;
  const auto note = [&](RecordType type, std::string_view) {
    types.push_back(type);
  };
  uint64_t position = 0;
  EXPECT_TRUE(ring.Read(position, note));
  EXPECT_THAT(types, ElementsAre());
  ring.ReadRemains(position, note);
  EXPECT_THAT(types, ElementsAre(RecordType::kBlockMove));
}

TEST(Heap, WritesASnapshotOnASignalToTheProgramOrToTheCommand) {
  for (const std::string target : {"self", "parent"}) {
    const std::string folder = MakeFolder();
    const std::string snapshot = folder + "/a.snapshot-1.pb.gz";
    const Outcome outcome =
        RunUnspool({"record", "-e", "heap", "--interval", "1", "--dump-signal",
                    "USR2", "-o", folder + "/a.pb.gz", kEvents, "Serves"},
                   {.variables = {"TARGET=" + target, "SNAPSHOT=" + snapshot},
                    .timeout_seconds = 30});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.errors, ContainsRegex("top user: [^\n]*Hold"));
    EXPECT_EQ(ValuesIn(Recorded(snapshot), "Hold")[kInuseSpace], 700000);
    EXPECT_THAT(ValuesIn(Recorded(folder + "/a.pb.gz"), "Hold"),
                ElementsAre(1, 7e5, 0, 0, 7e5));
  }
}

TEST(Heap, CallsNothingALeakIfTheRecordingEndsEarly) {
  const Recording timed =
      RecordHeap("1", {"--duration", "0.3", kEvents, "Daemon"});
  EXPECT_THAT(timed.outcome.errors,
              AllOf(HasSubstr("top user:"), Not(HasSubstr("leak"))));
  const Recording sandboxed = RecordHeap("1", {kEvents, "Sandboxed"});
  EXPECT_EQ(sandboxed.outcome.status, 0);
  EXPECT_THAT(
      sandboxed.outcome.errors,
      AllOf(HasSubstr("stopped early, since the program installed a seccomp"),
            Not(HasSubstr("leak"))));
  EXPECT_EQ(ValuesIn(sandboxed, "Leak")[kAllocSpace], 0);
}

TEST(Heap, NamesTheGeneratedCodeThatWasThereAtTheTime) {
  for (const char* scenario : {"Registered", "InJitdump"}) {
    Recording recording =
        RecordHeap("1", {"tests/profile/workloads/jits", scenario},
                   {.variables = {"FOLDER=" + MakeFolder()}});
    recording.profile.ChooseSampleType(kAllocSpace);
    EXPECT_EQ(recording.WeightOf(";old;"), 10 * 30000) << scenario;
    EXPECT_EQ(recording.WeightOf(";new;"), 10 * 10000) << scenario;
  }
}

TEST(Heap, LeavesAPluginTheOperatorsThatTheProgramLacks) {
  const std::string folder = AbsolutePath(MakeFolder());
  Shell(folder, R"(
    echo 'namespace std { enum class align_val_t : unsigned long; }
          static char pool[64]; void* operator new(unsigned long, std::align_val_t) { return pool; }
          extern "C" int Differs() { return operator new(1, std::align_val_t(8)) != pool; }' |
      g++ -xc++ -shared -fPIC - -o plugin.so
    echo '#include <dlfcn.h>
          int main(int n, char** v) { return dlerror() || ((int (*)())dlsym(dlopen(v[1], 2), "Differs"))(); }' >host.c
    gcc host.c -o c
    g++ host.c -static-libstdc++ -rdynamic -Wl,-u,_Znwm,-u,_ZSt15set_new_handlerPFvvE -o partial)");
  for (const char* host : {"/c", "/partial"})
    EXPECT_EQ(
        RecordHeap("1", {folder + host, folder + "/plugin.so"}).outcome.status,
        0)
        << host;
}

TEST(Heap, CountsOnceWhatTheProgramsOwnOperatorNewGetsFromMalloc) {
  const std::string folder = AbsolutePath(MakeFolder());
  Shell(folder, R"(echo '
    void* operator new(unsigned long size) { return (char*)__builtin_malloc(size + 16) + 16; }
    int main() { for (int i = 0; i < 10; ++i) new char[1000]; }' | g++ -xc++ - -o program)");
  EXPECT_THAT(ValuesIn(RecordHeap("1", {folder + "/program"}), "main"),
              ElementsAre(10, 10160, 10, 10160, 10160));
}

TEST(Heap, SaysWhenTheAllocatorCannotBeSeen) {
  const std::string folder = AbsolutePath(MakeFolder());
  Shell(folder, R"(
    echo 'void* malloc(unsigned long); int main() { return !malloc(1); }' >main.c
    echo 'void* malloc(unsigned long n) { static char heap[1 << 20], *next = heap; return (next += n + 15 & -16) - (n + 15 & -16); }
          void free(void* block) {}' >own.c
    echo 'void* je_malloc(unsigned long n) { return 0; }' >prefixed.c
    gcc main.c own.c -o own && gcc main.c prefixed.c -o prefixed && gcc -static main.c -o static)");
  EXPECT_THAT(RecordHeap("1", {folder + "/own"}).outcome.errors,
              HasSubstr("is linked into the program"));
  EXPECT_THAT(RecordHeap("1", {folder + "/prefixed"}).outcome.errors,
              HasSubstr("has or calls je_malloc"));
  const Outcome refused =
      RunUnspool({"record", "-e", "heap", folder + "/static"});
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(
      refused.errors,
      HasSubstr("is statically linked, so its allocator cannot be seen"));
}

TEST(Heap, RefusesOptionsThatCannotApply) {
  const std::pair<std::vector<std::string>, const char*> cases[] = {
      {{"-e", "heap", "--interval", "0", "true"}, "--interval takes"},
      {{"-e", "heap", "--value", "leaks", "true"}, "inuse_space"},
      {{"-e", "heap", "-F", "99", "true"}, "cannot go with -e heap"},
      {{"-e", "heap", "-p", std::to_string(getpid())}, "running already"},
      {{"--interval", "1", "true"}, "need -e heap"}};
  for (auto [arguments, message] : cases) {
    arguments.insert(arguments.begin(), "record");
    const Outcome outcome = RunUnspool(arguments);
    EXPECT_EQ(outcome.status, 125);
    EXPECT_THAT(outcome.errors, HasSubstr(message));
  }
}

}  // namespace
}  // namespace unspool::test
