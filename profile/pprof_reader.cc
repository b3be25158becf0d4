#include <algorithm>
#include <array>
#include <protozero/pbf_reader.hpp>
#include <stdexcept>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "profile/gzip.h"
#include "profile/pprof.h"
#include "profile/pprof_fields.h"

namespace unspool::profile {
namespace {

// A message's fields by number. It throws on what is malformed.
class Message {
 public:
  explicit Message(std::string_view bytes) {
    for (protozero::pbf_reader reader(bytes.data(), bytes.size());
         reader.next();) {
      const uint32_t field = reader.tag();
      if (field < fields_.size() &&
          reader.wire_type() == protozero::pbf_wire_type::varint) {
        fields_[field].numbers.push_back(reader.get_uint64());
      } else if (field < fields_.size() &&
                 reader.wire_type() ==
                     protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view part = reader.get_view();
        fields_[field].parts.emplace_back(part.data(), part.size());
      } else {
        reader.skip();
      }
    }
  }

  uint64_t Number(uint32_t field) const {
    return fields_[field].numbers.empty() ? 0 : fields_[field].numbers.back();
  }
  const std::vector<std::string_view>& Parts(uint32_t field) const {
    return fields_[field].parts;
  }

  // Packed or not.
  std::vector<uint64_t> Numbers(uint32_t field) const {
    std::vector<uint64_t> numbers = fields_[field].numbers;
    for (const std::string_view part : Parts(field)) {
      for (const char* next = part.data(); next != part.data() + part.size();)
        numbers.push_back(
            protozero::decode_varint(&next, part.data() + part.size()));
    }
    return numbers;
  }

 private:
  struct Field {
    std::vector<uint64_t> numbers;
    std::vector<std::string_view> parts;
  };

  std::array<Field, pprof::profile::kDefaultSampleType + 1> fields_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : root_(bytes), frames_left_(32 * bytes.size()) {}

  Profile Read() {
    ReadTypes();
    profile_.period =
        std::max<uint64_t>(root_.Number(pprof::profile::kPeriod), 1);
    profile_.start_ns = root_.Number(pprof::profile::kTime);
    profile_.duration_ns = root_.Number(pprof::profile::kDuration);
    for (const auto part : root_.Parts(pprof::profile::kMapping))
      ReadMapping(Message(part));
    for (const auto part : root_.Parts(pprof::profile::kFunction))
      ReadFunction(Message(part));
    for (const auto part : root_.Parts(pprof::profile::kLocation))
      ReadLocation(Message(part));
    for (const auto part : root_.Parts(pprof::profile::kSample))
      ReadSample(Message(part));
    if (!profile_.mappings.empty())
      profile_.program = profile_.mappings[0].path;
    for (const uint64_t comment : root_.Numbers(pprof::profile::kComment))
      ReadComment(Text(comment));
    return std::move(profile_);
  }

 private:
  template <typename Table>
  static const typename Table::mapped_type& Find(const Table& table,
                                                 uint64_t id,
                                                 const char* what) {
    const auto found = table.find(id);
    if (found == table.end())
      throw std::invalid_argument(absl::StrCat("there is no ", what, " ", id));
    return found->second;
  }

  // A small file can refer to a long string very often.
  void Spend(size_t bytes) {
    constexpr size_t kMaxBytes = size_t{2} << 30;
    if ((spent_ += bytes) > kMaxBytes)
      throw std::invalid_argument("its names take more than 2 GiB");
  }

  std::string Text(uint64_t number) {
    const auto& strings = root_.Parts(pprof::profile::kString);
    if (number >= strings.size())
      throw std::invalid_argument(absl::StrCat("there is no string ", number));
    Spend(strings[number].size());
    return std::string(strings[number]);
  }

  void ReadTypes() {
    const auto& types = root_.Parts(pprof::profile::kSampleType);
    if (types.empty()) throw std::invalid_argument("it has no sample type");
    const std::string preferred =
        Text(root_.Number(pprof::profile::kDefaultSampleType));
    for (size_t i = 0; i < types.size(); ++i) {
      const Message type(types[i]);
      const std::string name = Text(type.Number(pprof::value_type::kType));
      if (name == "samples") count_index_ = i;
      if (i > 0 && !preferred.empty() && profile_.event == preferred) continue;
      weight_index_ = i;
      profile_.event = name;
      profile_.unit = Text(type.Number(pprof::value_type::kUnit));
    }
  }

  void ReadMapping(const Message& in) {
    mappings_[in.Number(pprof::mapping::kId)] = profile_.mappings.size();
    profile_.mappings.push_back({Text(in.Number(pprof::mapping::kFile)),
                                 Text(in.Number(pprof::mapping::kBuildId)),
                                 in.Number(pprof::mapping::kStart),
                                 in.Number(pprof::mapping::kLimit),
                                 in.Number(pprof::mapping::kFileOffset)});
  }

  void ReadFunction(const Message& in) {
    const std::string linked = Text(in.Number(pprof::function::kSystemName));
    const std::string name = Text(in.Number(pprof::function::kName));
    functions_[in.Number(pprof::function::kId)] = {
        name.empty() || linked.starts_with("_Z") ? linked : name,
        Text(in.Number(pprof::function::kFile))};
  }

  void ReadLocation(const Message& in) {
    locations_[in.Number(pprof::location::kId)] = profile_.locations.size();
    Location& location = profile_.locations.emplace_back(
        Location{in.Number(pprof::location::kAddress)});
    if (const uint64_t id = in.Number(pprof::location::kMapping))
      location.mapping = Find(mappings_, id, "mapping");
    for (const auto part : in.Parts(pprof::location::kLine)) {
      const Message line(part);
      symbolize::Place& place = location.places.emplace_back(
          Find(functions_, line.Number(pprof::line::kFunction), "function"));
      Spend(sizeof place + place.function.size() + place.file.size());
      place.line = line.Number(pprof::line::kLine);
      place.column = line.Number(pprof::line::kColumn);
      if (place.file == pprof::kBytecodeFile)
        place = {.function = place.function, .bytecode_index = place.line};
    }
  }

  void ReadSample(const Message& in) {
    const std::vector<uint64_t> values = in.Numbers(pprof::sample::kValue);
    if (values.size() != root_.Parts(pprof::profile::kSampleType).size())
      throw std::invalid_argument("a sample has too many or too few values");
    if (static_cast<int64_t>(values[weight_index_]) < 0)
      throw std::invalid_argument(
          "it is a difference of profiles, with negative values");
    Sample sample = {.count = count_index_ ? values[*count_index_] : 1,
                     .weight = values[weight_index_]};
    for (const uint64_t id : in.Numbers(pprof::sample::kLocation))
      sample.locations.push_back(Find(locations_, id, "location"));
    for (const uint32_t location : sample.locations) {
      const size_t frames = profile_.locations[location].places.size();
      if (frames > frames_left_)
        throw std::invalid_argument(
            "it has more than 32 frames for each of its bytes");
      frames_left_ -= frames;
    }
    if (sample.locations.empty()) {
      sample.locations = {static_cast<uint32_t>(profile_.locations.size())};
      profile_.locations.emplace_back();
    }
    Thread thread;
    for (const auto part : in.Parts(pprof::sample::kLabel)) {
      const Message label(part);
      const std::string key = Text(label.Number(pprof::label::kKey));
      if (key == pprof::kThreadIdLabel)
        thread.id = label.Number(pprof::label::kNumber);
      if (key == pprof::kThreadNameLabel)
        thread.name = Text(label.Number(pprof::label::kText));
    }
    const auto [entry, is_new] =
        threads_.try_emplace({thread.id, thread.name}, profile_.threads.size());
    if (is_new) profile_.threads.push_back(thread);
    sample.thread = entry->second;
    profile_.samples.push_back(std::move(sample));
  }

  // pprof keeps comments when it merges profiles, but numbers locations anew.
  void ReadCode(const std::vector<std::string>& words) {
    std::vector<uint64_t> numbers(words.size());
    for (size_t i = 0; i < words.size(); ++i) {
      if (i != 2 && !absl::SimpleHexAtoi(words[i], &numbers[i])) return;
    }
    if (words.size() < 3 || !locations_.contains(numbers[0]) ||
        words[2].size() % 2 != 0 ||
        !std::ranges::all_of(words[2], absl::ascii_isxdigit))
      return;
    Location& location = profile_.locations[locations_[numbers[0]]];
    if (location.address != numbers[1]) return;
    location.instruction = absl::HexStringToBytes(words[2]);
    if (words.size() > 4) location.data = {numbers[3], numbers[4]};
    for (size_t i = 5; i + 1 < words.size(); i += 2)
      location.data.weights.emplace_back(numbers[i], numbers[i + 1]);
  }

  void ReadComment(const std::string& comment) {
    absl::string_view rest = comment;
    if (absl::ConsumePrefix(&rest, pprof::kVersionComment)) {
      if (uint32_t version = 0;
          !absl::SimpleAtoi(rest, &version) || version > pprof::kVersion) {
        throw std::invalid_argument(
            "it is of a later format than this unspool knows");
      }
    } else if (absl::ConsumePrefix(&rest, pprof::kProgramComment)) {
      profile_.program = std::string(rest);
    } else if (absl::ConsumePrefix(&rest, pprof::kCodeComment)) {
      ReadCode(absl::StrSplit(rest, ' '));
    } else {
      profile_.notes.push_back(comment);
    }
  }

  Message root_;
  Profile profile_;
  // Long stacks of long chains of inlined calls would take quadratic room.
  size_t frames_left_;
  size_t spent_ = 0;
  size_t weight_index_ = 0;
  std::optional<size_t> count_index_;
  // By ID.
  absl::flat_hash_map<uint64_t, uint32_t> mappings_;
  absl::flat_hash_map<uint64_t, uint32_t> locations_;
  absl::flat_hash_map<uint64_t, symbolize::Place> functions_;
  absl::flat_hash_map<std::pair<uint32_t, std::string>, uint32_t> threads_;
};

}  // namespace

absl::StatusOr<Profile> ReadPprof(std::string_view bytes) {
  const absl::StatusOr<std::string> plain =
      IsGzip(bytes) ? Gunzip(bytes) : std::string(bytes);
  if (!plain.ok()) return plain.status();
  try {
    return Reader(*plain).Read();
  } catch (const protozero::exception&) {
    return absl::DataLossError("it is not a pprof profile, or is damaged");
  } catch (const std::invalid_argument& error) {
    return absl::DataLossError(error.what());
  }
}

}  // namespace unspool::profile
