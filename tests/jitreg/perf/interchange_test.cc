// Exports registered code, and exchanges files with real perf, Node and Java.
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <iomanip>
#include <map>
#include <sstream>

#include "base/memory/memory_reader.h"
#include "jitreg/perf/jitdump_reader.h"
#include "tests/jitreg/perf/fixtures.h"
#include "tests/support/isolation.h"

namespace unspool::test {
namespace {

namespace fs = std::filesystem;

// Runs a shell command in the directory, which is also its home.
std::string RunIn(const ScopedPath& directory, const std::string& command) {
  return OutputOf({"sh", "-c", "cd \"$0\" && export HOME=\"$0\" && " + command,
                   directory.path()});
}

bool Succeeds(const ScopedPath& directory, const std::string& command) {
  return RunIn(directory, command + " >&2 && echo yes || true") == "yes\n";
}

size_t Count(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at)
    ++count;
  return count;
}

std::string ExportedDump(const ScopedPath& directory, pid_t pid) {
  for (const auto& entry : fs::recursive_directory_iterator(directory.path())) {
    if (entry.path().filename() == JitdumpName(pid)) return entry.path();
  }
  return "";
}

// The names of the functions that have a usable unwind record.
std::string FunctionsWithCfi(const std::string& path) {
  std::string bytes = ReadFile(path);
  // Clears the mark of unspool's own files.
  bytes.replace(16, 4, 4, '\0');
  const MemoryReader memory(
      [](const void* data, uint64_t offset, void* out, size_t size) {
        std::memcpy(out, static_cast<const char*>(data) + offset, size);
        return true;
      },
      bytes.data());
  jitreg::JitdumpState state;
  jitreg::JitdumpReader reader(memory, {0, bytes.size()}, &state);
  std::string names;
  while (const auto entry = reader.Next()) {
    if (!entry->eh_frame.empty()) names.append(entry->name).append(";");
  }
  EXPECT_EQ(reader.offset(), bytes.size());
  return names;
}

size_t OpenDescriptors() {
  return std::distance(fs::directory_iterator("/proc/self/fd"), {});
}

TEST_ISOLATED(Export, SharesTheRuntimesMapAndIsNotImportedAgain) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  const ScopedPath map = ScopedPath::MapOf(getpid());
  WriteFile(map.path(), "1000 10 the runtime's");
  const size_t descriptors = OpenDescriptors();
  const uintptr_t page = MapCodePage();
  const unspool_jit_handle early = RegisterSpinner(page, "two\nlines");
  ASSERT_EQ(unspool_perf_export_start(kMap | kDump, directory.path().c_str()),
            UNSPOOL_PERF_OK);
  EXPECT_EQ(unspool_perf_export_start(kMap, nullptr),
            UNSPOOL_PERF_ALREADY_EXPORTING);
  RegisterSpinner(page + 512, nullptr);
  unspool_jit_unregister(early);

  const std::string dump = ExportedDump(directory, getpid());
  EXPECT_EQ(ImportSummary(kMap), "ok: 1 read");
  EXPECT_EQ(Import(kDump).status, UNSPOOL_PERF_NO_FILE);
  EXPECT_EQ(ImportSummary(kDump, dump), "ok");
  EXPECT_EQ(NameAt(page), "");
  EXPECT_EQ(OpenDescriptors(), descriptors);
  EXPECT_EQ(unspool_perf_export_stop(), UNSPOOL_PERF_OK);
  RegisterSpinner(page, "too late");

  const std::string second =
      (std::ostringstream() << std::hex << page + 512).str();
  std::ostringstream expected;
  expected << std::hex << std::setfill('0') << "1000 10 the runtime's\n";
  for (const auto& [start, name] : std::map<uintptr_t, std::string>{
           {page, "two lines"}, {page + 512, "jit_" + second}}) {
    expected << start << ' ' << std::setw(11) << SpinnerCode(0).size() << ' '
             << name << '\n';
  }
  EXPECT_EQ(ReadFile(map.path()), expected.str());
  EXPECT_EQ(FunctionsWithCfi(dump), "two\nlines;jit_" + second + ";");
  EXPECT_EQ(fs::status(dump).permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_ISOLATED(Export, WritesThroughNothingThatWasPlanted) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  const ScopedPath map = ScopedPath::MapOf(getpid());
  const ScopedPath victim(map.path() + ".victim");
  WriteFile(victim.path(), "precious");
  RegisterSpinner(MapCodePage(), "f");
  const auto start = [&] {
    const unspool_perf_status status =
        unspool_perf_export_start(kMap | kDump, directory.path().c_str());
    fs::remove(map.path());
    return status;
  };
  fs::remove(map.path());
  fs::create_symlink(victim.path(), map.path());
  EXPECT_EQ(start(), UNSPOOL_PERF_IS_LINK);
  fs::create_hard_link(victim.path(), map.path());
  EXPECT_EQ(start(), UNSPOOL_PERF_IS_LINK);
  ASSERT_EQ(mkfifo(map.path().c_str(), 0600), 0);
  EXPECT_EQ(start(), UNSPOOL_PERF_NOT_REGULAR_FILE);
  EXPECT_EQ(ReadFile(victim.path()), "precious");
  EXPECT_TRUE(fs::is_empty(directory.path()));

  EXPECT_EQ(unspool_perf_export_start(kDump, (directory / "absent").c_str()),
            UNSPOOL_PERF_SYSTEM_ERROR);
  EXPECT_EQ(errno, ENOENT);
  EXPECT_EQ(unspool_perf_export_start(0, nullptr),
            UNSPOOL_PERF_INVALID_ARGUMENT);
}

TEST_ISOLATED(Export, LeavesOutCfiThatCannotBeMoved) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  ASSERT_EQ(unspool_perf_export_start(kDump, directory.path().c_str()),
            UNSPOOL_PERF_OK);
  RegisterSpinner(MapCodePage(), "pinned", SetLocSpinnerCfi);
  const std::string dump = ReadFile(ExportedDump(directory, getpid()));
  EXPECT_EQ(Count(dump, "pinned"), 1);
  // The augmentation string of a CIE.
  EXPECT_EQ(Count(dump, std::string("\1zR\0", 4)), 0);
}

TEST_ISOLATED(Export, DoesNotCopyAWholeArena) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  ASSERT_EQ(unspool_perf_export_start(kDump, directory.path().c_str()),
            UNSPOOL_PERF_OK);
  unspool_jit_code arena = {};
  arena.size = sizeof arena;
  arena.start = reinterpret_cast<void*>(uintptr_t{1} << 40);
  arena.code_size = 128 << 20;
  unspool_jit_handle handle = 0;
  ASSERT_EQ(unspool_jit_register(&arena, &handle), UNSPOOL_JIT_OK);
  EXPECT_LT(fs::file_size(ExportedDump(directory, getpid())), 4096);
}

TEST_ISOLATED(Export, EmptiesTheMapOfAnEarlierProcess) {
  const ScopedPath map = ScopedPath::MapOf(getpid());
  WriteFile(map.path(), "1000 10 old\n");
  fs::last_write_time(map.path(),
                      fs::last_write_time(map.path()) - std::chrono::hours(1));
  ASSERT_EQ(unspool_perf_export_start(kMap, nullptr), UNSPOOL_PERF_OK);
  EXPECT_EQ(ReadFile(map.path()), "");
}

TEST_ISOLATED(Export, AFailedWriteFailsOnlyTheExport) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  ASSERT_EQ(unspool_perf_export_start(kDump, directory.path().c_str()),
            UNSPOOL_PERF_OK);
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tiny = {40, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tiny);
  const uintptr_t page = MapCodePage();
  RegisterSpinner(page, "f");
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(NameAt(page), "f spin.q:41");
  EXPECT_EQ(unspool_perf_export_stop(), UNSPOOL_PERF_SYSTEM_ERROR);
  EXPECT_EQ(errno, EFBIG);
}

TEST_ISOLATED(Export, AForkedChildWritesFilesOfItsOwn) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  const ScopedPath map = ScopedPath::MapOf(getpid());
  const uintptr_t page = MapCodePage();
  fs::current_path(directory.path());
  ASSERT_EQ(unspool_perf_export_start(kMap | kDump, "."), UNSPOOL_PERF_OK);
  fs::current_path("/");
  RegisterSpinner(page, "parent");
  const pid_t child = StartChild([&] {
    RegisterSpinner(page + 512, "child");
    return unspool_perf_export_stop();
  });
  const ScopedPath child_map = ScopedPath::MapOf(child);
  ASSERT_EQ(WaitFor(child), ExitedWith(0));
  EXPECT_EQ(FunctionsWithCfi(ExportedDump(directory, getpid())), "parent;");
  EXPECT_EQ(FunctionsWithCfi(ExportedDump(directory, child)), "parent;child;");
  EXPECT_EQ(Count(ReadFile(map.path()), "\n"), 1);
  EXPECT_EQ(Count(ReadFile(child_map.path()), "\n"), 2);
}

TEST(RealPerf, NamesAndUnwindsRegisteredCode) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  const std::string record =
      "perf record -q -N -B --no-bpf-event -e cpu-clock:u -F 1000 -k mono "
      "--call-graph dwarf,2048 -o recorded ";
  if (!Succeeds(directory, "perf stat -e cpu-clock:u true")) {
    GTEST_SKIP() << "perf is missing, or may not open events here";
  }
  const std::string jit = fs::absolute("tests/jitreg/perf/exporting_jit");
  const ScopedPath map = ScopedPath::MapOf(
      std::stoi(RunIn(directory, record + "'" + jit + "' .")));
  const auto report = [&](const std::string& input) {
    return RunIn(directory,
                 "perf report --stdio --no-children --no-inline -g none --sort "
                 "dso,sym -i " +
                     input);
  };

  const std::string by_map = report("recorded");
  EXPECT_EQ(Count(by_map, "[.] before the export"), 1) << by_map;

  RunIn(directory, "perf inject --jit -i recorded -o injected");
  const std::string by_jitdump = report("injected");
  for (const std::string name : {"before the export", "moved", "successor"}) {
    EXPECT_EQ(Count(by_jitdump, "[.] " + name), 1) << by_jitdump;
  }
  EXPECT_EQ(Count(by_jitdump, "[JIT]"), 0) << by_jitdump;

  // Each sample is a paragraph of frames, and each frame has a line.
  const std::string samples = RunIn(
      directory,
      "perf script --no-inline --max-stack 2 -F ip,sym,srcline -i injected");
  size_t in_loop = 0;
  size_t with_caller = 0;
  for (size_t at = 0; (at = samples.find("spin.q:42", at)) != std::string::npos;
       ++at) {
    ++in_loop;
    with_caller += Count(samples.substr(at, samples.find("\n\n", at) - at),
                         "CallGeneratedCode");
  }
  // The last of the three functions has a third of the samples.
  EXPECT_GT(in_loop, Count(samples, "successor")) << samples;
  EXPECT_EQ(with_caller, in_loop) << samples;
}

// Checks every entry that no later one overlaps, and returns where the last one
// whose name holds `wanted` starts.
uintptr_t ExpectMapIsImported(const std::string& path,
                              const std::string& wanted) {
  struct Entry {
    uint64_t end;
    std::string name;
  };
  std::map<uint64_t, Entry> live;
  std::istringstream text(ReadFile(path));
  uint64_t count = 0;
  uint64_t start = 0;
  uint64_t size = 0;
  uintptr_t found = 0;
  for (std::string name;
       std::getline(text >> std::hex >> start >> size >> std::ws, name);) {
    if (size == 0) continue;
    ++count;
    auto first = live.lower_bound(start);
    if (first != live.begin() && std::prev(first)->second.end > start) --first;
    live.erase(first, live.lower_bound(start + size));
    live[start] = {start + size,
                   name.substr(0, name.find_last_not_of(' ') + 1)};
    if (Count(name, wanted) != 0) found = start;
  }
  EXPECT_TRUE(text.eof());
  EXPECT_GT(count, 100);
  EXPECT_EQ(Import(kMap, path).entries, count);
  for (const auto& [address, entry] : live) {
    EXPECT_EQ(NameAt(address), entry.name);
    EXPECT_EQ(NameAt(entry.end - 1), entry.name);
  }
  return found;
}

TEST_ISOLATED(RealRuntime, Node) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  if (!Succeeds(directory, "command -v node"))
    GTEST_SKIP() << "node is missing";
  WriteFile(directory / "hot.js", R"(function hotLoop(n) {
      let sum = 0;
      for (let i = 0; i < n; i++) sum = (sum + i) | 0;
      return sum;
    }
    for (let i = 0; i < 5000; i++) hotLoop(500);
    console.log(process.pid);)");
  const pid_t pid = std::stoi(RunIn(directory,
                                    "node --perf-basic-prof --perf-prof "
                                    "--no-concurrent-recompilation hot.js"));
  const ScopedPath map = ScopedPath::MapOf(pid);
  const uintptr_t hot = ExpectMapIsImported(map.path(), "*hotLoop");
  ASSERT_NE(hot, 0);
  const std::string name = NameAt(hot);

  const std::string dump = directory / JitdumpName(pid);
  const unspool_perf_report report = Import(kDump, dump);
  EXPECT_EQ(report.status, UNSPOOL_PERF_OK);
  EXPECT_EQ(report.pending_bytes, 0);
  EXPECT_GT(report.entries, 1000);
  unspool_jit_location location = {};
  location.size = sizeof location;
  unspool_jit_locate(hot, &location, nullptr, 0, nullptr, 0);
  EXPECT_EQ(location.source, UNSPOOL_JIT_SOURCE_JITDUMP);
  // The debug records of some versions are garbage, and must be dropped.
  if (NameAt(hot) != name) {
    EXPECT_EQ(NameAt(hot),
              name + " " + fs::canonical(directory / "hot.js").string() + ":1");
  }
  EXPECT_NE(Count(FunctionsWithCfi(dump), name), 0);
}

TEST_ISOLATED(RealRuntime, Java) {
  const ScopedPath directory = ScopedPath::NewDirectory();
  if (!Succeeds(directory, "command -v java"))
    GTEST_SKIP() << "java is missing";
  const std::string java = "java -XX:+UnlockDiagnosticVMOptions ";
  const std::string flags =
      RunIn(directory, java + "-XX:+PrintFlagsFinal -version");
  ASSERT_NE(Count(flags, "UnlockDiagnosticVMOptions"), 0) << flags;
  if (Count(flags, "DumpPerfMapAtExit") == 0)
    GTEST_SKIP() << "this Java is older than 16";
  const ScopedPath map = ScopedPath::MapOf(std::stoi(
      RunIn(directory,
            java + "-XX:+DumpPerfMapAtExit -version >&2 & echo $!; wait $!")));
  EXPECT_NE(ExpectMapIsImported(map.path(), "Interpreter"), 0);
}

}  // namespace
}  // namespace unspool::test
