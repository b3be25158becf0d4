// Reads what `perf record` writes, to a file or to a pipe, after the kernel's
// tools/perf/Documentation/perf.data-file-format.txt. It holds at most 256 MiB
// of records, to put them in order of time.
#ifndef UNSPOOL_PROFILE_OUTSIDE_PERF_DATA_H_
#define UNSPOOL_PROFILE_OUTSIDE_PERF_DATA_H_

#include <zstd.h>

#include <cstdint>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "profile/outside/perf_record.h"

namespace unspool::profile {

class PerfData {
 public:
  static constexpr std::string_view kMagic = "PERFILE2";

  struct Event {
    perf_event_attr attributes;
    // As in "cycles:u". It may be empty.
    std::string name = {};
    // So far.
    uint64_t sample_count = 0;
  };

  // The magic has been read from `stream` already.
  explicit PerfData(std::FILE* stream) : stream_(stream) {}

  // Call it first. It leaves at least one event.
  absl::Status ReadHeader();

  // Visits the records, with the samples of one event only. If it fails, it has
  // still visited those before the damage.
  absl::Status ReadRecords(size_t event,
                           const std::function<void(const PerfRecord&)>& visit);

  const std::vector<Event>& events() const { return events_; }
  // Raw bytes, by path. A pipe may add to them as it goes.
  const std::map<std::string, std::string>& build_ids() const {
    return build_ids_;
  }
  // Of the records. The size is 0 if it is not known.
  uint64_t bytes_read() const { return position_; }
  uint64_t size() const { return size_; }

 private:
  absl::Status ReadFileHeader(std::string_view header);
  std::string ReadSection(AddressRange section);
  absl::Status AddEvent(std::string_view attributes, std::string_view ids);
  absl::Status AddFeature(uint64_t number, std::string_view bytes);
  void AddBuildId(const perf_event_header& header, std::string_view bytes);
  // False at the end.
  absl::StatusOr<bool> ReadNext();
  absl::Status AddRecord(const perf_event_header& header,
                         std::string_view bytes);
  absl::Status AddKernelRecord(const perf_event_header& header,
                               std::string_view bytes);
  absl::Status Inflate(std::string_view bytes);
  void VisitUntil(uint64_t time);

  std::FILE* stream_;
  uint64_t position_ = 0;
  uint64_t size_ = 0;
  // The last that was read, and whether it is still to be added.
  perf_event_header header_ = {};
  std::string body_;
  bool is_held_ = false;
  std::vector<Event> events_;
  absl::flat_hash_map<uint64_t, size_t> event_ids_;
  std::map<std::string, std::string> build_ids_;

  std::unique_ptr<ZSTD_DStream, size_t (*)(ZSTD_DStream*)> inflater_ = {
      nullptr, ZSTD_freeDStream};
  // What has been inflated of a record that is not yet whole.
  std::string inflated_;

  size_t chosen_event_ = 0;
  std::function<void(const PerfRecord&)> visit_;
  std::vector<PerfRecord> pending_;
  size_t pending_bytes_ = 0;
  uint64_t latest_time_ = 0;
  uint64_t end_of_last_round_ = 0;
};

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_OUTSIDE_PERF_DATA_H_
