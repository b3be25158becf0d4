// Programs from other compilers, runtimes and C libraries.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "tests/crash/report.h"
#include "tests/interpose/preload/hosts.h"
#include "tests/profile/recording.h"

namespace unspool::test {
namespace {

using testing::HasSubstr;

class Toolchain : public testing::Test {
 protected:
  // `script` makes ./program from the file `name`.
  void Build(const std::string& name, const std::string& source,
             const std::string& script) {
    WriteFile(folder_ + "/" + name, source);
    Shell(folder_, script);
  }

  // Returns what unspool run has printed on standard error.
  std::string ExpectUnharmed(const std::vector<std::string>& command) {
    const Outcome alone = RunUnder({}, command);
    EXPECT_EQ(alone.status, 0) << alone.errors;
    Outcome hosting;
    for (const auto& launcher :
         {UnderRecord(), UnderHeapProfile(), UnderRun()}) {
      hosting = RunUnder(launcher, command);
      EXPECT_EQ(hosting.status, 0) << hosting.errors;
      EXPECT_EQ(hosting.output, alone.output);
    }
    return hosting.errors;
  }

  void ExpectOneNotice(const std::string& reason) {
    const std::string notice = "unspool: '" + program_ + "' " + reason +
                               ", so it runs without crash reports.\n";
    EXPECT_EQ(ExpectUnharmed({program_}), notice);
    EXPECT_EQ(ExpectUnharmed({"sh", "-c", program_ + "; exit $?"}), notice);
    // What a program reads from its child is left as it is.
    EXPECT_EQ(ExpectUnharmed({"sh", "-c", program_ + " 2>&1 | cat"}), "");
  }

  const std::string folder_ = AbsolutePath(MakeFolder());
  const std::string program_ = folder_ + "/program";
};

constexpr char kThreadsInC[] = R"(
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
static void Note(int signal) { write(1, "handled", 7); }
static void* Work(void* unused) {
  for (volatile int i = 0; i < 5000000; ++i) {}
  return malloc(1);
}
int main(void) {
  pthread_t thread;
  void* result;
  signal(SIGUSR1, Note);
  pthread_create(&thread, NULL, Work, NULL);
  free(Work(NULL));
  pthread_join(thread, &result);
  free(result);
  return raise(SIGUSR1);
})";

TEST_F(Toolchain, SanitizersStaticAndShared) {
  for (const std::string compiler :
       {"clang -fsanitize=thread", "clang -fsanitize=address",
        "clang -fsanitize=memory", "gcc -fsanitize=thread",
        "gcc -fsanitize=address", "gcc -fsanitize=leak",
        "gcc -fsanitize=thread -static-libtsan"}) {
    SCOPED_TRACE(compiler);
    Build("a.c", kThreadsInC, compiler + " a.c -o program");
    EXPECT_EQ(ExpectUnharmed({program_}), "");
  }
}

TEST_F(Toolchain, MuslGetsOneNotice) {
  Build("a.c", kThreadsInC, "musl-gcc a.c -o program");
  ExpectOneNotice("does not use glibc 2.35 or later");
}

TEST_F(Toolchain, AnOlderGlibcGetsOneNotice) {
  const std::string root = ToolPath("old-glibc/x86_64-conda-linux-gnu/sysroot");
  if (root.empty())
    GTEST_SKIP() << "with micromamba, ./dev test fetches glibc 2.28";
  // The plugin alone brings libpthread and librt. timer_create has two
  // versions.
  WriteFile(folder_ + "/plugin.c", R"(
    #include <pthread.h>
    #include <signal.h>
    #include <time.h>
    static void* Nothing(void* unused) { return NULL; }
    int Use(void) {
      pthread_t thread;
      timer_t timer;
      return pthread_create(&thread, NULL, Nothing, NULL) || pthread_join(thread, NULL) ||
             timer_create(CLOCK_MONOTONIC, NULL, &timer) || timer_delete(timer);
    })");
  Build("a.c", R"(
    #include <dlfcn.h>
    int main(void) { return ((int (*)(void))dlsym(dlopen("plugin.so", RTLD_NOW), "Use"))(); })",
        "root=" + root + R"(
    old() { gcc --sysroot=$root -B$root/usr/lib64 -L$root/usr/lib64 -Wl,--disable-new-dtags,-rpath,$root/lib64:$PWD "$@"; }
    old -shared -fPIC plugin.c -lpthread -lrt -o plugin.so
    old a.c -ldl -Wl,--dynamic-linker,$root/lib64/ld-linux-x86-64.so.2 -o program)");
  ExpectOneNotice("does not use glibc 2.35 or later");
}

// That one gives a file that is no program to the shell.
TEST_F(Toolchain, AProgramKeepsTheOldVersionOfAFunction) {
  Build("a.c", R"(
    #include <spawn.h>
    #include <sys/wait.h>
    __asm__(".symver posix_spawn, posix_spawn@GLIBC_2.2.5");
    int main(int count, char** arguments) {
      return posix_spawn(0, arguments[1], 0, 0, arguments + 1, 0) || wait(0) < 0;
    })",
        "gcc a.c -o program; echo 'echo ran' >script; chmod +x script");
  EXPECT_EQ(ExpectUnharmed({program_, folder_ + "/script"}), "");
}

// To close any descriptor of a file releases the process's locks on it. A
// capture opens a module that has no index of its CFI.
TEST_F(Toolchain, AProgramKeepsItsLockOnAModule) {
  Build("a.c", R"(
    #define _GNU_SOURCE
    #include <fcntl.h>
    int main(void) {
      const int file = open("/proc/self/exe", O_RDONLY);
      struct flock lock = {F_RDLCK};
      fcntl(file, F_SETLK, &lock);
      for (volatile int i = 0; i < 20000000; ++i) {}
      lock.l_type = F_WRLCK;
      fcntl(file, F_OFD_GETLK, &lock);
      return lock.l_type != F_RDLCK;
    })",
        "gcc a.c -Wl,--no-eh-frame-hdr -o program");
  EXPECT_EQ(ExpectUnharmed({program_}), "");
}

constexpr char kGo[] = R"(
import ("fmt"; "os"; "sync"; "syscall")
func fib(n int) int { if n < 2 { return n }; return fib(n-1) + fib(n-2) }
func main() {
  var group sync.WaitGroup
  for i := 0; i < 4; i++ { group.Add(1); go func() { defer group.Done(); fib(33) }() }
  for i := 0; i < 20; i++ { if err := syscall.Setgid(os.Getgid()); err != nil { panic(err) } }
  group.Wait()
  defer func() { fmt.Println(recover()) }()
  var missing *int
  fmt.Println(*missing)
})";
constexpr char kGoBuild[] = "GOCACHE=$TEST_TMPDIR/go go build -o program ";

TEST_F(Toolchain, GoWithoutCgoGetsOneNotice) {
  Build("a.go", std::string("package main") + kGo,
        std::string("CGO_ENABLED=0 ") + kGoBuild + "-buildmode=pie a.go");
  ExpectOneNotice("does not use the C library, as Go without cgo");
}

TEST_F(Toolchain, GoWithCgoRecoversFromItsFaults) {
  Build("a.go", std::string("package main\nimport \"C\"") + kGo,
        std::string(kGoBuild) + "a.go");
  EXPECT_EQ(ExpectUnharmed({program_}), "");
}

// Go takes the alternate stack that it finds on a thread from C, and dies if a
// signal comes on another.
TEST_F(Toolchain, GoProfilesItselfOnAThreadFromC) {
  WriteFile(folder_ + "/thread.c", R"(
    #include <pthread.h>
    void CallBack(void);
    void Deep(void) { for (volatile long i[20000] = {0}; i[0] < 50000000; ++i[0]) {} }
    void Start(void) {
      pthread_t thread;
      pthread_create(&thread, NULL, (void* (*)(void*))CallBack, NULL);
      pthread_join(thread, NULL);
    })");
  Build("a.go", R"(package main
// void Start(void); void Deep(void);
import "C"
import ("io"; "runtime/pprof")
//export CallBack
func CallBack() { C.Deep() }
func main() { pprof.StartCPUProfile(io.Discard); C.Start() })",
        std::string("echo 'module program' >go.mod; ") + kGoBuild);
  EXPECT_EQ(ExpectUnharmed({program_}), "");
}

// Its runtime installs a handler only if it finds none, and an alternate stack
// only if it finds none.
TEST_F(Toolchain, RustStillTellsOfAnOverflow) {
  Build("a.rs", R"(
    fn dive(depth: u64) -> u64 { if depth == u64::MAX { 0 } else { dive(depth + 1) + 1 } }
    fn main() { std::thread::spawn(|| dive(0)).join().unwrap(); })",
        "/usr/bin/rustc a.rs -o program");
  for (const auto& launcher : {UnderRun(), UnderRecord()}) {
    const Outcome outcome = RunUnder(launcher, {program_});
    EXPECT_EQ(outcome.status, 128 + SIGABRT);
    EXPECT_THAT(outcome.errors, HasSubstr("has overflowed its stack"));
  }
}

// The loader ends a program if a preload needs a symbol or a version that its
// libc lacks.
TEST_F(Toolchain, ThePreloadAsksOnlyForWhatEveryLibcHas) {
  EXPECT_EQ(
      Shell(folder_,
            "nm --dynamic --undefined-only " +
                AbsolutePath("cli/tree/lib/unspool/libunspool_preload.so") +
                " | awk '$1 == \"U\" { printf \"%s \", $2 }'"),
      "__errno_location __stack_chk_fail abort dlsym environ free realloc ");
  // A sanitizer's __tls_get_addr would crash before it is set up.
  EXPECT_THAT(
      Shell(".", "nm --dynamic cli/tree/lib/unspool/libunspool_heap.so"),
      testing::Not(testing::HasSubstr("__tls_get_addr")));
}

TEST_F(Toolchain, AProgramKeepsItsOwnLibgcc) {
  Build("a.c", "void Middle(void); int main(void) { Middle(); }", R"sh(
    mkdir own; cp "$(gcc -print-file-name=libgcc_s.so.1)" own
    echo 'void Middle(void) { system("grep -o /own/libgcc_s -m1 /proc/$PPID/maps"); }' |
      gcc -w -xc - -shared -fPIC -Wl,--no-as-needed -lgcc_s -Wl,-rpath,$PWD/own -o libmiddle.so
    gcc a.c -L. -lmiddle -Wl,-rpath,$PWD -o program)sh");
  EXPECT_EQ(RunUnder({}, {program_}).output, "/own/libgcc_s\n");
  EXPECT_EQ(ExpectUnharmed({program_}), "");
}

TEST_F(Toolchain, ALibrarysConstructorIsCovered) {
  Build("early.c", R"(
    #include <pthread.h>
    #include <stdlib.h>
    #include <time.h>
    void* InEarlyThread(void* unused) {
      while (clock() < CLOCKS_PER_SEC / 5) for (volatile int i = 0; i < 100000; ++i) {}
      return NULL;
    }
    __attribute__((constructor)) static void Construct(void) {
      if (getenv("CRASH")) *(volatile int*)0 = 0;
      pthread_t thread;
      pthread_create(&thread, NULL, InEarlyThread, NULL);
      pthread_join(thread, NULL);
    })",
        R"(gcc -shared -fPIC early.c -o libearly.so
    echo 'int main(void) {}' | gcc -xc - -Wl,--no-as-needed -L. -learly -Wl,-rpath,$PWD -o program)");
  EXPECT_GT(Record({program_}).ShareOf("InEarlyThread"), 90);
  const Outcome crashed =
      RunUnder({UnspoolPath(), "run", "--json"}, {program_}, {"CRASH=1"});
  EXPECT_EQ(ReportsIn(crashed.errors).at(0).Stack().at(0), "Construct");
}

TEST_F(Toolchain, TheThreadsLibraryReportsOverflowsInAnyThread) {
  Build("a.c", R"(
    #include <pthread.h>
    #include <threads.h>
    #include <unspool/crash.h>
    static int Dive(void* depth) { return Dive(&depth) + 1; }
    int main(int count, char** arguments) {
      const unspool_crash_options options = {sizeof options, UNSPOOL_CRASH_JSON | UNSPOOL_CRASH_NO_HELPER};
      unspool_crash_install(&options);
      thrd_t thread;
      if (count > 1) thrd_create(&thread, Dive, NULL);
      else pthread_create(&thread, NULL, (void* (*)(void*))Dive, NULL);
      thrd_join(thread, NULL);
    })",
        "lib=" + AbsolutePath("cli/tree/lib") +
            " include=" + AbsolutePath("include") + R"(
    build() { gcc -w -I$include a.c $lib/libunspool.so.0 -Wl,-rpath,$lib "$@"; }
    build -o without
    build $lib/libunspool_threads.so.0 -o program)");
  EXPECT_EQ(RunUnder({}, {folder_ + "/without"}).errors, "");
  for (const auto& command : {std::vector{program_}, {program_, "C11"}}) {
    const Outcome outcome = RunUnder({}, command);
    EXPECT_EQ(outcome.status, -SIGSEGV);
    EXPECT_EQ(ReportsIn(outcome.errors).at(0)["/crash/cause"],
              "stack_overflow");
  }
}

}  // namespace
}  // namespace unspool::test
