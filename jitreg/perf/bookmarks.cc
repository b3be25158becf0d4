#include "jitreg/perf/bookmarks.h"

#include <algorithm>
#include <iterator>
#include <span>

#include "base/hash.h"

namespace unspool::jitreg {
namespace {

// The most recently used is first.
constinit Bookmark bookmarks[16];

// 0 if the file is shorter than `end`.
uint64_t Fingerprint(const PerfFile& file, uint64_t end) {
  uint8_t bytes[1024];
  const size_t size = std::min(sizeof bytes, end);
  uint64_t hash = 0;
  for (const uint64_t offset : {uint64_t{0}, end - size}) {
    if (!file.file().Read(offset, bytes, size)) return 0;
    for (const uint8_t byte : std::span(bytes, size)) {
      hash = HashWords({hash, byte});
    }
  }
  return hash | 1;
}

}  // namespace

void Bookmark::Advance(const PerfFile& file, uint64_t new_offset) {
  if (new_offset == offset) return;
  offset = new_offset;
  fingerprint = Fingerprint(file, offset);
  is_stale = false;
}

Bookmark& BookmarkOf(const WriterLock&, const PerfFile& file, uint32_t format) {
  const auto matches = [&](const Bookmark& bookmark) {
    return bookmark.identity == file.identity() && bookmark.format == format;
  };
  Bookmark* const found =
      std::find_if(std::begin(bookmarks), std::end(bookmarks) - 1, matches);
  std::rotate(bookmarks, found, found + 1);

  Bookmark& bookmark = bookmarks[0];
  if (!matches(bookmark) || bookmark.fingerprint == 0 ||
      bookmark.fingerprint != Fingerprint(file, bookmark.offset)) {
    bookmark = {};
    bookmark.identity = file.identity();
    bookmark.format = format;
  }
  return bookmark;
}

}  // namespace unspool::jitreg
