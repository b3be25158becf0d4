#include "profile/collect/jitdump_log.h"

#include <algorithm>
#include <cstring>

#include "base/text/short_name.h"

namespace unspool::profile {
namespace {

size_t SizeOf(const JitdumpLog::Function& function) {
  size_t size = sizeof function + function.name.size() + function.code.size();
  for (const JitdumpLog::Line& line : function.lines)
    size += sizeof line + line.file.size();
  return size;
}

}  // namespace

const JitdumpLog::Line* JitdumpLog::Function::LineAt(uint64_t address) const {
  const auto next = std::ranges::upper_bound(lines, address - addresses.start,
                                             {}, &Line::offset);
  return next != lines.begin() ? &next[-1] : nullptr;
}

bool JitdumpLog::IsNameOfOne(const std::string& path) {
  return BaseName(path).starts_with("jit-") && path.ends_with(".dump");
}

void JitdumpLog::Place(Function function) {
  constexpr size_t kMaxBytes = 256 << 20;
  auto next = functions_.upper_bound(function.addresses.start);
  for (; next != functions_.end() &&
         next->second.addresses.start < function.addresses.end;
       next = functions_.erase(next))
    bytes_ -= SizeOf(next->second);
  if (function.addresses.empty() || bytes_ + SizeOf(function) > kMaxBytes)
    return;
  bytes_ += SizeOf(function);
  const uint64_t end = function.addresses.end;
  functions_.emplace(end, std::move(function));
}

bool JitdumpLog::ReadUntil(
    uint64_t time, const std::function<void(const Function&)>& on_code) {
  using Kind = jitreg::JitdumpEntry::Kind;
  if (time < next_time_) return false;
  const File& file = file_.file();
  jitreg::jitdump::FileHeader header = {};
  if (!file.Read(0, &header, sizeof header)) return false;
  // Then all of it counts at once.
  const bool is_in_cycles = (header.flags & 1) != 0;
  const auto place = [&](Function function) {
    function.time = is_in_cycles ? time : next_time_;
    if (on_code) on_code(function);
    Place(std::move(function));
  };
  const uint64_t before = offset_;
  jitreg::JitdumpReader reader(MemoryReader::From(file),
                               {offset_, file.extent().end}, &state_);
  reader.ReadExportedToo();
  for (jitreg::jitdump::Prefix prefix = {};
       file.Read(offset_ != 0 ? offset_ : header.size, &prefix, sizeof prefix);
       offset_ = reader.offset()) {
    next_time_ = is_in_cycles ? 0 : prefix.timestamp;
    const std::optional<jitreg::JitdumpEntry> entry =
        next_time_ <= time ? reader.Next() : std::nullopt;
    if (!entry) break;
    if (entry->kind == Kind::kLoad) {
      Function function = {
          entry->code,
          std::string(entry->name),
          {entry->code_bytes.begin(), entry->code_bytes.end()}};
      for (const jitreg::JitdumpLine& line : entry->lines)
        function.lines.push_back({line.address - entry->code.start, line.line,
                                  std::string(line.file)});
      std::ranges::stable_sort(function.lines, {}, &Line::offset);
      place(std::move(function));
    } else if (const Function* const old = entry->kind == Kind::kMove
                                               ? FunctionAt(entry->old_start)
                                               : nullptr) {
      Function moved =
          std::move(functions_.extract(old->addresses.end).mapped());
      bytes_ -= SizeOf(moved);
      moved.addresses = entry->code;
      place(std::move(moved));
    }
  }
  return offset_ != before;
}

const JitdumpLog::Function* JitdumpLog::FunctionAt(uint64_t address) const {
  const auto next = functions_.upper_bound(address);
  return next != functions_.end() && next->second.addresses.Contains(address)
             ? &next->second
             : nullptr;
}

bool JitdumpLog::ReadCode(uint64_t address, void* out, size_t size) const {
  const AddressRange wanted = AddressRange::Sized(address, size);
  bool has_code = false;
  std::memset(out, 0xcc, size);
  for (auto next = functions_.upper_bound(address);
       next != functions_.end() && next->second.addresses.start < wanted.end;
       ++next) {
    const Function& function = next->second;
    const AddressRange part = wanted.Intersection(
        AddressRange::Sized(function.addresses.start, function.code.size()));
    if (part.empty()) continue;
    function.code.copy(static_cast<char*>(out) + (part.start - address),
                       part.size(), part.start - function.addresses.start);
    has_code = true;
  }
  return has_code;
}

}  // namespace unspool::profile
