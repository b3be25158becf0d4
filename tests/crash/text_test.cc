// What text for people leaves out, shows, and has in common between builds.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/crash/report.h"

namespace unspool::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr char kProgram[] = R"(#include <pthread.h>
#include <unistd.h>
#include <algorithm>
#include <string>
template <typename T>
[[gnu::noipa]] int Read(const T&, volatile int* at) {
	return *at;  // The very line.
}
[[gnu::noipa]] int Odd(int n);
[[gnu::noipa]] int Even(int n) { return Odd(n + 1) + 1; }
[[gnu::noipa]] int Odd(int n) { volatile char room[40] = {}; return Even(n + 1) + room[0]; }
int main(int, char** arguments) {
  const std::string way = arguments[1];
  for (int i = 0; i < 20 && way == "threads"; ++i) {
    pthread_t thread;
    pthread_create(&thread, nullptr, [](void*) -> void* { for (;;) pause(); }, nullptr);
  }
  if (way == "threads") usleep(200000);
  if (way == "overflow") return Even(0);
  if (way == "elsewhere") return Read(way, nullptr);
  int numbers[] = {2, 1};
  std::sort(numbers, numbers + 2, [&](int, int) { return Read(way, nullptr); });
}
)";

std::string Built(const std::string& source) {
  std::string folder = MakeFolder();
  WriteFile(folder + "/shop.cc", source);
  Shell(folder, "g++ -g -O1 -pthread shop.cc -o shop -Wl,--no-as-needed -lz");
  return folder;
}

const std::string& Folder() {
  static const std::string folder = Built(kProgram);
  return folder;
}

std::string TextOf(const std::string& way,
                   const std::string& flag = "--lines-timeout=60",
                   const std::string& folder = Folder()) {
  return RunUnspool({"run", flag, "--", folder + "/shop", way}).errors;
}

TEST(Text, IsShortUnlessAskedToBeFull) {
  EXPECT_THAT(
      TextOf("sort"),
      AllOf(HasSubstr(
                "int Read<std::string>(std::string const&, int volatile*) at "),
            HasSubstr("      >    7 |     return *at;  // The very line.\n"),
            ContainsRegex("library calls ...\n[^\n]* [a-z: ]*sort<"),
            HasSubstr("start-up calls"), Not(HasSubstr("_start ")),
            Not(HasSubstr("libz.so")), Not(HasSubstr("/../"))));
  EXPECT_THAT(
      TextOf("sort", "--full"),
      AllOf(
          HasSubstr("std::__cxx11::basic_string<char, std::char_traits<char>"),
          HasSubstr("__insertion_sort"), HasSubstr(" _start "),
          HasSubstr("libz.so"), Not(HasSubstr("calls ...")),
          Not(HasSubstr("very line"))));
  EXPECT_THAT(TextOf("sort", "--json"),
              AllOf(HasSubstr("basic_string<char, std::char_traits<char>"),
                    HasSubstr("libz.so")));
}

TEST(Text, ShowsEqualThreadsOnce) {
  EXPECT_THAT(TextOf("threads"), HasSubstr("The same in 19 more"));
  EXPECT_THAT(TextOf("threads", "--full"), Not(HasSubstr("The same")));
  EXPECT_EQ(ReportsIn(TextOf("threads", "--json")).at(0).Count("/threads"), 21);
}

TEST(Text, QuotesOnlyTheSourceThatWasBuilt) {
  std::string saved_on_windows = "\xef\xbb\xbf";
  for (const char next : std::string(kProgram))
    saved_on_windows += next == '\n' ? "\r\n" : std::string(1, next);
  const std::string folder = Built(saved_on_windows);
  const auto text = [&] {
    return TextOf("sort", "--lines-timeout=60", folder);
  };
  EXPECT_THAT(text(),
              HasSubstr("      >    7 |     return *at;  // The very line.\n"));
  for (const char* change :
       {"touch -d tomorrow shop.cc", "rm shop.cc", "mkfifo shop.cc"}) {
    Shell(folder, change);
    EXPECT_THAT(text(), AllOf(HasSubstr("shop.cc:7"), Not(HasSubstr(" | "))))
        << change;
  }
}

TEST(Text, ThatLacksLinesGetsThemLater) {
  for (const char* flag : {"--lines-timeout=60", "--full"}) {
    const std::string bare = RunUnspool({"run", "--no-lines", flag, "--",
                                         Folder() + "/shop", "threads"})
                                 .errors;
    const Outcome completed = RunUnspool({"symbolize", "-"}, {.input = bare});
    EXPECT_THAT(completed.output,
                AllOf(HasSubstr("shop.cc:7"), HasSubstr("shop.cc:22"),
                      HasSubstr("shop.cc:16")));
    EXPECT_EQ(
        RunUnspool({"symbolize", "-"}, {.input = completed.output}).output,
        completed.output);
  }
}

TEST(Fingerprint, IsEqualJustForEqualCrashes) {
  const auto fingerprint = [](const std::string& way,
                              const std::string& folder) {
    return ReportsIn(TextOf(way, "--json", folder)).at(0)["/crash/fingerprint"];
  };
  const std::string moved =
      Built(std::string("\n\nint Added(int n) { return n * n; }\n") + kProgram);
  std::vector<std::string> all;
  for (const char* way : {"sort", "elsewhere", "overflow"}) {
    all.push_back(fingerprint(way, Folder()));
    EXPECT_THAT(TextOf(way), HasSubstr("Fingerprint: " + all.back() + "\n"));
    for (int run = 0; run < 3; ++run)
      EXPECT_EQ(fingerprint(way, moved), all.back()) << way;
    EXPECT_EQ(std::ranges::count(all, all.back()), 1) << way;
  }
}

}  // namespace
}  // namespace unspool::test
