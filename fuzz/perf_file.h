// A file for unspool_perf_import to read.
#ifndef UNSPOOL_FUZZ_PERF_FILE_H_
#define UNSPOOL_FUZZ_PERF_FILE_H_

#include <fcntl.h>
#include <unistd.h>
#include <unspool/perf.h>

#include <string>

#include "fuzz/harness.h"

namespace unspool::fuzz {

class GrowingFile {
 public:
  // `path` is where an import looks by default.
  GrowingFile(std::string path, uint32_t format)
      : path_(std::move(path)), format_(format) {
    unlink(path_.c_str());
    descriptor_ =
        open(path_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_APPEND, 0600);
    FUZZ_CHECK(descriptor_ >= 0);
  }

  ~GrowingFile() {
    unlink(path_.c_str());
    close(descriptor_);
  }

  GrowingFile(const GrowingFile&) = delete;
  GrowingFile& operator=(const GrowingFile&) = delete;

  const std::string& path() const { return path_; }
  int descriptor() const { return descriptor_; }

  // Empties the file, then writes `input` in so many pieces with an import
  // after each. Returns the last report, with the counts of all.
  unspool_perf_report Import(Input input, size_t pieces, bool by_name) const {
    FUZZ_CHECK(ftruncate(descriptor_, 0) == 0);
    unspool_perf_report total = ImportOnce(true);
    for (; pieces > 0; --pieces) {
      const auto size = static_cast<ssize_t>(input.size() / pieces);
      FUZZ_CHECK(write(descriptor_, input.data(), size) == size);
      input = input.subspan(size);
      const unspool_perf_report last = ImportOnce(by_name);
      total = {last.size, last.status, total.entries + last.entries,
               total.skipped + last.skipped, last.pending_bytes};
    }
    return total;
  }

 private:
  unspool_perf_report ImportOnce(bool by_name) const {
    const char* name = by_name ? path_.c_str() : nullptr;
    const bool is_map = format_ == UNSPOOL_PERF_MAP;
    const unspool_perf_files files = {sizeof files, format_,
                                      is_map ? name : nullptr,
                                      is_map ? nullptr : name};
    unspool_perf_report report = {sizeof report, 0, 0, 0, 0};
    const unspool_perf_status status = unspool_perf_import(
        &files, is_map ? &report : nullptr, is_map ? nullptr : &report);
    FUZZ_CHECK(status == report.status &&
               unspool_perf_status_name(status) != std::string_view("unknown"));
    return report;
  }

  std::string path_;
  uint32_t format_;
  int descriptor_;
};

// How a file is cut into pieces must not matter.
inline bool HaveSameCounts(const unspool_perf_report& a,
                           const unspool_perf_report& b) {
  return a.status == b.status && a.entries == b.entries &&
         a.skipped == b.skipped && a.pending_bytes == b.pending_bytes;
}

}  // namespace unspool::fuzz

#endif  // UNSPOOL_FUZZ_PERF_FILE_H_
