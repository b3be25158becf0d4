// What earlier releases wrote must open whole.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "absl/strings/str_replace.h"
#include "profile/format/files.h"
#include "tests/support/command.h"

namespace unspool::test {
namespace {

std::string Stored(const std::string& name) {
  return "tests/stored/format1/" + name;
}

std::string OutputOf(const std::vector<std::string>& arguments) {
  const Outcome outcome = RunUnspool(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.errors;
  return outcome.output;
}

std::string Converted(const std::string& path, const std::string& extension) {
  std::string converted = MakeFolder() + "/a" + extension;
  OutputOf({"report", path, "-o", converted});
  return converted;
}

// The stored profile, and the same as this release writes it.
std::vector<std::string> OldAndNew(const std::string& name) {
  return {Stored(name), Converted(Stored(name), ".pb.gz")};
}

constexpr char kFunctions[] =
    "  self   total  function\n"
    " 57.1%  100.0%  Count\n"
    " 42.9%   42.9%  Add\n"
    "  0.0%   71.4%  __libc_start_call_main\n"
    "  0.0%   71.4%  __libc_start_main\n"
    "  0.0%   71.4%  _start\n"
    "  0.0%   71.4%  main\n"
    "  0.0%   28.6%  Work\n"
    "  0.0%   28.6%  clone3\n"
    "  0.0%   28.6%  start_thread\n";

TEST(Format1, PprofOfTimeHasItsFunctionsLinesAndInstructions) {
  const std::string heading =
      "/tmp/demo/shop: 14.0 ms of cpu time in 7 samples\n\n";
  for (const std::string& path : OldAndNew("cpu.pb.gz")) {
    EXPECT_EQ(OutputOf({"report", path}), heading + kFunctions);
    EXPECT_EQ(OutputOf({"report", "--hot", path}),
              heading +
                  " share     sum  instruction\n"
                  " 42.9%   42.9%  0x557407caa1dc  add rdx, rax\n"
                  "                in Add at /tmp/demo/shop.c:8\n"
                  "                inlined into Count at /tmp/demo/shop.c:11\n"
                  " 42.9%   85.7%  0x557407caa1ea  cmp rdi, rax\n"
                  "                in Count at /tmp/demo/shop.c:11\n");
    EXPECT_EQ(ReadFile(Converted(path, ".folded")),
              ReadFile(Stored("cpu.folded")));
  }
}

TEST(Format1, PprofOfTimeHasItsThreadsAndMappings) {
  for (const std::string& path : OldAndNew("cpu.pb.gz")) {
    const auto read = profile::Parse(ReadFile(path));
    ASSERT_TRUE(read.ok()) << read.status();
    EXPECT_EQ(read->period, 2004008);
    EXPECT_EQ(read->start_ns, 1798284306479113438);
    ASSERT_EQ(read->samples.size(), 4);
    EXPECT_EQ(read->samples[0].count, 2);
    EXPECT_EQ(read->samples[0].weight, 4008016);
    EXPECT_EQ(read->threads[read->samples[0].thread].id, 11029);
    EXPECT_EQ(read->threads[read->samples[0].thread].name, "worker");
    ASSERT_EQ(read->mappings.size(), 2);
    const profile::Mapping& libc = read->mappings[1];
    EXPECT_EQ(libc.path, "/lib/x86_64-linux-gnu/libc.so.6");
    EXPECT_EQ(libc.build_id, "93ac61ec5a8eb1396f9fbd350e3169a558528a40");
    EXPECT_EQ(libc.start, 0x7fcfe9cf2000);
    EXPECT_EQ(libc.end, 0x7fcfe9e48000);
    EXPECT_EQ(libc.file_offset, 0x26000);
  }
}

TEST(Format1, PprofOfPageFaultsHasItsEventAndDataAddresses) {
  for (const std::string& path : OldAndNew("page-faults.pb.gz")) {
    EXPECT_EQ(OutputOf({"report", "--hot", path}),
              "/tmp/demo/shop: 21195 page-faults in 3 samples\n\n"
              " share     sum  instruction\n"
              " 99.9%   99.9%  0x564fd0467255  mov byte ptr [rdx], 0x1\n"
              "                in Touch at /tmp/demo/shop.c:17\n"
              "                touches 0x5009f000 to 0x51183000, such as "
              "0x51183000 (79.5%) 0x5009f000 (20.5%)\n");
    EXPECT_EQ(ReadFile(Converted(path, ".folded")),
              "_start 3\n"
              "_start;__libc_start_main;__libc_start_call_main;main;Touch "
              "21192\n");
  }
}

TEST(Format1, FoldedHasItsFunctions) {
  for (const std::string& path : OldAndNew("cpu.folded"))
    EXPECT_EQ(OutputOf({"report", path}),
              std::string("7 samples\n\n") + kFunctions);
}

TEST(Format1, TextReportGainsNamesAndLosesNothing) {
  EXPECT_EQ(
      OutputOf({"symbolize", "-d", Stored(""), Stored("crash.txt")}),
      absl::StrReplaceAll(
          ReadFile(Stored("crash.txt")),
          {{"?? [shop+0x126b]",
            "Store at /tmp/demo/shop.c:20:87 [inlined]\n"
            "  #0  0x000055a7f409526b Pay at /tmp/demo/shop.c:22:50 "
            "[shop+0x126b]"},
           {"?? [shop+0x1323]", "main at /tmp/demo/shop.c:47:5 [shop+0x1323]"},
           {"?? [shop+0x10e0]", "_start [shop+0x10e0]"},
           {"?? [shop+0x11c5]",
            "Wait at /tmp/demo/shop.c:32:3 [shop+0x11c5]"}}));
}

TEST(Format1, JsonReportGainsNamesAndLosesNothing) {
  EXPECT_EQ(OutputOf({"symbolize", "-d", Stored(""), Stored("crash.json")}),
            absl::StrReplaceAll(
                ReadFile(Stored("crash.json")),
                {{R"("0x126b","symbols":[)",
                  R"("0x126b","symbols":[{"function":"Store",)"
                  R"("file":"/tmp/demo/shop.c","line":20,"column":87},)"
                  R"({"function":"Pay",)"
                  R"("file":"/tmp/demo/shop.c","line":22,"column":50})"},
                 {R"("0x1323","symbols":[)",
                  R"("0x1323","symbols":[{"function":"main",)"
                  R"("file":"/tmp/demo/shop.c","line":47,"column":5})"},
                 {R"("0x10e0","symbols":[)",
                  R"("0x10e0","symbols":[{"function":"_start"})"},
                 {R"("0x11c5","symbols":[)",
                  R"("0x11c5","symbols":[{"function":"Wait",)"
                  R"("file":"/tmp/demo/shop.c","line":32,"column":3})"}}));
}

}  // namespace
}  // namespace unspool::test
