// unspool_perf_import: from perf maps and jitdump files into the registry.
#include <unspool/perf.h>

#include <cstring>
#include <optional>

#include "base/memory/scratch_vector.h"
#include "base/sync/writer_lock.h"
#include "jitreg/perf/bookmarks.h"
#include "jitreg/perf/jitdump_finder.h"
#include "jitreg/perf/jitdump_reader.h"
#include "jitreg/perf/map_reader.h"
#include "jitreg/perf/perf_file.h"
#include "jitreg/registry/registry.h"

namespace unspool::jitreg {
namespace {

unspool_jit_status RegisterLoad(const JitdumpEntry& load) {
  RecordBuilder builder(load.code);
  builder.AddSymbol(load.code, load.name);
  for (const JitdumpLine& line : load.lines) {
    // With no file, the line would pass for a bytecode index.
    builder.AddPosition(line.address, line.file.empty() ? "??" : line.file,
                        line.line);
  }
  if (!load.eh_frame.empty()) {
    builder.SetCfi(load.eh_frame, jitdump::EhFrameAddress(load.code),
                   cfi::FrameFormat::kEhFrame);
    builder.SetCodeCopy(load.code_bytes);
  }
  unspool_jit_handle handle = 0;
  return Register(UNSPOOL_JIT_SOURCE_JITDUMP, builder, &handle);
}

unspool_jit_status RegisterMove(const JitdumpEntry& move) {
  const auto found = FindRecord(UNSPOOL_JIT_SOURCE_JITDUMP, move.old_start);
  if (!found ||
      found->range != AddressRange::Sized(move.old_start, move.code.size())) {
    return UNSPOOL_JIT_NOT_FOUND;
  }
  return Move(UNSPOOL_JIT_SOURCE_JITDUMP, found->record.header().handle,
              move.code.start);
}

// Imports the files of one format.
class Importer {
 public:
  Importer(uint32_t format, bool finished)
      : format_(format), finished_(finished) {}

  // `path` is null for the defaults.
  void Import(const char* path) {
    if (path != nullptr) {
      result_ = ImportFile(path, /*may_be_stale=*/false);
    } else if (format_ == UNSPOOL_PERF_MAP) {
      ImportDefault(OwnMapPath().c_str());
    } else {
      ScratchVector<char> paths;
      FindJitdumps(&paths);
      if (!paths.ok()) return result_.Update({UNSPOOL_PERF_OUT_OF_MEMORY});
      for (const char* next = paths.begin(); next != paths.end();
           next += std::strlen(next) + 1) {
        ImportDefault(next);
      }
    }
  }

  PerfResult result() const { return result_; }

  void Report(unspool_perf_report* report) const {
    if (report == nullptr) return;
    report->status =
        result_.ok() && !found_file_ ? UNSPOOL_PERF_NO_FILE : result_.status;
    report->entries = entries_;
    report->skipped = skipped_;
    report->pending_bytes = pending_bytes_;
  }

 private:
  // The writer lock is held for this many lines or records at a time, so that a
  // large file does not keep JITs and fork waiting.
  static constexpr int kBatchSize = 1024;

  void ImportDefault(const char* path) {
    const PerfResult result = ImportFile(path, /*may_be_stale=*/true);
    if (result.status != UNSPOOL_PERF_NO_FILE) result_.Update(result);
  }

  PerfResult ImportFile(const char* path, bool may_be_stale) {
    // What is written from now on is left, so that the call ends.
    uint64_t end = UINT64_MAX;
    for (uint64_t reached = 0;;) {
      // The file is opened under the lock, so that no forked child inherits it.
      const WriterLock lock;
      if (lock.is_abandoned()) return {UNSPOOL_PERF_OUT_OF_MEMORY};
      PerfFile file;
      if (const PerfResult opened = file.Open(path); !opened.ok()) {
        return opened;
      }
      found_file_ = true;
      end = std::min(end, file.size());
      Bookmark& bookmark = BookmarkOf(lock, file, format_);
      if (may_be_stale && PassOverIfStale(file, &bookmark)) {
        return {UNSPOOL_PERF_STALE_FILE};
      }
      // A file that is asked for by name is wanted whole, however old.
      if (!may_be_stale && bookmark.is_stale) {
        bookmark.offset = 0;
        bookmark.is_stale = false;
      }
      // It was rewritten since the last batch.
      if (bookmark.offset < reached) return {};

      is_at_end_ = false;
      const unspool_perf_status status =
          format_ == UNSPOOL_PERF_MAP ? ImportLines(file, end, &bookmark)
                                      : ImportRecords(file, end, &bookmark);
      if (status != UNSPOOL_PERF_OK) return {status};
      reached = bookmark.offset;
      if (!is_at_end_) continue;

      if (finished_ && reached < end) {
        ++skipped_;
      } else {
        pending_bytes_ += AddressRange{reached, end}.size();
      }
      return {};
    }
  }

  bool PassOverIfStale(const PerfFile& file, Bookmark* bookmark) const {
    if (bookmark->is_stale) return bookmark->offset == file.size();
    if (bookmark->offset != 0 || !file.IsStale()) return false;
    // CPython appends to a map that it finds. Every runtime rewrites a jitdump
    // from its start.
    if (format_ == UNSPOOL_PERF_MAP && file.size() != 0) {
      bookmark->Advance(file, file.size());
      bookmark->is_stale = true;
    }
    return true;
  }

  // Returns false if memory ran out.
  bool Count(unspool_jit_status status) {
    if (status == UNSPOOL_JIT_OUT_OF_MEMORY) return false;
    ++(status == UNSPOOL_JIT_OK ? entries_ : skipped_);
    return true;
  }

  bool ImportLine(const PerfMapReader& reader, const PerfMapLine& line) {
    skipped_ += line.kind == PerfMapLine::Kind::kBad;
    if (line.kind != PerfMapLine::Kind::kEntry) return true;
    constexpr uint64_t kMaxNameLength = 1 << 20;
    ScratchVector<char> name;
    if (!name.Resize(std::min(line.name.size(), kMaxNameLength))) return false;
    if (!reader.ReadName(line, {name.begin(), name.end()})) {
      return Count(UNSPOOL_JIT_NOT_FOUND);
    }
    RecordBuilder builder(line.code);
    builder.AddSymbol(line.code, {name.begin(), name.end()});
    unspool_jit_handle handle = 0;
    return Count(Register(UNSPOOL_JIT_SOURCE_PERF_MAP, builder, &handle));
  }

  bool ImportRecord(const JitdumpEntry& entry) {
    using Kind = JitdumpEntry::Kind;
    skipped_ += entry.skipped;
    if (entry.kind == Kind::kOther) return true;
    return Count(entry.kind == Kind::kLoad ? RegisterLoad(entry)
                                           : RegisterMove(entry));
  }

  // If memory runs out, the bookmark stays before the entry that failed.
  template <typename Reader, typename Import>
  bool ImportBatch(const PerfFile& file, Reader& reader, Bookmark* bookmark,
                   Import import) {
    uint64_t offset = reader.offset();
    bool ok = true;
    for (int i = 0; ok && !is_at_end_ && i < kBatchSize; ++i) {
      const auto next = reader.Next();
      is_at_end_ = !next;
      ok = !next || import(*next);
      if (ok) offset = reader.offset();
    }
    bookmark->Advance(file, offset);
    return ok;
  }

  unspool_perf_status ImportLines(const PerfFile& file, uint64_t end,
                                  Bookmark* bookmark) {
    char buffer[4096];
    PerfMapReader reader(MemoryReader::From(file.file()),
                         {bookmark->offset, end}, finished_, buffer);
    const auto import = [&](const PerfMapLine& line) {
      return ImportLine(reader, line);
    };
    return ImportBatch(file, reader, bookmark, import)
               ? UNSPOOL_PERF_OK
               : UNSPOOL_PERF_OUT_OF_MEMORY;
  }

  unspool_perf_status ImportRecords(const PerfFile& file, uint64_t end,
                                    Bookmark* bookmark) {
    JitdumpReader reader(MemoryReader::From(file.file()),
                         {bookmark->offset, end}, &bookmark->jitdump);
    const auto import = [&](const JitdumpEntry& entry) {
      return ImportRecord(entry);
    };
    return ImportBatch(file, reader, bookmark, import)
               ? reader.status()
               : UNSPOOL_PERF_OUT_OF_MEMORY;
  }

  uint32_t format_;
  bool finished_;
  bool found_file_ = false;
  bool is_at_end_ = false;
  PerfResult result_;
  uint64_t entries_ = 0;
  uint64_t skipped_ = 0;
  uint64_t pending_bytes_ = 0;
};

constexpr uint32_t kFormats = UNSPOOL_PERF_MAP | UNSPOOL_PERF_JITDUMP;
constexpr unspool_perf_files kDefaultFiles = {sizeof(unspool_perf_files),
                                              kFormats, nullptr, nullptr};

bool IsValid(const unspool_perf_files& files) {
  return files.size >= sizeof files && (files.flags & kFormats) != 0 &&
         (files.flags & ~(kFormats | UNSPOOL_PERF_FINISHED)) == 0 &&
         (files.map_path == nullptr || (files.flags & UNSPOOL_PERF_MAP) != 0) &&
         (files.jitdump_path == nullptr ||
          (files.flags & UNSPOOL_PERF_JITDUMP) != 0);
}

bool IsValid(const unspool_perf_report* report) {
  return report == nullptr || report->size >= sizeof *report;
}

}  // namespace
}  // namespace unspool::jitreg

namespace jitreg = unspool::jitreg;

unspool_perf_status unspool_perf_import(const unspool_perf_files* files,
                                        unspool_perf_report* map,
                                        unspool_perf_report* jitdump) {
  if (files == nullptr) files = &jitreg::kDefaultFiles;
  if (!jitreg::IsValid(*files) || !jitreg::IsValid(map) ||
      !jitreg::IsValid(jitdump)) {
    return UNSPOOL_PERF_INVALID_ARGUMENT;
  }
  jitreg::PerfResult result;
  const auto import = [&](uint32_t format, const char* path,
                          unspool_perf_report* report) {
    jitreg::Importer importer(format,
                              (files->flags & UNSPOOL_PERF_FINISHED) != 0);
    if ((files->flags & format) != 0) importer.Import(path);
    importer.Report(report);
    result.Update(importer.result());
  };
  import(UNSPOOL_PERF_MAP, files->map_path, map);
  import(UNSPOOL_PERF_JITDUMP, files->jitdump_path, jitdump);
  return result.Publish();
}
