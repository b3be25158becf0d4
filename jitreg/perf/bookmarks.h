// Remembers how far each file has been imported. Guarded by the writer lock.
#ifndef UNSPOOL_JITREG_PERF_BOOKMARKS_H_
#define UNSPOOL_JITREG_PERF_BOOKMARKS_H_

#include <cstdint>

#include "base/sync/writer_lock.h"
#include "jitreg/perf/jitdump_reader.h"
#include "jitreg/perf/perf_file.h"

namespace unspool::jitreg {

struct Bookmark {
  // Says that `file` has been read up to `new_offset`.
  void Advance(const PerfFile& file, uint64_t new_offset);

  FileIdentity identity = {};
  uint32_t format = 0;
  uint64_t offset = 0;
  // Of the bytes at both ends of what has been read. The size alone would miss
  // a file that was truncated and has grown back.
  uint64_t fingerprint = 0;
  // All up to `offset` was written by an earlier process, and passed over.
  bool is_stale = false;
  JitdumpState jitdump;
};

// The file's bookmark, which is at 0 if the file is new or has been rewritten.
// It is valid until the next call. Only the 16 most recent files have one.
Bookmark& BookmarkOf(const WriterLock&, const PerfFile& file, uint32_t format);

}  // namespace unspool::jitreg

#endif  // UNSPOOL_JITREG_PERF_BOOKMARKS_H_
