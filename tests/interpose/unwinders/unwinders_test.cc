// The libraries that stand in for libunwind and for _Unwind_Backtrace. The
// originals are the oracles.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "tests/support/command.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

std::string LibraryPath(const std::string& name) {
  return AbsolutePath("cli/tree/lib") + "/libunspool_" + name + ".so.0";
}

class StandIn : public testing::Test {
 protected:
  void Compile(const std::string& name) {
    Shell(".", "g++ -O1 -c tests/interpose/unwinders/" + name + ".cc -o " +
                   folder_ + "/client.o");
  }

  std::string Link(const std::string& libraries) {
    return Shell(folder_, "g++ -pthread client.o -o client " + libraries +
                              " -Wl,-rpath," + AbsolutePath("cli/tree/lib"));
  }

  // Also checks that the loader binds `symbol` to `library`.
  std::string RunPreloaded(const std::string& library,
                           const std::string& symbol,
                           const std::string& command,
                           const std::string& also = "") {
    std::string output =
        Shell(folder_,
              "rm -f bindings.*; LD_DEBUG=bindings LD_DEBUG_OUTPUT=bindings "
              "LD_PRELOAD=" +
                  LibraryPath(library) + ":" + also + " " + command);
    EXPECT_THAT(Shell(folder_, "grep -h \"" + symbol + "'\" bindings.*"),
                ContainsRegex("to [^ ]*libunspool_" + library));
    return output;
  }

  const std::string folder_ = AbsolutePath(MakeFolder());
};

TEST_F(StandIn, ForLibunwindSaysWhatLibunwindSays) {
  Compile("libunwind_client");
  Link("-lunwind");
  const std::string truth = Shell(folder_, "./client");
  ASSERT_THAT(truth, AllOf(ContainsRegex("SeedRbx[^\n]* seeded"),
                           HasSubstr("signal 1"), HasSubstr("caught")));
  // Here libunwind also serves the throw, through the functions that we
  // replace.
  EXPECT_EQ(RunPreloaded("libunwind", "_ULx86_64_step", "./client"), truth);
  Link(LibraryPath("libunwind"));
  EXPECT_EQ(Shell(folder_, "./client"), truth);
  EXPECT_EQ(RunCommand({folder_ + "/client", "refusals"}).status, 0);
}

TEST_F(StandIn, ForUnwindBacktraceSaysWhatLibgccSays) {
  Compile("backtrace_client");
  Link("");
  const std::string truth = Shell(folder_, "./client");
  ASSERT_THAT(truth,
              AllOf(HasSubstr("seeded"), HasSubstr("interrupted 1"),
                    HasSubstr("cleaned up"), HasSubstr("caught"),
                    HasSubstr("thrown through"), HasSubstr("cancelled")));
  EXPECT_EQ(RunPreloaded("unwind_backtrace", "_Unwind_Backtrace", "./client"),
            truth);
  Link(LibraryPath("unwind_backtrace"));
  EXPECT_EQ(Shell(folder_, "./client"), truth);
}

// Two plugins take turns at one address, so libunwind must not cache rules.
TEST_F(StandIn, ForLibunwindLeavesItsAddressSpaceWorking) {
  WriteFile(folder_ + "/plugin.c",
            "void Run(void (*call)(char*)) { char room[SIZE]; call(room); }");
  WriteFile(folder_ + "/host.cc", R"(
    #define UNW_LOCAL_ONLY
    #include <dlfcn.h>
    #include <libunwind.h>
    #include <initializer_list>
    void Throw(char*) { throw 1; }
    int main() {
      unw_proc_info_t info;
      if (unw_get_proc_info_by_ip(unw_local_addr_space, (unw_word_t)Throw, &info, 0)) return 1;
      unw_set_caching_policy(unw_local_addr_space, UNW_CACHE_NONE);
      for (const char* name : {"./256.so", "./1024.so"}) {
        void* plugin = dlopen(name, RTLD_NOW);
        try { ((void (*)(void (*)(char*)))dlsym(plugin, "Run"))(Throw); } catch (int) {}
        dlclose(plugin);
      }
    })");
  Shell(folder_,
        "for size in 256 1024; do gcc -O1 -shared -DSIZE=$size plugin.c -o "
        "$size.so; done\n"
        "g++ host.cc -o host -lunwind; ./host");
  RunPreloaded("libunwind", "_ULx86_64_set_caching_policy", "./host");
}

// The first plugin loads it behind libgcc, where no definition is next.
TEST_F(StandIn, ForUnwindBacktraceLetsAPluginThrowHoweverItWasLoaded) {
  WriteFile(folder_ + "/host.c", R"(
    #include <dlfcn.h>
    int main(void) {
      if (!dlopen("./first.so", RTLD_NOW)) return 1;
      return ((int (*)(void))dlsym(dlopen("./second.so", RTLD_NOW), "Run"))();
    })");
  WriteFile(
      folder_ + "/second.cc",
      R"(extern "C" int Run() { try { throw 0; } catch (int zero) { return zero; } })");
  const std::string link = " -shared -fPIC -Wl,--no-as-needed ";
  const std::string library = LibraryPath("unwind_backtrace") + " -Wl,-rpath," +
                              AbsolutePath("cli/tree/lib");
  Shell(folder_, "gcc host.c -o host; gcc" + link + library +
                     " -o middle.so; gcc" + link +
                     "-lgcc_s ./middle.so -o first.so; g++ second.cc" + link +
                     library + " -o second.so");
  EXPECT_EQ(RunCommand({"env", "-C", folder_, "./host"}).status, 0);
}

class HeapProfile : public StandIn {
 protected:
  // The stacks in sqlite3's heap profile, with each address as its place in a
  // page, which does not depend on where things are loaded.
  std::string StacksOfSqlite(const std::string& variables) {
    return Shell(folder_, "rm -f *.heap; " + variables + kQuery + R"(
      grep -ho '@ 0x.*' *.heap | sed -E 's/0x[0-9a-f]*([0-9a-f]{3})\b/\1/g' | sort)");
  }

  void ExpectSameStacks(const std::string& library, const std::string& symbol,
                        const std::string& allocator,
                        const std::string& variables) {
    const std::string truth =
        StacksOfSqlite(variables + " LD_PRELOAD=" + allocator);
    ASSERT_GT(std::ranges::count(truth, '\n'), 100);
    EXPECT_EQ(StacksOfSqlite(variables + " LD_PRELOAD=" + LibraryPath(library) +
                             ":" + allocator),
              truth);
    RunPreloaded(library, symbol, variables + kQuery, allocator);
  }

  static constexpr char kQuery[] =
      " sqlite3 :memory: 'create table t(a); insert into t values (1), (2); "
      "select sum(a) from t' >/dev/null 2>&1";
};

TEST_F(HeapProfile, OfTcmallocHasTheSameStacks) {
  ExpectSameStacks("libunwind", "_ULx86_64_step", "libtcmalloc.so.4",
                   "HEAPPROFILE=tc");
}

TEST_F(HeapProfile, OfJemallocHasTheSameStacks) {
  ExpectSameStacks(
      "unwind_backtrace", "_Unwind_Backtrace", "libjemalloc.so.2",
      "MALLOC_CONF=prof:true,lg_prof_sample:0,prof_accum:true,prof_final:true");
}

}  // namespace
}  // namespace unspool::test
