// make_seeds FOLDER: makes each fuzz target's first inputs from the fixtures of
// the tests.
#include <elf.h>

#include <cstring>
#include <filesystem>
#include <iostream>
#include <string>

#include "tests/jitreg/perf/jitdump_bytes.h"
#include "tests/support/command.h"
#include "tests/support/library.h"

namespace unspool::test {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

std::filesystem::path seed_folder;

void Add(const std::string& target, const std::string& bytes) {
  static int count = 0;
  if (bytes.empty())
    throw std::runtime_error("a seed for " + target + " is empty");
  std::filesystem::create_directories(seed_folder / target);
  WriteFile(seed_folder / target / std::to_string(++count), bytes);
}

std::string Text(std::span<const char> bytes) {
  return {bytes.begin(), bytes.end()};
}

// Gives each section that is loaded an address, as a JIT does.
std::string Placed(std::string object) {
  Elf64_Ehdr header;
  std::memcpy(&header, object.data(), sizeof header);
  for (size_t i = 0; header.e_type == ET_REL && i < header.e_shnum; ++i) {
    char* const stored = &object[header.e_shoff + i * sizeof(Elf64_Shdr)];
    Elf64_Shdr section;
    std::memcpy(&section, stored, sizeof section);
    if ((section.sh_flags & SHF_ALLOC) != 0)
      section.sh_addr = 0x3000'0000 + section.sh_offset;
    std::memcpy(stored, &section, sizeof section);
  }
  return object;
}

void AddObjects() {
  for (const char* name :
       {"debug_frame", "eh_frame", "executable", "library", "no_cfi"}) {
    const std::string object =
        Placed(ReadFile("tests/jitreg/object/"s + name + ".elf"));
    for (const char* target : {"elf", "jit_object"}) Add(target, object);
  }
  for (const char* name : {"small", "compressed"}) {
    for (const char* target : {"elf", "elf_file"})
      Add(target, ReadFile("fuzz/"s + name + ".so"));
  }
}

void AddCompiledCode() {
  for (const char* name :
       {"gcc_O2_nofp", "gcc_O0_fp", "clang_O2_nofp", "stack_probes", "lazy"}) {
    ElfBytes file("tests/unwind/fixtures/"s + name + ".so");
    const std::span<char> frames = file.Section(".eh_frame");
    Add("eh_frame", Text(frames));
    Add("eh_frame", std::string(file.Section(".eh_frame_hdr").data(),
                                frames.data() + frames.size()));
    // From the CIE, and from the first FDE.
    for (const char start : {0, 24})
      Add("jit_frames", start + Text(frames) + U32(0));
    const std::string code = Text(file.Section(".text"));
    for (size_t start = 0; start + 16 < code.size(); start += 96)
      Add("analysis", code.substr(start, 192) + static_cast<char>(start % 37) +
                          static_cast<char>(start / 16));
    Add("analysis", Text(file.Section(".plt")) + "\x06\x06");
  }
  for (const char* name : {"debug_frame_only", "debug_frame_mostly"})
    Add("debug_frame", Text(ElfBytes("tests/unwind/fixtures/"s + name + ".so")
                                .Section(".debug_frame")));
}

// The rule of a PLT, and of a realigned frame.
void AddExpressions() {
  Add("expression", "\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"s);
  Add("expression", "\x03\x76\x78\x06"s + std::string(16, 'm'));
}

void AddPerfFiles() {
  Add("perf_map",
      "30000000 40 LazyCompile:*f a.js:1\n0x30000020 0x0000000080 b "
      "c\r\n\xef\xbb\xbf\t30000000 00000000010 d\n");
  // With no process ID, since the fuzzer has another.
  constexpr uint64_t kCode = 0x3000'0000;
  const std::string header = DumpHeader().replace(20, 4, U32(0));
  const std::string cie =
      U32(20) + U32(0) + "\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"s;
  const std::string fde = U32(20) + U32(28) + U32(-(160 + 32)) + U32(160) +
                          "\0\x41\x0e\x10\x86\2\0\0"s;
  const std::string load = LoadRecord(kCode, "f", std::string(160, 'c'), 0);
  Add("jitdump",
      header + DebugRecord(kCode, {{0, 1, "a.js"}, {9, 2, "\xff"}}) +
          UnwindRecord(cie + fde) + load +
          MoveRecord(kCode, kCode + 0x800, 160).replace(16, 8, U64(0)) +
          DumpRecord(3, ""));
  Add("jitdump", header + DebugRecord(kCode, {{0x44, 1, ""}}) +
                     UnwindRecord(cie + fde) + load);
}

// The stack is kept small, so that the whole file fits the fuzzer's limit.
void AddCore() {
  const std::string folder = seed_folder;
  Shell(folder,
        "gdb -nx -batch -ex 'set exec-wrapper "
        "prlimit --stack=8192 env -i' -ex run -ex 'gcore whole.core' " +
            AbsolutePath("fuzz/tiny_crash.elf"));
  Add("core", ReadFile(folder + "/whole.core"));
}

// Of Go 1.20, with one function at 0x1000.
void AddGoTable() {
  const std::string header = U32(0xfffffff1) + "\0\0\1\x08"s + U64(1) + U64(0) +
                             U64(0x1000) + U64(72) + U64(0) + U64(0) + U64(96) +
                             U64(104);
  const std::string name = "runtime.asmcgocall"s + std::string(6, '\0');
  const std::string sizes = "\0\2\4\x30\x40\x2f\1\0"s;
  const std::string index = U32(0) + U32(16) + U32(0x80) + U32(0);
  Add("go_table", header + name + sizes + index + std::string(16, '\0') +
                      U32(1) + std::string(21, '\0') + "\2\0\0"s);
}

void AddNamesAndLines() {
  for (const char* name :
       {"_Z4LoadITkSt8integraliET_PS0_.cold", "_ZN4shopW4shop5totalEPi@plt",
        "_RNvCs6GmmlP4bgsG_4shop4main",
        "_Z4ScanISt3mapIiSsSt4lessIiESaISt4pairIKiSsEEEEvT_", "./a/../b.cc",
        "_ZN4shop13Cart$LT$T$GT$13gr$uf6$$udf$e17h67baac1926bdce5aE"})
    Add("linkage_name", name);
  for (const std::string version : {"4", "5"})
    Add("line_program", Shell(seed_folder,
                              "echo 'int f(int n) { while (n > 9) n /= 3; "
                              "return n; }' | gcc -xc - -c -gdwarf-" +
                                  version +
                                  " -o lines.o; objcopy --dump-section "
                                  ".debug_line=lines lines.o; cat lines"));
}

void AddSavedFiles() {
  const std::string crash = "ulimit -c 0; kill -SEGV $$";
  for (const char* format : {"--json", "--no-lines"}) {
    const std::string report =
        RunUnspool({"run", format, "sh", "-c", crash}).errors;
    if (report.find("SIGSEGV") == std::string::npos)
      throw std::runtime_error("no report: " + report);
    Add("crash_report", report);
    Add("crash_report",
        Shell(".",
              "sed 's/^/12:00 app: /; s/$/\\r/' <<'END'\n" + report + "\nEND"));
  }
  const std::string record = "'" + UnspoolPath() +
                             "' record -F 300 -o a.pb.gz -- sh -c 'i=0; while "
                             "[ $i -lt 20000 ]; do i=$((i+1)); done'";
  const std::string folder = seed_folder;
  Shell(folder, record + " && '" + UnspoolPath() +
                    "' report a.pb.gz -o a.folded && gzip -dk a.pb.gz");
  for (const char* name : {"/a.pb", "/a.pb.gz", "/a.folded"})
    Add("profile", ReadFile(folder + name));
  for (const std::string options :
       {"--call-graph dwarf,512 -o data", "-g -z -e cpu-clock:u -o data",
        "-g -o - >data"})
    Add("perf_data", Shell(folder,
                           "rm -f data; perf record -qN --no-bpf-event -e "
                           "page-faults:u -c 20 " +
                               options + " sh -c 'env true; :'; cat data"));
}

}  // namespace
}  // namespace unspool::test

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: make_seeds FOLDER\n";
    return 2;
  }
  unspool::test::seed_folder = argv[1];
  unspool::test::AddObjects();
  unspool::test::AddCompiledCode();
  unspool::test::AddExpressions();
  unspool::test::AddPerfFiles();
  unspool::test::AddCore();
  unspool::test::AddGoTable();
  unspool::test::AddNamesAndLines();
  unspool::test::AddSavedFiles();
}
