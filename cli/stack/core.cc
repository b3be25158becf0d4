#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "cli/stack/foreign_perf_map.h"
#include "cli/stack/targets.h"
#include "cli/symbolize/isolated_symbolizer.h"
#include "crash/gather/cause.h"
#include "elf/notes.h"
#include "elf/vdso.h"
#include "remote/core/core_file.h"
#include "symbolize/debug_files.h"

namespace unspool::cli {
namespace {

// It lies among the headers, which must be the same in any file that is used.
bool HasGoBuildId(const remote::MappedModule& mapped, MemoryReader memory) {
  // ELF_NOTE_GOBUILDID_TAG, in Go's cmd/link/internal/ld/elf.go.
  constexpr uint32_t kGoBuildIdNote = 4;
  ByteSource bytes(AddressRange::Sized(mapped.header(), cpu::kMinPageSize),
                   memory);
  const auto image = elf::Image::Open(bytes, mapped.header());
  return image &&
         !elf::FindLoadedNote(*image, mapped.module.bias, "Go", kGoBuildIdNote)
              .empty();
}

class CoreReporter {
 public:
  CoreReporter(const remote::CoreFile& core, const StackOptions& options)
      : core_(core),
        memory_(MemoryReader::From(core)),
        debug_files_(options.symbols.debug_directories),
        space_(memory_,
               [&core](uint64_t address) { return core.WasReadable(address); }),
        report_(space_, core.mappings(), core.threads().size(),
                options.explains) {}

  StackReport& report() { return report_; }

  // `program` may be empty.
  absl::Status FindModules(const std::string& program) {
    const remote::Mapping* entry = MappingAt(core_.mappings(), core_.entry());
    report_.report().program = report_.builder().arena.Keep(
        entry != nullptr ? PathOf(*entry) : core_.process_name());
    bool has_used_program = program.empty();
    for (const remote::MappedModule& mapped :
         FindMappedModules(core_.mappings(), memory_)) {
      if (has_used_program || !mapped.module.mapping.Contains(core_.entry())) {
        AddModule(mapped);
        continue;
      }
      if (absl::Status status = AddProgram(mapped, program); !status.ok())
        return status;
      has_used_program = true;
    }
    if (!has_used_program)
      report_.Note(
          "'" + program +
          "' is not used, since the core lacks the headers to check it by.");
    return absl::OkStatus();
  }

  void Walk() {
    const std::optional<siginfo_t>& signal = core_.fatal_signal();
    for (const auto& [id, registers] : core_.threads()) {
      const bool has_crashed = signal && report_.report().threads.empty();
      // A core has the name of the first thread alone.
      crash::Thread& thread = report_.AddThread(
          id, id == core_.process_id() ? core_.process_name() : "",
          has_crashed ? crash::Thread::State::kCrashed
                      : crash::Thread::State::kAnswered);
      report_.Walk(registers, thread);
      if (has_crashed)
        crash::MarkFinishedInstruction(*signal, registers.context, thread);
    }
    report_.CopyGeneratedNames();
    NoteUnidentifiedFiles();
  }

  // Once the frames have names.
  void FindCause() {
    const std::optional<siginfo_t>& signal = core_.fatal_signal();
    if (!signal) return;
    const remote::ThreadRegisters& registers = core_.threads()[0].registers;
    crash::Thread& thread = report_.report().threads[0];
    crash::Arena& arena = report_.builder().arena;
    fault_ = crash::DescribeSignal(*signal, registers.context, arena);
    thread.signal = fault_.signal_name;
    const crash::Crash crash = {
        *signal, registers.context, core_.process_id(),
        registers.thread_pointer,
        signal->si_signo == SIGABRT ? AddressOfAbort(thread) : 0};
    crash::Explain(space_, crash, thread.frames, arena, fault_);
    report_.report().fault = &fault_;
  }

 private:
  // 0 unless it is among the few functions that lead to the signal.
  static uint64_t AddressOfAbort(const crash::Thread& thread) {
    constexpr size_t kMaxDepth = 5;
    for (const crash::Frame& frame :
         thread.frames.first(std::min(kMaxDepth, thread.frames.size()))) {
      if (!frame.code->places.empty() &&
          frame.code->places.back().function == "abort")
        return frame.code->address;
    }
    return 0;
  }

  absl::Status AddProgram(const remote::MappedModule& mapped,
                          const std::string& program) {
    const int error = space_.AddModule(mapped.header(), program);
    if (error == ESTALE) {
      return absl::FailedPreconditionError(absl::StrCat(
          "'", program, "' is not the program that left the core, which was '",
          PathOf(mapped.mapping), "'",
          mapped.build_id.empty()
              ? ""
              : " with the build ID " +
                    absl::BytesToHexString(mapped.build_id)));
    }
    if (error != 0)
      return absl::ErrnoToStatus(error, "cannot use '" + program + "'");
    if (mapped.build_id.empty() && !HasGoBuildId(mapped, memory_))
      report_.Note("'" + program +
                   "' has no build ID, so only its headers could be checked. "
                   "Names are wrong if it is another build.");
    report_.AddModule(mapped, PathOf(mapped.mapping),
                      symbolize::ModuleSource{program, mapped.build_id});
    return absl::OkStatus();
  }

  void AddModule(const remote::MappedModule& mapped) {
    const std::string path = PathOf(mapped.mapping);
    if (path == elf::kVdsoName) {
      if (space_.AddModule(mapped.header(), "") == 0)
        report_.AddModule(mapped, path, SourceOfVdso(mapped, memory_));
      return;
    }
    const bool can_be_checked =
        !mapped.build_id.empty() || HasGoBuildId(mapped, memory_);
    const auto use = [&](const std::string& file) {
      if (!can_be_checked || file.empty() ||
          space_.AddModule(mapped.header(), file) != 0)
        return false;
      report_.AddModule(mapped, path,
                        symbolize::ModuleSource{file, mapped.build_id});
      return true;
    };
    if (use(path) || use(debug_files_.PathOfLoadable(mapped.build_id)) ||
        space_.AddModule(mapped.header(), "") != 0)
      return;

    // A debug file can still name its code.
    report_.AddModule(
        mapped, path,
        mapped.build_id.empty()
            ? std::nullopt
            : std::optional(symbolize::ModuleSource{path, mapped.build_id}));
    report_.Note(mapped.build_id.empty()
                     ? "'" + path +
                           "' is missing: it has no build ID to find it by." +
                           (mapped.module.mapping.Contains(core_.entry())
                                ? " Name its file after the core's."
                                : "")
                     : "'" + path + "' is missing: no file has its build ID " +
                           absl::BytesToHexString(mapped.build_id) +
                           ". Give a folder that has one with -d.");
  }

  void NoteUnidentifiedFiles() {
    std::set<std::string> paths;
    for (const crash::Code& code : report_.builder().codes) {
      const remote::Mapping* mapping =
          MappingAt(core_.mappings(), code.address);
      if (code.module == nullptr && mapping != nullptr &&
          mapping->is_executable && mapping->path.starts_with('/') &&
          !mapping->path.ends_with(" (deleted)") &&
          !space_.AddressSpace::IsReadable(code.address))
        paths.insert(mapping->path);
    }
    for (const std::string& path : paths)
      report_.Note(
          "'" + path +
          "' is missing: the core lacks the headers that tell its build.");
  }

  const remote::CoreFile& core_;
  MemoryReader memory_;
  symbolize::DebugFiles debug_files_;
  remote::RemoteSpace space_;
  StackReport report_;
  crash::Fault fault_;
};

}  // namespace

absl::Status ReportCore(const std::string& path, const std::string& program,
                        const StackOptions& options) {
  File file;
  struct stat status = {};
  if (const int error = file.Open(path.c_str()))
    return absl::ErrnoToStatus(error, "cannot open '" + path + "'");
  if (fstat(file.descriptor(), &status) != 0 || !S_ISREG(status.st_mode))
    return absl::InvalidArgumentError(
        "'" + path +
        "' is not a regular file, and a core cannot be read as a stream");
  const auto core =
      remote::CoreFile::Open(MemoryReader::From(file), status.st_size);
  if (!core.ok())
    return {core.status().code(),
            "'" + path + "' " + std::string(core.status().message())};

  CoreReporter reporter(*core, options);
  StackReport& report = reporter.report();
  report.report().process_id = core->process_id();
  report.report().time = std::max<int64_t>(status.st_mtime, 0);
  if (core->whole_size() > static_cast<uint64_t>(status.st_size))
    report.Note(absl::StrCat("The core is cut short: it has ", status.st_size,
                             " of ", core->whole_size(),
                             " bytes, so stacks may end early."));
  if (absl::Status found = reporter.FindModules(program); !found.ok())
    return found;
  reporter.Walk();
  // A core does not say when its process started.
  const int64_t boot =
      std::time(nullptr) - Nanoseconds(CLOCK_BOOTTIME) / kSecond;
  ForeignPerfMap("/tmp", core->process_id(), core->user_id(),
                 boot <= status.st_mtime ? boot : 0, status.st_mtime)
      .Name(report);
  IsolatedSymbolizer symbolizer(options.symbols);
  report.NameFromSymbols([&](const Request& request) {
    return symbolizer.Find(request, options.detail);
  });
  reporter.FindCause();
  options.print(report.report());
  return absl::OkStatus();
}

}  // namespace unspool::cli
