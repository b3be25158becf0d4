// Every instruction and every symbol of programs from several compilers,
// against LLVM 19's tools.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <regex>
#include <sstream>

#include "symbolize/names/demangler.h"
#include "symbolize/symbolizer.h"
#include "tests/support/command.h"
#include "tests/symbolize/oracle.h"

namespace unspool::test {
namespace {

using symbolize::Demangled;

// LLVM leaves the escapes in Rust's old names, so binutils judges these.
void ExpectSameNames(const std::string& folder, const std::string& files) {
  std::istringstream rows(Shell(folder, "nm --format=just-symbols " + files +
                                            R"( | grep '^_[ZR]' | sort -u >names
    paste names <(llvm-cxxfilt-19 <names) <(c++filt --format=rust --no-verbose <names))"));
  const std::regex legacy_rust(".*17h[0-9a-f]{16}E([.].*)?");
  int count = 0;
  int unread = 0;
  for (std::string name, by_llvm, as_rust;
       std::getline(rows, name, '\t') && std::getline(rows, by_llvm, '\t') &&
       std::getline(rows, as_rust);
       ++count) {
    if (std::smatch match;
        name.size() < 1000 && std::regex_match(name, match, legacy_rust)) {
      // Binutils leaves the escapes of what is not ASCII.
      if (as_rust.find("$u") != std::string::npos) continue;
      EXPECT_EQ(Demangled(name),
                as_rust + (match[1].matched ? " (" + match.str(1) + ")" : ""));
    } else if (by_llvm == name) {
      ++unread;
    } else {
      EXPECT_EQ(Demangled(name), by_llvm) << name;
    }
  }
  std::cout << count << " names, of which LLVM cannot read " << unread << '\n';
  EXPECT_GT(count, 2 * unread);
}

void ExpectSameLines(const std::string& path) {
  const std::vector<uint64_t> addresses = Instructions(path);
  const symbolize::Answer answer =
      symbolize::Symbolizer({}).Find({path}, addresses);
  EXPECT_EQ(answer.problem.message(), "");
  const Agreement agreement = CompareWithLlvm(path, addresses, answer.places);
  std::cout << path.substr(path.rfind('/') + 1) << ": " << agreement.agreed
            << " of " << agreement.total << " agree\n";
  EXPECT_GE(agreement.share(), 0.999) << agreement.first_differences;
  EXPECT_EQ(agreement.with_wrong_line, 0) << agreement.first_differences;
  EXPECT_GT(agreement.with_line, agreement.total / 2);
}

class Compilers : public testing::TestWithParam<const char*> {};

TEST_P(Compilers, GiveTheNamesAndLinesThatLlvmReads) {
  std::string compiler = GetParam();
  if (compiler == "gcc-15" &&
      (compiler = ToolPath("gcc-15/bin/x86_64-conda-linux-gnu-g++")).empty())
    GTEST_SKIP() << "with micromamba, ./dev test fetches GCC 15";
  const std::string folder = MakeFolder();
  Shell(folder, "cc=" + compiler + " source=" +
                    AbsolutePath("tests/symbolize/programs/shop.cc") + R"(
    for level in 0 2; do
      $cc -std=c++2b -g -O$level -fPIE -ffunction-sections -c $source
      $cc -pie shop.o -o O$level
      $cc -pie shop.o -Wl,--gc-sections -o O$level-gc
    done)");
  for (const char* program : {"/O0", "/O0-gc", "/O2", "/O2-gc"})
    ExpectSameLines(folder + program);
  ExpectSameNames(folder, "O0 O2");
}

INSTANTIATE_TEST_SUITE_P(, Compilers,
                         testing::Values("g++", "gcc-15", "clang++-14",
                                         "clang++-19"));

TEST(Rustc, GivesTheNamesAndLinesThatLlvmReads) {
  const std::string folder = MakeFolder();
  Shell(folder,
        "source=" + AbsolutePath("tests/symbolize/programs/shop.rs") + R"(
    for level in 0 2; do
      /usr/bin/rustc -D warnings -g -C opt-level=$level -C prefer-dynamic -C link-arg=-Wl,--no-gc-sections $source -o O$level
      /usr/bin/rustc -g -C opt-level=$level -C symbol-mangling-version=v0 $source -o O$level-gc
    done)");
  for (const char* program : {"/O0", "/O0-gc", "/O2", "/O2-gc"})
    ExpectSameLines(folder + program);
  ExpectSameNames(folder, "O0 O0-gc O2 O2-gc");
}

TEST(Names, OfAModuleAreRead) {
  const std::string folder = MakeFolder();
  WriteFile(folder + "/shop.cppm",
            "export module shop; namespace shop { export int Total(int* p) { "
            "return *p; } }");
  EXPECT_THAT(Demangled(Shell(folder,
                              "clang++-19 -std=c++20 -c shop.cppm; nm -j "
                              "shop.o | grep Total | tr -d '\\n'")),
              "shop::Total@shop(int*)");
  ExpectSameNames(folder, "shop.o");
}

TEST(Names, OfRustLoseTheirEscapesAndHash) {
  EXPECT_EQ(
      Demangled("_ZN4shop13Cart$LT$T$GT$13gr$uf6$$udf$e17h67baac1926bdce5aE"),
      "shop::Cart<T>::größe");
  // Such a name of C++ has parameters.
  EXPECT_EQ(Demangled("_ZN4shop17h67baac1926bdce5aEv"),
            "shop::h67baac1926bdce5a()");
}

TEST(Names, ThatGrowWithoutEndOrNestTooDeepStayAsTheyAre) {
  // Each type is a pair of the one before.
  std::string doubling = "_Z1f1pIiiE";
  for (const char index :
       std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
    doubling += std::string("S_IS") + index + "_S" + index + "_E";
  // The same, in expansions of an empty pack, which print nothing.
  std::string vanishing = "_Z1fIJEEvDp1AIT_E";
  for (int index = 3; index < 80; index += 2) {
    constexpr std::string_view kDigits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const std::string last = (index < 36   ? "S"
                              : index < 72 ? "S1"
                                           : "S2") +
                             (kDigits[index % 36] + std::string("_"));
    vanishing.append("DpS0_I").append(last).append(last).append("S1_E");
  }
  for (const std::string& name :
       {doubling, "_Z1f" + std::string(100'000, 'P') + "i",
        std::string("_Rb_tree"), std::string("_Z")})
    EXPECT_EQ(Demangled(name), name);
  // LLVM's demangler runs out of time, and GCC's has the answer.
  EXPECT_EQ(Demangled(vanishing), "void f<>()");
  const size_t depth = symbolize::kMaxMangledNameSize - 5;
  EXPECT_EQ(Demangled("_Z1f" + std::string(depth, 'P') + "i"),
            "f(int" + std::string(depth, '*') + ")");
}

struct Linker {
  const char* command;
  const char* objdump = "objdump";
};

void PrintTo(const Linker& linker, std::ostream* out) {
  *out << linker.command;
}

class Linkers : public testing::TestWithParam<Linker> {};

TEST_P(Linkers, MakeStubsThatAreNamedForTheirTargets) {
  const std::string folder = MakeFolder();
  // The address of Taken puts its stub in .plt.got.
  WriteFile(folder + "/a.cc", R"(
    extern "C" long labs(long); int Called(int); int Taken();
    static int Chosen() { return 1; }
    extern "C" auto Choose() { return Chosen; }
    [[gnu::visibility("hidden"), gnu::ifunc("Choose")]] int Indirect();
    void* Use(long n) { Called(labs(n)); Taken(); Indirect(); return (void*)Taken; })");
  std::istringstream targets(Shell(
      folder,
      std::string(GetParam().command) +
          " -shared -nostdlib -fPIC -fno-builtin a.cc -o a.so; " +
          GetParam().objdump +
          R"( -d --no-show-raw-insn a.so | awk '/<_Z3Usel>:/, /\tret/ { if ($2 ~ /^(call|bl)$/) print $3 }')"));
  std::vector<std::string> names;
  for (std::string target; targets >> target;) {
    const uint64_t start = std::stoull(target, nullptr, 16);
    const std::vector<uint64_t> addresses = {start, start + 5};
    const auto found =
        symbolize::Symbolizer({}).Find({folder + "/a.so"}, addresses).places;
    EXPECT_EQ(found[0], found[1]);
    names.push_back(found[0].empty() ? "" : Demangled(found[0][0].function));
  }
  EXPECT_THAT(names, testing::ElementsAre("labs@plt", "Called(int)@plt",
                                          "Taken()@plt", "Indirect()@plt"));
}

INSTANTIATE_TEST_SUITE_P(
    , Linkers,
    testing::Values(Linker{"g++ -fuse-ld=bfd"},
                    Linker{"g++ -fuse-ld=bfd -fcf-protection -Wl,-z,ibtplt"},
                    Linker{"g++ -fuse-ld=gold"}, Linker{"g++ -fuse-ld=lld"},
                    Linker{"g++ -fuse-ld=lld -fcf-protection"},
                    Linker{"g++ -fuse-ld=mold"},
                    Linker{"clang++-19 --target=aarch64-linux-gnu -fuse-ld=lld",
                           "llvm-objdump-19"},
                    Linker{"clang++-19 --target=aarch64-linux-gnu -fuse-ld=lld "
                           "-mbranch-protection=standard -Wl,-z,pac-plt",
                           "llvm-objdump-19"}));

}  // namespace
}  // namespace unspool::test
