#include "profile/perf_map.h"

#include <sys/stat.h>

#include "jitreg/perf_map_reader.h"

namespace unspool::profile {

void PerfMap::Advance(uint64_t size) {
  constexpr size_t kMaxEntries = 1 << 20;
  if (size <= offset_) return;
  if (!is_open_) {
    struct stat status = {};
    if (lstat(path_.c_str(), &status) != 0 || status.st_mtime < started_)
      return;
    const jitreg::PerfResult opened = file_.Open(path_.c_str());
    is_open_ = opened.ok();
    problem_ = is_open_ ? ""
                        : path_ + " was not used: " +
                              unspool_perf_status_name(opened.status);
    if (!is_open_) return;
  }
  char buffer[16 << 10];
  jitreg::PerfMapReader reader(
      Copier::From(file_.file()),
      {offset_, std::min(size, file_.file().extent().end)}, /*finished=*/false,
      buffer);
  while (const std::optional<jitreg::PerfMapLine> line = reader.Next()) {
    if (line->kind != jitreg::PerfMapLine::Kind::kEntry) continue;
    auto first = entries_.lower_bound(line->code.start);
    if (first != entries_.begin() &&
        std::prev(first)->second.end > line->code.start)
      --first;
    entries_.erase(first, entries_.lower_bound(line->code.end));
    if (entries_.size() >= kMaxEntries) continue;
    entries_[line->code.start] = {line->code.end, line->name};
    if (on_line) on_line(line->code);
  }
  offset_ = reader.offset();
}

const PerfMap::Entry* PerfMap::Find(uint64_t address) const {
  const auto next = entries_.upper_bound(address);
  return next != entries_.begin() && address < std::prev(next)->second.end
             ? &std::prev(next)->second
             : nullptr;
}

uint64_t PerfMap::LineAt(uint64_t address) const {
  const Entry* entry = Find(address);
  return entry != nullptr ? entry->name.start : 0;
}

std::string PerfMap::NameAt(uint64_t address) const {
  constexpr uint64_t kMaxNameSize = 1024;
  const Entry* entry = Find(address);
  if (entry == nullptr) return "";
  std::string name(std::min(entry->name.size(), kMaxNameSize), '\0');
  return file_.file().Read(entry->name.start, name.data(), name.size()) ? name
                                                                        : "";
}

}  // namespace unspool::profile
