// Imports made-up perf maps and jitdump files.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "base/memory/checked_memory.h"
#include "jitreg/code_check.h"
#include "jitreg/perf/map_scan.h"
#include "jitreg/registry/registry.h"
#include "tests/jitreg/perf/jitdump_bytes.h"
#include "tests/support/isolation.h"
#include "tests/support/trace.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;

// Imports a new file with these contents.
std::string ImportBytes(uint32_t flags, const std::string& bytes) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  const std::string path = directory / "file";
  WriteFile(path, bytes);
  return ImportSummary(flags, path);
}

std::string ScanFor(const char* path, uintptr_t address) {
  jitreg::PerfFile map;
  if (path != nullptr ? !map.Open(path).ok() : !jitreg::OpenOwnPerfMap(map))
    return "";
  jitreg::PerfMapScan scan(map.file(), map.size());
  jitreg::PerfMapScan::Match match = {address};
  scan.Find({&match, 1});
  char name[15];
  return std::string(scan.NameOf(match, name));
}

TEST_ISOLATED(PerfMap, AcceptsWhatRuntimesWrite) {
  const std::string long_name(100'000, 'n');
  EXPECT_EQ(ImportBytes(kMap,
                        "\xef\xbb\xbf"
                        "1000 10 JS:*f a b.js:1:2\n"
                        "0x0000000000002000 0x0000000000000010 void A.b()\r\n"
                        "\n \t\r\n"
                        "  0X3A00\t1F\t padded \r"
                        "4000 10 " +
                            long_name + "\n5000 10 last\n"),
            "ok: 5 read");
  EXPECT_EQ(NameAt(0x100f), "JS:*f a b.js:1:2");
  EXPECT_EQ(NameAt(0x1010), "");
  EXPECT_EQ(NameAt(0x2000), "void A.b()");
  EXPECT_EQ(NameAt(0x3a1e), "padded");
  EXPECT_TRUE(NameAt(0x4000) == long_name);
  EXPECT_EQ(NameAt(0x5000), "last");
}

TEST_ISOLATED(PerfMap, SkipsAndCountsBadLines) {
  for (const std::string& bad : std::vector<std::string>{
           "words only", "1000", "1000 10", "1000 10 ", "1000 0 empty",
           "1000 1g name", "0x 10 name", "-1000 10 name", "1000,10,name",
           "10000000000001000 10 overflows", "ffffffffffffffff 2 wraps",
           "1000 80000000 huge", std::string("1000 10 a\0b", 11),
           std::string(10'000, 'z')}) {
    EXPECT_EQ(ImportBytes(kMap, bad + "\n2000 10 good\n"),
              "ok: 1 read, 1 skipped")
        << bad;
    EXPECT_EQ(NameAt(0x1000), "") << bad;
  }
}

TEST_ISOLATED(PerfMap, LaterEntriesWinInAnImportAndInAScan) {
  const ScopedPath map = ScopedPath::MapOf(getpid());
  EXPECT_EQ(ScanFor(nullptr, 0x1000), "");
  std::mt19937 random(1);
  std::vector<std::string> model(0x400);
  std::ostringstream text;
  for (int i = 0; i < 3000; ++i) {
    const size_t start = random() % 0x3e0;
    const size_t size = 1 + random() % 0x20;
    const std::string name = "f" + std::to_string(i);
    text << std::hex << 0x1000 + start << ' ' << size << ' ' << name << '\n';
    for (size_t at = start; at < start + size; ++at) {
      const std::string old = model[at];
      if (!old.empty()) std::ranges::replace(model, old, "");
      model[at] = name;
    }
  }
  WriteFile(map.path(), text.str() + "1000 400 cut of");
  EXPECT_EQ(ImportSummary(kMap), "ok: 3000 read, 15 pending");
  for (size_t at = 0; at < model.size(); at += 7) {
    ASSERT_EQ(NameAt(0x1000 + at), model[at]);
    ASSERT_EQ(ScanFor(nullptr, 0x1000 + at), model[at]);
  }
  WriteFile(map.path(), "1000 10 longer than the buffer\n");
  EXPECT_EQ(ScanFor(nullptr, 0x1000), "longer than the");
}

TEST_ISOLATED(PerfMap, FollowsAFileThatGrowsOrIsRewritten) {
  const ScopedPath map = ScopedPath::MapOf(getpid());
  fs::remove(map.path());
  EXPECT_EQ(Import(kMap).status, UNSPOOL_PERF_NO_FILE);
  WriteFile(map.path(), "1000 10 one\n2000 10 tw");
  EXPECT_EQ(ImportSummary(kMap), "ok: 1 read, 10 pending");
  EXPECT_EQ(NameAt(0x2000), "");
  AppendFile(map.path(), "o\n3000 10 three");
  EXPECT_EQ(ImportSummary(kMap), "ok: 1 read, 13 pending");
  EXPECT_EQ(ImportSummary(kMap | UNSPOOL_PERF_FINISHED), "ok: 1 read");
  EXPECT_EQ(ImportSummary(kMap), "ok");
  EXPECT_EQ(NameAt(0x2000) + NameAt(0x3000), "twothree");

  WriteFile(map.path(), "1000 10 short\n");
  EXPECT_EQ(ImportSummary(kMap), "ok: 1 read");
  WriteFile(map.path(), "1000 10 truncated, and longer again\n");
  EXPECT_EQ(ImportSummary(kMap), "ok: 1 read");
  WriteFile(map.path() + ".new", "1000 10 renamed\n");
  fs::rename(map.path() + ".new", map.path());
  EXPECT_EQ(ImportSummary(kMap), "ok: 1 read");
  EXPECT_EQ(NameAt(0x1000), "renamed");
}

TEST_ISOLATED(PerfMap, PassesOverWhatAnEarlierProcessLeft) {
  const ScopedPath map = ScopedPath::MapOf(getpid());
  WriteFile(map.path(), "1000 10 old\n");
  fs::last_write_time(map.path(),
                      fs::last_write_time(map.path()) - std::chrono::hours(1));
  EXPECT_EQ(ScanFor(nullptr, 0x1000), "");
  EXPECT_EQ(Import(kMap).status, UNSPOOL_PERF_STALE_FILE);
  EXPECT_EQ(Import(kMap).status, UNSPOOL_PERF_STALE_FILE);
  AppendFile(map.path(), "2000 10 new\n");
  EXPECT_EQ(ImportSummary(kMap), "ok: 1 read");
  EXPECT_EQ(NameAt(0x1000) + NameAt(0x2000), "new");
}

TEST_ISOLATED(PerfMap, AStaleFileIsReadWholeWhenAskedForByName) {
  const ScopedPath map = ScopedPath::MapOf(getpid());
  WriteFile(map.path(), "1000 10 old\n");
  fs::last_write_time(map.path(),
                      fs::last_write_time(map.path()) - std::chrono::hours(1));
  EXPECT_EQ(Import(kMap).status, UNSPOOL_PERF_STALE_FILE);
  EXPECT_EQ(ImportSummary(kMap, map.path()), "ok: 1 read");
}

TEST_ISOLATED(PerfMap, AForkedChildKeepsTheNamesAndReadsItsOwnFile) {
  const ScopedPath map = ScopedPath::MapOf(getpid());
  WriteFile(map.path(), "1000 10 inherited\n");
  EXPECT_EQ(ImportSummary(kMap), "ok: 1 read");
  AppendFile(map.path(), "2000 10 parent\n");
  const auto child = [] {
    const ScopedPath own = ScopedPath::MapOf(getpid());
    WriteFile(own.path(), "3000 10 child\n");
    EXPECT_EQ(ImportSummary(kMap), "ok: 1 read");
    EXPECT_EQ(NameAt(0x1000) + NameAt(0x2000) + NameAt(0x3000),
              "inheritedchild");
  };
  RunIsolated(child, false);
}

TEST_ISOLATED(Import, RefusesWhatOthersCouldPlant) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  WriteFile(directory / "open", "1000 10 planted\n");
  ASSERT_EQ(chmod((directory / "open").c_str(), 0666), 0);
  WriteFile(directory / "target", "1000 10 planted\n");
  fs::create_symlink("target", directory / "link");
  ASSERT_EQ(mkfifo((directory / "fifo").c_str(), 0600), 0);
  for (const uint32_t format : {kMap, kDump}) {
    const auto status = [&](const char* name) {
      EXPECT_EQ(ScanFor((directory / name).c_str(), 0x1000), "");
      return Import(format, directory / name).status;
    };
    EXPECT_EQ(status("open"), UNSPOOL_PERF_WORLD_WRITABLE);
    EXPECT_EQ(status("link"), UNSPOOL_PERF_IS_LINK);
    EXPECT_EQ(status("fifo"), UNSPOOL_PERF_NOT_REGULAR_FILE);
    EXPECT_EQ(status("."), UNSPOOL_PERF_NOT_REGULAR_FILE);
    EXPECT_EQ(status("absent"), UNSPOOL_PERF_NO_FILE);
    EXPECT_EQ(status("target/below"), UNSPOOL_PERF_SYSTEM_ERROR);
    EXPECT_EQ(errno, ENOTDIR);
  }
  EXPECT_EQ(NameAt(0x1000), "");
}

TEST_ISOLATED(Import, RefusesAnotherUsersFile) {
  const ScopedPath map = ScopedPath::MapOf(getpid());
  WriteFile(map.path(), "1000 10 planted\n");
  if (chown(map.path().c_str(), geteuid() + 1, -1) != 0) {
    GTEST_SKIP() << "only root can give a file away";
  }
  EXPECT_EQ(unspool_perf_import(nullptr, nullptr, nullptr),
            UNSPOOL_PERF_WRONG_OWNER);
  EXPECT_EQ(NameAt(0x1000) + ScanFor(nullptr, 0x1000), "");
  EXPECT_EQ(unspool_perf_export_start(kMap, nullptr), UNSPOOL_PERF_WRONG_OWNER);
}

TEST_ISOLATED(Import, ChecksItsArguments) {
  constexpr size_t kSize = sizeof(unspool_perf_files);
  for (const unspool_perf_files& files :
       {unspool_perf_files{8, kMap, nullptr, nullptr},
        {kSize, 0, nullptr, nullptr},
        {kSize, kMap | 8, nullptr, nullptr},
        {kSize, kMap, nullptr, "unused"}}) {
    EXPECT_EQ(unspool_perf_import(&files, nullptr, nullptr),
              UNSPOOL_PERF_INVALID_ARGUMENT);
  }
  unspool_perf_report unsized = {};
  EXPECT_EQ(unspool_perf_import(nullptr, &unsized, nullptr),
            UNSPOOL_PERF_INVALID_ARGUMENT);
}

std::string SampleDump() {
  return DumpHeader() +
         DebugRecord(0x1000, {{0, 7, "a.q"}, {0x80, 9, "\xff"}}) +
         UnwindRecord("") + LoadRecord(0x1000, "first") +
         LoadRecord(0x2000, "empty", "") + MoveRecord(0x1000, 0x3000, 256) +
         UnwindRecord(SpinnerCfi(16, 24)) +
         LoadRecord(0x1000, "second", SpinnerCode(16)) + DumpRecord(3, "");
}

TEST_ISOLATED(Jitdump, IsReadWhileItGrowsByteByByte) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  uint64_t entries = 0;
  for (const char next : SampleDump()) {
    AppendFile(directory / "dump", {next});
    const unspool_perf_report report = Import(kDump, directory / "dump");
    ASSERT_EQ(report.status, UNSPOOL_PERF_OK);
    ASSERT_EQ(report.skipped, 0);
    entries += report.entries;
  }
  EXPECT_EQ(entries, 3);
  EXPECT_EQ(NameAt(0x307f), "first a.q:7");
  EXPECT_EQ(NameAt(0x3080), "first a.q:9");
  EXPECT_EQ(NameAt(0x1000), "second");
  AppendFile(directory / "dump", "cut");
  EXPECT_EQ(ImportSummary(kDump, directory / "dump"), "ok: 3 pending");
  EXPECT_EQ(ImportSummary(kDump | UNSPOOL_PERF_FINISHED, directory / "dump"),
            "ok: 1 skipped");
}

TEST_ISOLATED(Jitdump, UndoesTheLineOffsetOfV8AndLlvm) {
  const std::string late_lines =
      DebugRecord(0x1000, {{0x40, 1, "a"}, {0x50, 2, "a"}}) +
      LoadRecord(0x1000, "f");
  EXPECT_EQ(ImportBytes(kDump, DumpHeader() + late_lines), "ok: 1 read");
  EXPECT_EQ(NameAt(0x100f) + NameAt(0x1010), "f a:1f a:2");
  EXPECT_EQ(ImportBytes(kDump, SampleDump() + late_lines), "ok: 4 read");
  EXPECT_EQ(NameAt(0x1010) + NameAt(0x1050), "ff a:2");
}

TEST_ISOLATED(Jitdump, SkipsAndCountsBadRecords) {
  const std::string whole = LoadRecord(0x5000, "cut");
  for (const std::string& bad :
       {DumpRecord(99, "unknown"), DumpRecord(0, "short"),
        DumpRecord(0, whole.substr(16, 100)), LoadRecord(-8, "wraps"),
        LoadRecord(0x5000, "of a child", "code", getpid() + 1),
        MoveRecord(0x7000, 0x5000, 16), DebugRecord(0x5000, {{0, 1, "other"}}),
        DebugRecord(0x1000, {{0x999, 1, "outside"}}),
        DebugRecord(0x1000, {{0x40, 1, std::string(5000, 'x')}}),
        DebugRecord(0x1000, {{0, 1, std::string(12, '\0')}}),
        DumpRecord(2, U64(0x1000) + U64(-1)), UnwindRecord("not CFI"),
        DumpRecord(4, U64(999) + U64(20) + U64(0))}) {
    EXPECT_EQ(
        ImportBytes(kDump, DumpHeader() + bad + LoadRecord(0x1000, "good")),
        "ok: 1 read, 1 skipped")
        << testing::PrintToString(bad);
    EXPECT_EQ(NameAt(0x1000) + NameAt(0x5000), "good");
  }
  EXPECT_EQ(ImportBytes(kDump, DumpHeader() + whole + std::string(16, '\0')),
            "a jitdump record has an impossible size: 1 read");
  for (const std::string& header :
       {std::string(40, 'x'), DumpHeader(/*SPARC*/ 2)}) {
    EXPECT_EQ(ImportBytes(kDump, header),
              "the file is not a jitdump of this version and CPU");
  }
}

TEST_ISOLATED(Jitdump, SurvivesDamageToAnyByte) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  const std::string sample = SampleDump();
  uint64_t noticed = 0;
  for (size_t i = 0; i < sample.size(); ++i) {
    std::string damaged = sample;
    damaged[i] = static_cast<char>(~damaged[i]);
    WriteFile(directory / "dump", damaged);
    const unspool_perf_report report = Import(kDump, directory / "dump");
    ASSERT_LE(report.entries, 4);
    noticed += report.skipped != 0 || report.status != UNSPOOL_PERF_OK;
  }
  EXPECT_GT(noticed, 100);
}

TEST_ISOLATED(Jitdump, IsFoundByItsMappingOrInTheWorkingDirectory) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  const std::string name = JitdumpName(getpid());
  fs::current_path(directory.path());
  WriteFile(name, DumpHeader() + LoadRecord(0x1000, "unmapped"));
  EXPECT_EQ(ImportSummary(kDump), "ok: 1 read");
  for (const char* runtime : {"one runtime/", "another/"}) {
    fs::create_directory(runtime);
    WriteFile(runtime + name, DumpHeader() + LoadRecord(0x2000, runtime));
    const int file = open((runtime + name).c_str(), O_RDONLY);
    ASSERT_NE(mmap(nullptr, 1, PROT_READ, MAP_PRIVATE, file, 0), MAP_FAILED);
    close(file);
  }
  EXPECT_EQ(ImportSummary(kDump), "ok: 2 read");
}

FullTrace trace;

void CaptureByRulesAlone() {
  trace.result = unspool_capture(trace.buffer.data(), kMaxFrames, 0,
                                 UNSPOOL_NO_ANALYSIS | UNSPOOL_NO_GUESS);
}

// Whether the trace is complete and true. If not, it must end at the code.
[[gnu::noinline]] bool TraceRunsThrough(Spinner spinner) {
  FullTrace outer;
  outer.result = LibgccCapture(outer.buffer.data(), kMaxFrames, 1, 0);
  spinner(CaptureByRulesAlone, 1);
  EXPECT_EQ(trace.buffer[1].pc, AddressOf(spinner) + kCallOffset + 2);
  if (trace.result.count == 2 && trace.result.end == UNSPOOL_END_NO_RULE)
    return false;
  // The callback, the generated code and this function.
  EXPECT_EQ(trace.result.count, outer.result.count + 3) << trace;
  EXPECT_TRUE(EndsWith(trace.frames(), outer.frames())) << trace;
  return trace.complete();
}

TEST_ISOLATED(Jitdump, AnUnwindRecordHoldsWhileItsCodeDoes) {
  const uintptr_t page = MapCodePage();
  EXPECT_FALSE(TraceRunsThrough(PlaceSpinner(page, 32)));
  EXPECT_EQ(ImportBytes(kDump, DumpHeader() + UnwindRecord(SpinnerCfi(32, 24)) +
                                   LoadRecord(page, "f", SpinnerCode(32))),
            "ok: 1 read");
  EXPECT_TRUE(TraceRunsThrough(PlaceSpinner(page, 32)));
  // The runtime reuses the address, and has not said so yet.
  EXPECT_FALSE(TraceRunsThrough(PlaceSpinner(page, 64)));

  EXPECT_EQ(
      ImportBytes(kDump, DumpHeader() + MoveRecord(page, page + 512,
                                                   SpinnerCode(32).size())),
      "ok: 1 read");
  EXPECT_TRUE(TraceRunsThrough(PlaceSpinner(page + 512, 32)));
  EXPECT_FALSE(TraceRunsThrough(PlaceSpinner(page, 32)));
}

TEST_ISOLATED(Jitdump, LongCodeIsCheckedAtItsStartAndAroundTheAddress) {
  const uintptr_t page = MapCodePage();
  auto* const code = reinterpret_cast<char*>(page);
  EXPECT_EQ(
      ImportBytes(kDump, DumpHeader() + UnwindRecord(SpinnerCfi(32, 2048)) +
                             LoadRecord(page, "f", std::string(code, 2048))),
      "ok: 1 read");
  const auto unchanged_at = [&](size_t offset) {
    const auto found = jitreg::FindRecord(UNSPOOL_JIT_SOURCE_JITDUMP, page);
    return found && jitreg::CodeIsUnchanged(CheckedReader(), found->record,
                                            page + offset);
  };
  code[1000] = 1;
  EXPECT_FALSE(unchanged_at(900));
  EXPECT_FALSE(unchanged_at(1100));
  EXPECT_TRUE(unchanged_at(2047));
  code[255] = 1;
  EXPECT_FALSE(unchanged_at(2047));
  code[255] = 0;
  ASSERT_EQ(mprotect(code, 1, PROT_NONE), 0);
  EXPECT_FALSE(unchanged_at(2047));
}

TEST_ISOLATED(Jitdump, ANonsenseUnwindRecordLeavesOnlyTheName) {
  const uintptr_t page = MapCodePage();
  for (const std::string& cfi :
       {RulelessSpinnerCfi(24), SpinnerCfi(32, 20), SpinnerCfi(32, 32),
        SpinnerCfi(32, 24).substr(0, 40)}) {
    EXPECT_EQ(ImportBytes(kDump, DumpHeader() + UnwindRecord(cfi) +
                                     LoadRecord(page, "f", SpinnerCode(32))),
              "ok: 1 read, 1 skipped");
    EXPECT_FALSE(TraceRunsThrough(PlaceSpinner(page, 32)));
    EXPECT_EQ(NameAt(page), "f");
  }
}

}  // namespace
}  // namespace unspool::test
