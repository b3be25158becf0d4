#include "profile/collect/perf_map.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/os/clock.h"
#include "jitreg/perf/map_reader.h"
#include "remote/proc/proc_folder.h"

namespace unspool::profile {
namespace {

// It errs on the early side.
int64_t StartOf(pid_t process) {
  // Files are stamped by a clock that lags up to a tick.
  constexpr int64_t kSlackNs = 50 * kMillisecond;
  const std::optional<remote::ProcStat> stat =
      remote::ProcFolder(process).Stat();
  return stat ? stat->start_ns - kSlackNs
              : Nanoseconds(CLOCK_REALTIME) - 2 * kSecond;
}

}  // namespace

PerfMap::PerfMap(pid_t process, std::function<void(AddressRange code)> on_line)
    : process_(process),
      on_line_(std::move(on_line)),
      start_ns_(StartOf(process)),
      name_(absl::StrCat("perf-", process, ".map")),
      owner_(geteuid()) {}

void PerfMap::Accept(uid_t owner, bool is_running) {
  owner_ = owner;
  is_running_ = is_running;
  if (!is_running) start_ns_ = 0;
}

void PerfMap::BeginImage() {
  entries_.clear();
  follows_exec_ = true;
  is_frozen_ = false;
  was_last_image_located_ = std::exchange(is_located_, false);
}

void PerfMap::Locate(const PerfMapRecord& record) {
  if (std::exchange(is_located_, true) || !entries_.empty()) return;
  // Most runtimes start their map anew, but some append to it.
  const bool is_rewritten = was_last_image_located_ && ReadTail() != tail_;
  is_open_ = false;
  inherited_size_ = 0;
  MoveTo(0);
  folder_.Close();
  name_ = absl::StrCat("perf-", record.process_id, ".map");
  const std::string folder =
      remote::ProcFolder(process_).OfLiveThread().PathOf("root/tmp");
  // A symbolic link there would be followed from our root, and not from its.
  if (std::error_code error;
      !std::filesystem::equivalent(folder, "/tmp", error) && !error)
    folder_.Open(folder.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW);

  // A first image may have written lines before its sampler started.
  if (is_rewritten || (!follows_exec_ && record.modified_ns >= start_ns_))
    return;
  inherited_size_ = record.size;
  if (record.size != 0 && Open() && file_.identity().inode == record.inode &&
      file_.size() >= record.size)
    MoveTo(record.size);
}

bool PerfMap::Open() {
  if (is_open_) return true;
  const std::string shown = "/tmp/" + name_;
  const std::string path =
      folder_.descriptor() < 0
          ? shown
          : absl::StrCat("/proc/self/fd/", folder_.descriptor(), "/", name_);
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0 ||
      (inherited_size_ == 0 && status.st_mtime < start_ns_ / kSecond))
    return false;
  const jitreg::PerfResult opened = file_.Open(path.c_str(), 0, owner_);
  is_open_ = opened.ok();
  problem_ =
      is_open_
          ? ""
          : shown + " was not used: " + unspool_perf_status_name(opened.status);
  return is_open_;
}

void PerfMap::MoveTo(uint64_t offset) {
  offset_ = offset;
  tail_ = ReadTail();
}

std::string PerfMap::ReadTail() const {
  constexpr uint64_t kTailSize = 256;
  std::string tail(std::min(offset_, kTailSize), '\0');
  return file_.file().Read(offset_ - tail.size(), tail.data(), tail.size())
             ? tail
             : "";
}

void PerfMap::Advance(uint64_t size) {
  constexpr size_t kMaxEntries = 1 << 20;
  if (is_frozen_ || size == offset_) return;
  // One that was inherited may since have been deleted and made again.
  if (struct stat status; is_open_ && entries_.empty() &&
                          fstat(file_.file().descriptor(), &status) == 0 &&
                          status.st_nlink == 0) {
    is_open_ = false;
    MoveTo(0);
  }
  if (!Open()) return;
  if (ReadTail() != tail_) {
    entries_.clear();
    first_line_number_ += offset_;
    MoveTo(0);
  }
  if (size <= offset_) return;
  char buffer[16 << 10];
  jitreg::PerfMapReader reader(
      MemoryReader::From(file_.file()),
      {offset_, std::min(size, file_.file().extent().end)}, /*finished=*/false,
      buffer);
  while (const std::optional<jitreg::PerfMapLine> line = reader.Next()) {
    // A running process knows better what it has registered.
    using Kind = jitreg::PerfMapLine::Kind;
    if (line->kind != Kind::kEntry &&
        (line->kind != Kind::kExported || is_running_))
      continue;
    auto first = entries_.lower_bound(line->code.start);
    if (first != entries_.begin() &&
        std::prev(first)->second.end > line->code.start)
      --first;
    entries_.erase(first, entries_.lower_bound(line->code.end));
    if (entries_.size() >= kMaxEntries) continue;
    entries_[line->code.start] = {line->code.end, line->name};
    on_line_(line->code);
  }
  MoveTo(reader.offset());
}

const PerfMap::Entry* PerfMap::Find(uint64_t address) const {
  const auto next = entries_.upper_bound(address);
  return next != entries_.begin() && address < std::prev(next)->second.end
             ? &std::prev(next)->second
             : nullptr;
}

uint64_t PerfMap::LineAt(uint64_t address) const {
  const Entry* entry = Find(address);
  return entry != nullptr ? first_line_number_ + entry->name.start : 0;
}

std::string PerfMap::NameAt(uint64_t address) const {
  constexpr uint64_t kMaxNameSize = 1024;
  const Entry* entry = Find(address);
  if (entry == nullptr || ReadTail() != tail_) return "";
  std::string name(std::min(entry->name.size(), kMaxNameSize), '\0');
  return file_.file().Read(entry->name.start, name.data(), name.size()) ? name
                                                                        : "";
}

}  // namespace unspool::profile
