// Real programs and real JITs, none of which has heard of unspool.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <regex>
#include <set>

#include "absl/strings/str_split.h"
#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

// The program has printed its ID.
void RemovePerfMap(const Recording& recording) {
  std::filesystem::remove("/tmp/perf-" +
                          std::to_string(std::stoi(recording.outcome.output)) +
                          ".map");
}

// Also checks that each stack which claims to be whole ends at a real root.
Recording ExpectComplete(std::vector<std::string> command, double share,
                         const std::string& sampler = "inside") {
  const std::string name = command[0] + " " + command[1].substr(0, 30);
  command.insert(command.begin(), {"--sampler", sampler, "-F", "1999", "sh",
                                   "-c", R"(echo $$; exec "$@")", "sh"});
  Recording recording = Record(command);
  RemovePerfMap(recording);
  std::cout << name << ", " << sampler << ": " << recording.CompleteShare()
            << "% of " << recording.profile.TotalCount() << " samples\n";
  EXPECT_EQ(recording.outcome.status, 0);
  EXPECT_GT(recording.profile.TotalCount(), 500);
  EXPECT_GE(recording.CompleteShare(), share) << recording.outcome.errors;
  for (const profile::Sample& sample : recording.profile.samples) {
    EXPECT_THAT(recording.StackOf(sample),
                testing::ContainsRegex(
                    "^(\\[cut "
                    "off|clone3?;|[^;]*;__libc_start_main|_dl_start_user|_"
                    "start|runtime\\.(goexit|mstart|mcall|rt0_go))"));
  }
  return recording;
}

// Reaching the root is no proof: a walk may skip a frame. The workloads call
// first, second, third and fib in turn, so each has one possible caller.
void ExpectNoSkippedCaller(const Recorded& recorded, uint64_t allowed = 0) {
  const std::map<std::string, std::set<std::string>> kCallers = {
      {"second", {"first"}}, {"third", {"second"}}, {"fib", {"third", "fib"}}};
  uint64_t checked = 0;
  uint64_t wrong = 0;
  for (const profile::Sample& sample : recorded.profile.samples) {
    const std::string stack = recorded.StackOf(sample);
    std::string caller;
    bool is_wrong = false;
    bool has_fib = false;
    for (const std::string& frame :
         std::vector<std::string>(absl::StrSplit(stack, ';'))) {
      for (const std::string function : {"first", "second", "third", "fib"}) {
        if (frame.find(function + "Step") == std::string::npos) continue;
        is_wrong |= !caller.empty() && function != "first" &&
                    !kCallers.at(function).contains(caller);
        has_fib |= function == "fib" && !caller.empty();
        caller = function;
      }
    }
    checked += has_fib ? sample.count : 0;
    wrong += is_wrong ? sample.count : 0;
    if (is_wrong) std::cout << stack << '\n';
  }
  std::cout << wrong << " of " << checked << " stacks skip a caller\n";
  EXPECT_GT(checked, 100);
  EXPECT_LE(wrong, allowed);
}

TEST(Native, Python) {
  for (const char* sampler : {"inside", "outside"})
    ExpectComplete({"/usr/bin/python3", "-c", R"(import json, re, time, zlib
while time.process_time() < 1:
    rows = [{"id": i, "name": "row%d" % i} for i in range(2000)]
    zlib.compress(json.dumps(sorted(rows, key=lambda row: re.sub("w", "x", row["name"]))).encode()))"},
                   99.5, sampler);
}

TEST(Native, Sqlite) {
  for (const char* sampler : {"inside", "outside"})
    ExpectComplete(
        {"sqlite3", ":memory:",
         R"(CREATE TABLE t AS SELECT value, value * 7919 % 10007 AS k, hex(value * value) AS s FROM generate_series(1, 900000);
    CREATE INDEX by_s ON t(s); SELECT count(*) FROM (SELECT k, max(s) FROM t GROUP BY k ORDER BY 2);)"},
        99.5, sampler);
}

// Its worker threads block all signals.
TEST(Native, Xz) {
  const std::string folder = MakeFolder();
  Shell(folder, "seq 1 500000 > numbers");
  EXPECT_GT(ExpectComplete(
                {"xz", "-T2", "--block-size=1MiB", folder + "/numbers"}, 99.5)
                .ShareOf("start_thread"),
            90);
}

TEST(Native, OpensslSpeed) {
  ExpectComplete({"openssl", "speed", "-seconds", "1", "-bytes", "4096",
                  "sha256", "aes-128-cbc", "rsa2048"},
                 99.5);
}

constexpr char kJavaScript[] = R"(
function fibStep(n) { return n < 2 ? n : fibStep(n - 1) + fibStep(n - 2); }
function thirdStep(n) { return fibStep(n) + 1; }
function secondStep(n) { return thirdStep(n) + 1; }
function firstStep(n) { return secondStep(n) + 1; }
function sortRows(n) {
  const rows = Array.from({length: n}, (_, i) => ({id: i, key: (i * 7919) % 10007, name: "row" + i}));
  return rows.sort((a, b) => a.key - b.key).filter((row) => /w\d*7$/.test(row.name));
}
function group(rows) {
  const groups = new Map();
  for (const row of JSON.parse(JSON.stringify(rows))) groups.set(row.key % 64, (groups.get(row.key % 64) ?? 0) + 1);
  return groups.size;
}
while (process.cpuUsage().user < 1.5e6) firstStep(29) + group(sortRows(20000));
)";

TEST(Node, AsItIs) {
  EXPECT_THAT(ExpectComplete({"node", "-e", kJavaScript}, 99).outcome.errors,
              HasSubstr("--perf-basic-prof"));
}

void ExpectNodeToSkipNoCaller(const std::string& node,
                              const std::string& sampler = "inside") {
  const std::string log = "--logfile=" + MakeFolder() + "/log";
  ExpectNoSkippedCaller(
      ExpectComplete({node, "--perf-basic-prof", "--no-logfile-per-isolate",
                      log, "--no-turbo-inlining", "--no-maglev",
                      "--always-sparkplug", "-e", kJavaScript},
                     99, sampler));
}

TEST(Node, WithItsPerfMapAndNothingInlined) {
  ExpectNodeToSkipNoCaller("node");
  ExpectNodeToSkipNoCaller("node", "outside");
}

TEST(Node, OfACurrentVersion) {
  const std::string node = ToolPath("node/bin/node");
  if (node.empty())
    GTEST_SKIP() << "with micromamba, ./dev test fetches a current Node";
  ExpectNodeToSkipNoCaller(node);
}

// Nearly every instruction builds or leaves a frame. There is an argument too
// many in one call, and one too few in another.
constexpr char kShortCalls[] = R"(
let kept;
function fibStep(n) { return n < 2 ? n : fibStep(n - 1) + fibStep(n - 2); }
function thirdStep(n) { return fibStep(n) + 1; }
function secondStep(n, missing) { return thirdStep(n, 1) + 1; }
function firstStep(row) { return secondStep(row.n) + 1; }
function loop() {
  for (let i = 0; i < 3000; ++i) firstStep(kept = {n: 2});
  for (let i = 0; i < 1000; ++i) [3, 1, 2].sort((a, b) => a - b);
}
while (process.cpuUsage().user < 4e5) loop();
console.log(process.pid);
)";

TEST(Node, NeitherSkipsNorInventsAFrameBetweenShortCalls) {
  // Only the interpreter calls a bytecode handler.
  const std::regex invented(
      R"(Builtins_(?!Interpreter)\w+;Builtins_\w+Handler(;|$))");
  for (const std::string& node :
       {std::string("node"), ToolPath("node/bin/node")}) {
    if (node.empty())
      GTEST_SKIP() << "with micromamba, ./dev test fetches a current Node";
    for (const char* tier : {"--max-opt=0", "--max-opt=1", "--no-maglev"}) {
      SCOPED_TRACE(node + " " + tier);
      const Recording recording = Record(
          {"--sampler", "outside", "-F", "8000", node, "--perf-basic-prof",
           "--interpreted-frames-native-stack", "--no-logfile-per-isolate",
           "--logfile=" + MakeFolder() + "/log", "--no-turbo-inlining", tier,
           "-e", kShortCalls});
      RemovePerfMap(recording);
      EXPECT_GT(recording.CompleteShare(), 98) << recording.outcome.errors;
      // About one sample in a million still skips a caller.
      ExpectNoSkippedCaller(recording, 1);
      for (const profile::Sample& sample : recording.profile.samples) {
        const std::string stack = recording.StackOf(sample);
        EXPECT_FALSE(stack.find("Handler") != std::string::npos &&
                     std::regex_search(stack, invented))
            << stack;
      }
    }
  }
}

// A sample under the deep stack costs the handler many times as much.
constexpr char kEqualWork[] = R"(
function work() { let sum = 0; for (let i = 0; i < 5e6; ++i) sum = (sum * 33 + i) | 0; return sum; }
function descend(depth) { return depth === 0 ? work() : descend(depth - 1) + 1; }
function deepHalf() { return descend(60) + 1; }
function shallowHalf() { return descend(0) + 1; }
for (let i = 0; i < 150; ++i) deepHalf() + shallowHalf();
require("fs").unlinkSync(`/tmp/perf-${process.pid}.map`);
)";

TEST(Node, EqualWorkHasEqualSharesThoughItsSamplesDifferInCost) {
  for (const char* rate : {"499", "5000"}) {
    const Recording recording = Record(
        {"-F", rate, "node", "--perf-basic-prof", "--no-logfile-per-isolate",
         "--logfile=" + MakeFolder() + "/log",
         "--interpreted-frames-native-stack", "--no-turbo-inlining", "-e",
         kEqualWork});
    const double deep = recording.WeightOf("deepHalf");
    EXPECT_NEAR(100 * deep / (deep + recording.WeightOf("shallowHalf")), 50, 3)
        << rate;
  }
}

// Its first samples take milliseconds each.
TEST(Node, AtTheDefaultRateHasItsWholeTimeInLightSamples) {
  const Recording recording = Record(
      {"node", "-e",
       std::string(kJavaScript) + "console.log(process.cpuUsage().user)"});
  const auto total = static_cast<double>(recording.profile.TotalWeight());
  // That time includes the handler's, which the profile rightly lacks.
  EXPECT_NEAR(total / 1000 / std::stod(recording.outcome.output), 0.95, 0.15)
      << recording.outcome.errors;
  for (const profile::Sample& sample : recording.profile.samples)
    EXPECT_LT(
        static_cast<double>(sample.weight) / static_cast<double>(sample.count),
        total / 50);
}

constexpr char kJava[] = R"(
import java.util.*;
public class Work {
  static int fibStep(int n) { return n < 2 ? n : fibStep(n - 1) + fibStep(n - 2); }
  static int thirdStep(int n) { return fibStep(n) + 1; }
  static int secondStep(int n) { return thirdStep(n) + 1; }
  static int firstStep(int n) { return secondStep(n) + 1; }
  static int sortRows(int n) {
    List<String> rows = new ArrayList<>();
    for (int i = 0; i < n; ++i) rows.add("row" + i * 7919 % 10007);
    rows.sort(Comparator.naturalOrder());
    Map<String, Integer> groups = new HashMap<>();
    for (String row : rows) groups.merge(row.substring(0, 4), 1, Integer::sum);
    return (int) groups.values().stream().filter(count -> count > 1).count();
  }
  public static void main(String[] arguments) {
    long sum = 0;
    for (int i = 0; i < 3000; ++i) sum += firstStep(2);
    for (int i = 0; i < 80; ++i) sum += firstStep(30) + sortRows(20000);
    System.out.println(sum);
  }
})";

const std::string& FolderOfJavaWork() {
  static const std::string folder = [] {
    std::string made = AbsolutePath(MakeFolder());
    WriteFile(made + "/Work.java", kJava);
    Shell(made, "javac --release 8 Work.java");
    return made;
  }();
  return folder;
}

Recording ExpectJava(std::vector<std::string> flags, double share,
                     const std::string& java = "java") {
  flags.insert(flags.begin(), java);
  flags.insert(flags.end(), {"-cp", FolderOfJavaWork(), "Work"});
  return ExpectComplete(flags, share);
}

TEST(Java, AsItIs) {
  EXPECT_THAT(ExpectJava({}, 98).outcome.errors,
              HasSubstr("-XX:+DumpPerfMapAtExit"));
}

TEST(Java, FromOutside) {
  ExpectNoSkippedCaller(ExpectComplete(
      {"java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
       "-Xbatch", "-XX:CompileCommand=quiet",
       "-XX:CompileCommand=dontinline,Work::*", "-cp", FolderOfJavaWork(),
       "Work"},
      98, "outside"));
}

TEST(Java, WithFramePointers) { ExpectJava({"-XX:+PreserveFramePointer"}, 99); }

TEST(Java, OfOtherVersions) {
  for (const char* version : {"8", "11", "21", "25"}) {
    if (JavaOf(version).empty())
      GTEST_SKIP() << "with micromamba, ./dev test fetches JDK " << version;
    ExpectJava({}, 98, JavaOf(version));
  }
}

// A sample can come while the loader relocates the JVM and its libraries.
TEST(Java, ThatIsLookedForWhileItIsBeingLoaded) {
  const std::string java = JavaOf("21");
  if (java.empty())
    GTEST_SKIP() << "with micromamba, ./dev test fetches JDK 21";
  const std::string folder = AbsolutePath(MakeFolder());
  WriteFile(folder + "/early.c", R"c(
    #include <sys/mman.h>
    int unspool_backtrace(void**, int);
    static void Capture(void) { void* pcs[8]; unspool_backtrace(pcs, 8); }
    static void* Resolve(void) {
      char* code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      /* push rax; call rdi; pop rax; ret */
      __builtin_memcpy(code, "\x50\xff\xd7\x58\xc3", 5);
      ((void (*)(void (*)(void)))code)(Capture);
      return Capture;
    }
    static void Indirect(void) __attribute__((ifunc("Resolve")));
    void (*const relocated)(void) = Indirect;)c");
  WriteFile(folder + "/open.c", R"c(
    void* dlopen(const char*, int);
    __attribute__((constructor)) static void Open(void) { if (!dlopen(PLUGIN, 2)) __builtin_trap(); })c");
  Shell(folder, "java=$(readlink -f " + java + R"sh()
    cc='gcc -shared -fPIC -fno-plt -Wl,--no-as-needed'
    $cc early.c -o early.so
    server=${java%/bin/java}/lib/server
    $cc -Wl,-rpath,$server $server/libjvm.so $PWD/early.so -o plugin.so
    $cc -DPLUGIN=\"$PWD/plugin.so\" open.c -o open.so)sh");
  ExpectComplete({"sh", "-c", R"(LD_PRELOAD=$LD_PRELOAD:$0 exec "$@")",
                  folder + "/open.so", java, "-cp", FolderOfJavaWork(), "Work"},
                 98);
}

constexpr char kFindJavaHome[] =
    "home=$(readlink -f $(command -v java)); home=${home%/bin/java}";

// A copy of the JVM in which a field that we need has another name.
TEST(Java, OfAnUnknownVersionIsWalkedByItsFrameRecords) {
  const std::string folder = AbsolutePath(MakeFolder());
  Shell(folder, kFindJavaHome + std::string(R"(
    LC_ALL=C sed 's/_log2_segment_size/_log3_segment_size/' $home/lib/server/libjvm.so >libjvm.so
    cp -rs $home jdk; mkdir jdk/lib/unknown; mv libjvm.so jdk/lib/unknown/)"));
  ExpectJava(
      {"-XXaltjvm=" + folder + "/jdk/lib/unknown", "-XX:+PreserveFramePointer"},
      95);
}

TEST(Java, ThatNodeLoadsLate) {
  const std::string& folder = FolderOfJavaWork();
  WriteFile(folder + "/addon.c", R"(
    #include <jni.h>
    #include <pthread.h>
    static void* RunJava(void* unused) {
      JavaVMOption option = {"-Djava.class.path=" FOLDER};
      JavaVMInitArgs arguments = {JNI_VERSION_1_8, 1, &option};
      JavaVM* jvm;
      JNIEnv* env;
      JNI_CreateJavaVM(&jvm, (void**)&env, &arguments);
      jclass work = (*env)->FindClass(env, "Work");
      (*env)->CallStaticVoidMethod(env, work,
          (*env)->GetStaticMethodID(env, work, "main", "([Ljava/lang/String;)V"), NULL);
      return unused;
    }
    void* napi_register_module_v1(void* env, void* exports) {
      pthread_t thread;
      pthread_create(&thread, NULL, RunJava, NULL);
      pthread_join(thread, NULL);
      return exports;
    })");
  Shell(folder, kFindJavaHome + std::string(R"(
    gcc -shared -fPIC -DFOLDER=\"$PWD\" -I$home/include{,/linux} addon.c -o addon.node \
      -L$home/lib/server -Wl,-rpath,$home/lib/server -ljvm)"));
  const Recording recording =
      ExpectComplete({"node", "-e",
                      std::string(kJavaScript) + "require('" + folder +
                          "/addon.node'); firstStep(35)"},
                     98);
  EXPECT_GT(recording.ShareOf("JavaCalls::call_helper"), 10);
  EXPECT_GT(recording.ShareOf("Builtins_JSEntry"), 10);
}

TEST(Go, WithCgo) {
  const std::string folder = AbsolutePath(MakeFolder());
  WriteFile(folder + "/main.go", R"(package main
// static volatile long sum; void Spin(void) { for (int i = 0; i < 3000000; ++i) sum += i; }
import "C"
import ("fmt"; "sort"; "time")
//go:noinline
func fibStep(n int) int { if n < 2 { return n }; return fibStep(n - 1) + fibStep(n - 2) }
//go:noinline
func thirdStep(n int) int { return fibStep(n) + 1 }
//go:noinline
func secondStep(n int) int { C.Spin(); return thirdStep(n) + 1 }
//go:noinline
func firstStep(n int) int { return secondStep(n) + 1 }
func main() {
  for start := time.Now(); time.Since(start) < 1500 * time.Millisecond; firstStep(30) {
    var rows []string
    for i := 0; i < 10000; i++ { rows = append(rows, fmt.Sprint("row", i * 7919 % 10007)) }
    sort.Strings(rows)
  }
})");
  Shell(folder, "GOCACHE=$TEST_TMPDIR/go go build -o program main.go");
  const Recording recording = ExpectComplete({folder + "/program", "-"}, 99);
  ExpectNoSkippedCaller(recording);
  EXPECT_GT(recording.ShareOf("runtime.asmcgocall.abi0"), 5);
  // Go names a closure for the function that passes it to systemstack.
  const std::regex switched(
      R"(([^;]+);runtime\.systemstack\.abi0;([^;]+)\.func\d)");
  int checked = 0;
  for (const profile::Sample& sample : recording.profile.samples) {
    const std::string stack = recording.StackOf(sample);
    if (std::smatch match; std::regex_search(stack, match, switched)) {
      EXPECT_EQ(match.str(1), match.str(2)) << stack;
      ++checked;
    }
  }
  EXPECT_GT(checked, 0);

  Shell(folder,
        "sed -i '/^.. static\\|import \"C\"/d; s/C.Spin();//' main.go; "
        "CGO_ENABLED=0 GOCACHE=$TEST_TMPDIR/go go build -o static main.go");
  const Recording from_outside = Record({"-F", "1999", folder + "/static"});
  std::cout << "static Go, outside: " << from_outside.CompleteShare() << "%\n";
  ExpectNoSkippedCaller(from_outside);
  // A snapshot is of one stack, and Go's runtime works on a second.
  EXPECT_GT(from_outside.CompleteShare() +
                from_outside.ShareOf("[cut off: outside the snapshot]"),
            99.5);
  EXPECT_GT(from_outside.CompleteShare(), 80);
}

// Older versions write no perf map.
TEST(Java, WithItsPerfMapAndNothingInlined) {
  for (const char* version : {"system", "21", "25"}) {
    if (JavaOf(version).empty())
      GTEST_SKIP() << "with micromamba, ./dev test fetches JDK " << version;
    ExpectNoSkippedCaller(ExpectJava(
        {"-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-Xbatch",
         "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Work::*"},
        98, JavaOf(version)));
  }
}

TEST(LuaJit, AsItIs) {
  const Recording recording = ExpectComplete({"luajit", "-e", R"(
    local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
    local function sort_rows(n)
      local rows = {}
      for i = 1, n do rows[i] = {key = i * 7919 % 10007, name = "row" .. i} end
      table.sort(rows, function(a, b) return a.key < b.key end)
      local sum = 0
      for _, row in ipairs(rows) do sum = sum + math.sin(row.key) + #row.name:upper() end
      return sum
    end
    while os.clock() < 1 do fib(30); sort_rows(10000) end)"},
                                             90);
  // A trace runs on the frame that lua_pcall made.
  EXPECT_GT(recording.ShareOf(";lua_pcall;[anonymous]"), 30);
  EXPECT_LT(recording.ShareOf(";lua_cpcall;[anonymous]"), 0.01);
}

}  // namespace
}  // namespace unspool::test
