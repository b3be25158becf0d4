// unspool_perf_export_*: from the registry into a perf map and a jitdump.
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/random.h>
#include <unspool/perf.h>

#include <string_view>

#include "base/cpu.h"
#include "base/syscall.h"
#include "base/text/digits.h"
#include "jitreg/perf/encoder.h"
#include "jitreg/perf/jitdump_finder.h"
#include "jitreg/perf/perf_file.h"
#include "jitreg/registry/registry.h"

namespace unspool::jitreg {
namespace {

using Path = FixedString<PATH_MAX>;

constexpr int kAppend = O_RDWR | O_APPEND;

// Files are opened anew for each write, since programs close and reuse
// descriptors that are not theirs.
class Exporter {
 public:
  PerfResult Start(const WriterLock& lock, uint32_t formats,
                   std::string_view directory);
  PerfResult Stop(const WriterLock& lock);
  void Write(const WriterLock& lock, const Record& record);

 private:
  PerfResult SetDirectory(std::string_view directory);
  PerfResult CreateMap();
  PerfResult CreateJitdump();
  PerfResult MapMarker(const PerfFile& file);
  void UnmapMarker();
  PerfResult WriteMap(const Record& record);
  PerfResult WriteJitdump(const Record& record);

  // Calls step() if the format is being written, and ends that on an error.
  template <typename Step>
  void For(uint32_t format, Step step) {
    if ((formats_ & format) == 0) return;
    const PerfResult result = step();
    if (!result.ok()) formats_ &= ~format;
    result_.Update(result);
  }

  // Whom the files are named for. 0 while there is no export.
  int64_t pid_ = 0;
  uint32_t formats_ = 0;
  PerfResult result_;
  Path directory_;
  Path jitdump_path_;
  FileIdentity jitdump_identity_ = {};
  int64_t marker_ = 0;
  uint64_t next_index_ = 0;
};

// Guarded by the writer lock.
constinit Exporter exporter;

void OnRecord(const WriterLock& lock, const Record& record) {
  exporter.Write(lock, record);
}

PerfResult Exporter::Start(const WriterLock& lock, uint32_t formats,
                           std::string_view directory) {
  if (pid_ != 0) return {UNSPOOL_PERF_ALREADY_EXPORTING};
  formats_ = formats;
  result_ = {};
  pid_ = ProcessId();
  For(UNSPOOL_PERF_JITDUMP, [&] { return SetDirectory(directory); });
  if (result_.ok()) For(UNSPOOL_PERF_MAP, [&] { return CreateMap(); });
  if (result_.ok()) For(UNSPOOL_PERF_JITDUMP, [&] { return CreateJitdump(); });
  if (result_.ok()) SetListener(lock, OnRecord);
  return result_.ok() ? result_ : Stop(lock);
}

PerfResult Exporter::Stop(const WriterLock& lock) {
  SetListener(lock, nullptr);
  UnmapMarker();
  pid_ = 0;
  const PerfResult result = result_;
  result_ = {};
  return result;
}

void Exporter::Write(const WriterLock& lock, const Record& record) {
  // A forked child gets files of its own, but only once it has new code. Most
  // children exec instead, and perf names what they inherit by the parent's.
  if (pid_ != ProcessId()) {
    pid_ = ProcessId();
    For(UNSPOOL_PERF_MAP, [&] { return CreateMap(); });
    For(UNSPOOL_PERF_JITDUMP, [&] { return CreateJitdump(); });
    return SetListener(lock, OnRecord);
  }
  For(UNSPOOL_PERF_MAP, [&] { return WriteMap(record); });
  For(UNSPOOL_PERF_JITDUMP, [&] { return WriteJitdump(record); });
}

// Makes it absolute, since the program may change its working directory.
PerfResult Exporter::SetDirectory(std::string_view directory) {
  directory_ = {};
  if (!directory.starts_with('/')) {
    char current[PATH_MAX] = {};
    const int64_t size = Syscall(SYS_getcwd, current, sizeof current);
    if (size < 0) return PerfResult::SystemError(-size);
    directory_.Append({current, "/"});
  }
  directory_.Append({directory});
  if (directory_.view().empty()) return PerfResult::SystemError(ENAMETOOLONG);
  return {};
}

PerfResult Exporter::CreateMap() {
  PerfFile map;
  const PerfResult opened = map.Open(OwnMapPath().c_str(), kAppend | O_CREAT);
  if (!opened.ok() || !map.IsStale()) return opened;
  const int64_t result = Syscall(SYS_ftruncate, map.file().descriptor(), 0);
  return result < 0 ? PerfResult::SystemError(-result) : PerfResult{};
}

// In a private directory, no runtime can truncate the file, and nobody can
// plant links for the files that `perf inject` writes beside it.
PerfResult Exporter::CreateJitdump() {
  int64_t made = -EEXIST;
  for (int attempt = 0; made == -EEXIST && attempt < 100; ++attempt) {
    uint32_t suffix = attempt;
    Syscall(SYS_getrandom, &suffix, sizeof suffix, GRND_NONBLOCK);
    jitdump_path_ = {directory_.view(), kExportDirectoryPrefix,
                     Digits(pid_, 10).view(), "-",
                     Digits(suffix, 16, 8).view()};
    made = Syscall(SYS_mkdirat, AT_FDCWD, jitdump_path_.c_str(), S_IRWXU);
  }
  if (made < 0) return PerfResult::SystemError(-made);
  jitdump_path_.Append({"/", OwnJitdumpName().view()});

  PerfFile file;
  ScratchVector<uint8_t> header;
  if (!EncodeJitdumpHeader(&header)) return {UNSPOOL_PERF_OUT_OF_MEMORY};
  PerfResult result =
      file.Open(jitdump_path_.c_str(), kAppend | O_CREAT | O_EXCL);
  if (result.ok()) result = file.Append(header.bytes());
  jitdump_identity_ = file.identity();
  return result.ok() ? MapMarker(file) : result;
}

// perf records executable mappings, and learns of the file by this one.
PerfResult Exporter::MapMarker(const PerfFile& file) {
  UnmapMarker();
  const int64_t address =
      Syscall(SYS_mmap, nullptr, cpu::kMinPageSize, PROT_READ | PROT_EXEC,
              MAP_PRIVATE, file.file().descriptor(), 0);
  if (address < 0) return PerfResult::SystemError(-address);
  marker_ = address;
  return {};
}

void Exporter::UnmapMarker() {
  if (marker_ != 0) Syscall(SYS_munmap, marker_, cpu::kMinPageSize);
  marker_ = 0;
}

PerfResult Exporter::WriteMap(const Record& record) {
  PerfFile map;
  const PerfResult opened = map.Open(OwnMapPath().c_str(), kAppend | O_CREAT);
  if (!opened.ok()) return opened;
  ScratchVector<uint8_t> lines;
  // Do not run on from a line that the runtime has left unfinished.
  char last = '\n';
  if (map.size() != 0) map.file().Read(map.size() - 1, &last, 1);
  if (last != '\n') lines.Append('\n');
  if (!EncodeMapLines(record, &lines)) return {UNSPOOL_PERF_OUT_OF_MEMORY};
  return map.Append(lines.bytes());
}

PerfResult Exporter::WriteJitdump(const Record& record) {
  PerfFile file;
  const PerfResult opened = file.Open(jitdump_path_.c_str(), kAppend);
  if (!opened.ok()) return opened;
  if (file.identity() != jitdump_identity_) return {UNSPOOL_PERF_NO_FILE};
  ScratchVector<uint8_t> records;
  if (!EncodeJitdumpRecords(record, &next_index_, &records)) {
    return {UNSPOOL_PERF_OUT_OF_MEMORY};
  }
  return file.Append(records.bytes());
}

}  // namespace
}  // namespace unspool::jitreg

unspool_perf_status unspool_perf_export_start(uint32_t formats,
                                              const char* directory) {
  if (formats == 0 ||
      (formats & ~(UNSPOOL_PERF_MAP | UNSPOOL_PERF_JITDUMP)) != 0 ||
      (directory != nullptr && (formats & UNSPOOL_PERF_JITDUMP) == 0)) {
    return UNSPOOL_PERF_INVALID_ARGUMENT;
  }
  const unspool::WriterLock lock;
  if (lock.is_abandoned()) return UNSPOOL_PERF_OUT_OF_MEMORY;
  return unspool::jitreg::exporter
      .Start(lock, formats, directory != nullptr ? directory : "/tmp")
      .Publish();
}

unspool_perf_status unspool_perf_export_stop(void) {
  const unspool::WriterLock lock;
  if (lock.is_abandoned()) return UNSPOOL_PERF_OUT_OF_MEMORY;
  return unspool::jitreg::exporter.Stop(lock).Publish();
}
