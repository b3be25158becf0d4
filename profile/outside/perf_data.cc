#include "profile/outside/perf_data.h"

#include <elf.h>

#include <algorithm>
#include <bitset>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/cpu.h"
#include "profile/outside/field_reader.h"

namespace unspool::profile {
namespace {

constexpr size_t kMaxEvents = 4096;
constexpr size_t kMaxEventIds = 1 << 22;
constexpr size_t kMaxBuildIds = 1 << 20;
constexpr uint64_t kMaxSectionSize = 64 << 20;
constexpr size_t kMaxPendingBytes = 256 << 20;

// perf's own records.
enum RecordKind : uint8_t {
  kAttributes = 64,
  kTracingData = 66,
  kBuildId = 67,
  kEndOfRound = 68,
  kAuxiliaryTrace = 71,
  kFeature = 80,
  kCompressed = 81,
  kAlignedCompressed = 83
};

enum Feature : uint8_t {
  kBuildIds = 2,
  kArchitecture = 6,
  kEventNames = 12,
  kFolderOfFiles = 24
};

absl::Status Damaged(std::string_view what) {
  return absl::DataLossError(std::string("it is damaged: ").append(what));
}

AddressRange SectionIn(FieldReader& in) {
  const uint64_t offset = in.Read();
  return AddressRange::Sized(offset, in.Read());
}

std::string_view StringIn(FieldReader& in) {
  return UpToNul(in.Bytes(in.Read<uint32_t>()));
}

}  // namespace

// Empty unless it is all there.
std::string PerfData::ReadSection(AddressRange section) {
  if (section.size() > kMaxSectionSize || section.end > INT64_MAX ||
      fseeko(stream_, static_cast<off_t>(section.start), SEEK_SET) != 0)
    return "";
  std::string bytes;
  for (char piece[4096]; bytes.size() < section.size();) {
    const size_t size = std::fread(
        piece, 1, std::min(sizeof piece, section.size() - bytes.size()),
        stream_);
    if (size == 0) return "";
    bytes.append(piece, size);
  }
  return bytes;
}

absl::Status PerfData::AddEvent(std::string_view attributes,
                                std::string_view ids) {
  if (attributes.size() < PERF_ATTR_SIZE_VER0)
    return Damaged("an event's description is too short");
  if (events_.size() == kMaxEvents ||
      event_ids_.size() + ids.size() / 8 > kMaxEventIds)
    return absl::OutOfRangeError(
        "it has over 4,096 events, or too many copies of them");
  attributes.copy(
      reinterpret_cast<char*>(&events_.emplace_back(Event{}).attributes),
      sizeof(perf_event_attr));
  for (FieldReader in(ids); in.rest().size() >= 8;)
    event_ids_[in.Read()] = events_.size() - 1;
  return absl::OkStatus();
}

void PerfData::AddBuildId(const perf_event_header& header,
                          std::string_view bytes) {
  constexpr uint16_t kHasSize = 1 << 15;
  FieldReader in(bytes);
  in.Read<uint32_t>();
  const std::string_view id = in.Bytes(20);
  const size_t size = in.Read<uint32_t>() & 0xff;
  if (!in.has_failed() && build_ids_.size() < kMaxBuildIds)
    build_ids_[std::string(UpToNul(in.rest()))] =
        (header.misc & kHasSize) != 0 ? id.substr(0, size) : id;
}

absl::Status PerfData::AddFeature(uint64_t number, std::string_view bytes) {
  FieldReader in(bytes);
  if (number == kFolderOfFiles)
    return absl::UnimplementedError(
        "it is a part of a folder, from perf record --threads; record without "
        "that");
  if (number == kArchitecture) {
    const std::string name(StringIn(in));
    if (!name.empty() &&
        name != (cpu::kElfMachine == EM_X86_64 ? "x86_64" : "aarch64"))
      return absl::UnimplementedError("it was recorded on another CPU, " +
                                      name + "; read it there");
  }
  while (number == kBuildIds && !in.rest().empty()) {
    const auto header = in.Read<perf_event_header>();
    AddBuildId(header, in.Bytes(header.size - sizeof header));
  }
  if (number == kEventNames) {
    const auto count = in.Read<uint32_t>();
    const auto size = in.Read<uint32_t>();
    for (size_t i = 0; i < std::min<size_t>(count, events_.size()); ++i) {
      in.Bytes(size);
      const auto id_count = in.Read<uint32_t>();
      events_[i].name = StringIn(in).substr(0, 256);
      in.Bytes(id_count, 8);
    }
  }
  return absl::OkStatus();
}

absl::Status PerfData::ReadFileHeader(std::string_view header) {
  constexpr size_t kSectionSize = 16;
  FieldReader in(header);
  const uint64_t entry_size = in.Read();
  const std::string entries = ReadSection(SectionIn(in));
  const AddressRange data = SectionIn(in);
  in.Bytes(kSectionSize);
  const std::bitset<64> features(in.Read());
  if (entry_size <= kSectionSize || entries.size() < entry_size)
    return Damaged("it lists no event");
  for (FieldReader list(entries); list.rest().size() >= entry_size;) {
    const std::string_view attributes = list.Bytes(entry_size - kSectionSize);
    if (absl::Status status =
            AddEvent(attributes, ReadSection(SectionIn(list)));
        !status.ok())
      return status;
  }
  // perf fills in the size, and writes what follows the records, as it ends.
  size_ = data.size();
  const std::string table =
      size_ != 0 ? ReadSection(AddressRange::Sized(
                       data.end, kSectionSize * features.count()))
                 : "";
  FieldReader sections(table);
  for (size_t number = 0; number < features.size(); ++number) {
    if (!features[number]) continue;
    const AddressRange section = SectionIn(sections);
    const bool is_read =
        number == kBuildIds || number == kArchitecture || number == kEventNames;
    if (absl::Status status =
            AddFeature(number, is_read ? ReadSection(section) : "");
        !status.ok())
      return status;
  }
  if (data.start > INT64_MAX ||
      fseeko(stream_, static_cast<off_t>(data.start), SEEK_SET) != 0)
    return Damaged("its records are out of reach");
  return absl::OkStatus();
}

absl::Status PerfData::ReadHeader() {
  constexpr uint64_t kPipeHeaderSize = 16;
  constexpr uint64_t kFileHeaderSize = 104;
  uint64_t size = 0;
  if (std::fread(&size, sizeof size, 1, stream_) != 1)
    return Damaged("its header is cut short");
  if (size != kPipeHeaderSize) {
    char rest[kFileHeaderSize - kPipeHeaderSize];
    if (size < kFileHeaderSize ||
        std::fread(rest, sizeof rest, 1, stream_) != 1)
      return Damaged("its header is cut short");
    if (ftello(stream_) < 0)
      return absl::UnimplementedError(
          "a perf.data file cannot be read from a pipe; give its name, or use "
          "perf record -o -");
    return ReadFileHeader({rest, sizeof rest});
  }
  // A pipe has the same as records, before the kernel's.
  while (!is_held_) {
    const absl::StatusOr<bool> has_next = ReadNext();
    if (!has_next.ok()) return has_next.status();
    if (!*has_next) break;
    is_held_ = header_.type < kAttributes || header_.type == kCompressed ||
               header_.type == kAlignedCompressed;
    if (absl::Status status =
            is_held_ ? absl::OkStatus() : AddRecord(header_, body_);
        !status.ok())
      return status;
  }
  return events_.empty() ? Damaged("it lists no event") : absl::OkStatus();
}

absl::StatusOr<bool> PerfData::ReadNext() {
  if (size_ != 0 && position_ >= size_) return false;
  const auto read = [&](void* out, size_t size) {
    const size_t done = std::fread(out, 1, size, stream_);
    position_ += done;
    return done == size;
  };
  const auto cut_short = [&] {
    return std::ferror(stream_) != 0
               ? absl::ErrnoToStatus(errno, "a read failed")
               : absl::DataLossError(absl::StrCat("it is cut short, after ",
                                                  position_,
                                                  " bytes of records"));
  };
  const uint64_t start = position_;
  if (!read(&header_, sizeof header_)) {
    if (position_ == start && size_ == 0 && std::ferror(stream_) == 0)
      return false;
    return cut_short();
  }
  if (header_.size < sizeof header_)
    return Damaged(absl::StrCat("the record at byte ", start, " has no size"));
  body_.resize(header_.size - sizeof header_);
  if (!read(body_.data(), body_.size())) return cut_short();
  // These two have data after them, which their size leaves out.
  FieldReader in(body_);
  uint64_t extra = header_.type == kTracingData
                       ? in.Read<uint32_t>()
                       : in.ReadIf(header_.type == kAuxiliaryTrace);
  for (char piece[4096]; extra != 0; extra -= std::min(extra, sizeof piece)) {
    if (!read(piece, std::min(extra, sizeof piece))) return cut_short();
  }
  return true;
}

void PerfData::VisitUntil(uint64_t time) {
  for (const PerfRecord& record : TakeUntil(pending_, time)) {
    pending_bytes_ -= record.size();
    visit_(record);
  }
}

absl::Status PerfData::AddKernelRecord(const perf_event_header& header,
                                       std::string_view bytes) {
  const auto known =
      events_.size() > 1
          ? event_ids_.find(EventIdOf(events_[0].attributes, header, bytes))
          : event_ids_.end();
  const size_t index = known != event_ids_.end() ? known->second : 0;
  Event& event = events_[index];
  if (header.type == PERF_RECORD_SAMPLE) {
    ++event.sample_count;
    if (index != chosen_event_) return absl::OkStatus();
  }
  std::optional<PerfRecord> record =
      ParseRecord(event.attributes, header, bytes);
  if (!record)
    return Damaged(absl::StrCat("the record before byte ", position_,
                                " is too short for its fields"));
  if (std::holds_alternative<std::monostate>(record->body))
    return absl::OkStatus();
  if (header.type != PERF_RECORD_SAMPLE && event.attributes.sample_id_all == 0)
    record->time = latest_time_;
  latest_time_ = std::max(latest_time_, record->time);
  pending_bytes_ += record->size();
  pending_.push_back(*std::move(record));
  if (pending_bytes_ > kMaxPendingBytes) {
    // This only sorts them.
    pending_ = TakeUntil(pending_, UINT64_MAX);
    VisitUntil(pending_[pending_.size() / 2].time);
  }
  return absl::OkStatus();
}

// One stream runs through all such records, and those inside it may span them.
absl::Status PerfData::Inflate(std::string_view bytes) {
  if (inflater_ == nullptr) inflater_.reset(ZSTD_createDStream());
  ZSTD_inBuffer in = {bytes.data(), bytes.size(), 0};
  char piece[1 << 16];
  for (ZSTD_outBuffer out = {piece, sizeof piece, sizeof piece};
       in.pos < in.size || out.pos == out.size;) {
    out.pos = 0;
    if (inflater_ == nullptr ||
        ZSTD_isError(ZSTD_decompressStream(inflater_.get(), &out, &in)) != 0)
      return Damaged("its compressed records cannot be unpacked");
    std::string_view rest = inflated_.append(piece, out.pos);
    while (rest.size() >= sizeof(perf_event_header)) {
      const auto header = FieldReader(rest).Read<perf_event_header>();
      if (header.size > rest.size()) break;
      if (header.size < sizeof header)
        return Damaged("a compressed record has no size");
      if (absl::Status status =
              header.type < kAttributes
                  ? AddKernelRecord(
                        header,
                        rest.substr(sizeof header, header.size - sizeof header))
                  : absl::OkStatus();
          !status.ok())
        return status;
      rest.remove_prefix(header.size);
    }
    inflated_.erase(0, inflated_.size() - rest.size());
  }
  return absl::OkStatus();
}

absl::Status PerfData::AddRecord(const perf_event_header& header,
                                 std::string_view bytes) {
  FieldReader in(bytes);
  switch (header.type) {
    case kAttributes: {
      const std::string_view attributes =
          in.Bytes(FieldReader(bytes).Read() >> 32);
      return AddEvent(attributes, in.rest());
    }
    case kFeature: {
      const uint64_t number = in.Read();
      return AddFeature(number, in.rest());
    }
    case kBuildId:
      AddBuildId(header, bytes);
      break;
    case kEndOfRound:
      // perf reads the CPUs' rings in turn, so nothing later is older than the
      // round before.
      if (!pending_.empty() && end_of_last_round_ != 0)
        VisitUntil(end_of_last_round_);
      end_of_last_round_ = latest_time_;
      break;
    case kCompressed:
      return Inflate(bytes);
    case kAlignedCompressed:
      return Inflate(in.Bytes(in.Read()));
    default:
      if (header.type < kAttributes) return AddKernelRecord(header, bytes);
  }
  return absl::OkStatus();
}

absl::Status PerfData::ReadRecords(
    size_t event, const std::function<void(const PerfRecord&)>& visit) {
  chosen_event_ = event;
  visit_ = visit;
  absl::Status status;
  while (status.ok()) {
    const absl::StatusOr<bool> has_next =
        std::exchange(is_held_, false) ? true : ReadNext();
    if (has_next.ok() && !*has_next) break;
    status = has_next.ok() ? AddRecord(header_, body_) : has_next.status();
  }
  VisitUntil(UINT64_MAX);
  return status;
}

}  // namespace unspool::profile
