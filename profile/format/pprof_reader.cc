#include <algorithm>
#include <protozero/exception.hpp>
#include <stdexcept>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "profile/format/gzip.h"
#include "profile/format/pprof.h"
#include "profile/format/pprof_fields.h"
#include "profile/format/pprof_message.h"
#include "symbolize/hex.h"

namespace unspool::profile {
namespace {

using pprof::Message;

class Reader {
 public:
  explicit Reader(std::string_view bytes)
      : root_(bytes), frames_left_(32 * bytes.size()) {}

  Profile Read() {
    ReadTypes();
    if (!Text(0).empty())
      throw std::invalid_argument("its first string is not empty");
    profile_.period = root_.Number(pprof::profile::kPeriod);
    profile_.drop_frames = Text(root_.Number(pprof::profile::kDropFrames));
    profile_.keep_frames = Text(root_.Number(pprof::profile::kKeepFrames));
    profile_.doc_url = Text(root_.Number(pprof::profile::kDocUrl));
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
    CountSamples();
    const size_t chosen = DefaultType();
    if (!profile_.mappings.empty())
      profile_.program = profile_.mappings[0].path;
    for (const uint64_t comment : root_.Numbers(pprof::profile::kComment))
      ReadComment(Text(comment));
    RestoreHyphens();
    profile_.ChooseSampleType(chosen);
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

  template <typename Table>
  static void Define(Table& table, uint64_t id,
                     const typename Table::mapped_type& value,
                     const char* what) {
    if (id == 0)
      throw std::invalid_argument(absl::StrCat("a ", what, " has no ID"));
    if (!table.try_emplace(id, value).second)
      throw std::invalid_argument(
          absl::StrCat("two ", what, "s have the ID ", id,
                       "; to join profiles, use 'pprof -proto'"));
  }

  // A small file can refer to a long string very often.
  void Spend(size_t bytes) {
    constexpr size_t kMaxBytes = size_t{2} << 30;
    if ((spent_ += bytes) > kMaxBytes)
      throw std::invalid_argument("it expands to more than 2 GiB");
  }

  std::string Text(uint64_t number) {
    const auto& strings = root_.Parts(pprof::profile::kString);
    if (number >= strings.size())
      throw std::invalid_argument(absl::StrCat("there is no string ", number));
    Spend(strings[number].size());
    return std::string(strings[number]);
  }

  ValueType ReadType(const Message& in) {
    Spend(sizeof(ValueType));
    return {Text(in.Number(pprof::value_type::kType)),
            Text(in.Number(pprof::value_type::kUnit))};
  }

  void ReadTypes() {
    for (const auto part : root_.Parts(pprof::profile::kSampleType))
      profile_.sample_types.push_back(ReadType(Message(part)));
    if (profile_.sample_types.empty())
      throw std::invalid_argument("it has no sample type");
    totals_.resize(profile_.sample_types.size());
    const auto& period_types = root_.Parts(pprof::profile::kPeriodType);
    if (!period_types.empty())
      profile_.period_type = ReadType(Message(period_types.back()));
  }

  // As in pprof, it is the first with the name that is given, or else the last.
  size_t DefaultType() {
    const std::string name =
        Text(root_.Number(pprof::profile::kDefaultSampleType));
    const std::vector<ValueType>& types = profile_.sample_types;
    const auto found = std::ranges::find(types, name, &ValueType::name);
    return name.empty() || found == types.end() ? types.size() - 1
                                                : found - types.begin();
  }

  // A heap profile has no number of samples, and a difference has no true one.
  void CountSamples() {
    const std::vector<ValueType>& types = profile_.sample_types;
    const size_t index =
        std::ranges::find_if(
            types,
            [](const ValueType& type) {
              const Unit unit = UnitNamed(type.unit);
              return (type.name == "samples" || type.name == "sample") &&
                     unit.quantity == Quantity::kCount && unit.size == 1;
            }) -
        types.begin();
    if (index == types.size() ||
        std::ranges::any_of(profile_.samples, [&](const Sample& sample) {
          return sample.values[index] < 0;
        }))
      return;
    for (Sample& sample : profile_.samples) sample.count = sample.values[index];
  }

  void ReadMapping(const Message& in) {
    Spend(sizeof(Mapping));
    Define(mappings_, in.Number(pprof::mapping::kId), profile_.mappings.size(),
           "mapping");
    profile_.mappings.push_back({Text(in.Number(pprof::mapping::kFile)),
                                 Text(in.Number(pprof::mapping::kBuildId)),
                                 in.Number(pprof::mapping::kStart),
                                 in.Number(pprof::mapping::kLimit),
                                 in.Number(pprof::mapping::kFileOffset)});
  }

  void ReadFunction(const Message& in) {
    const std::string linked = Text(in.Number(pprof::function::kSystemName));
    const std::string name = Text(in.Number(pprof::function::kName));
    Spend(sizeof(symbolize::Place));
    const symbolize::Place place = {
        name.empty() || linked.starts_with("_Z") ? linked : name,
        Text(in.Number(pprof::function::kFile))};
    Define(functions_, in.Number(pprof::function::kId), place, "function");
    if (const uint64_t line = in.Number(pprof::function::kStartLine))
      profile_.start_lines[{place.function, place.file}] =
          static_cast<int64_t>(line);
  }

  void ReadLocation(const Message& in) {
    Spend(sizeof(Location));
    Define(locations_, in.Number(pprof::location::kId),
           profile_.locations.size(), "location");
    Location& location = profile_.locations.emplace_back(
        Location{in.Number(pprof::location::kAddress)});
    // pprof takes the ID of a missing mapping for none.
    if (const auto found = mappings_.find(in.Number(pprof::location::kMapping));
        found != mappings_.end())
      location.mapping = found->second;
    for (const auto part : in.Parts(pprof::location::kLine)) {
      const Message line(part);
      const uint64_t id = line.Number(pprof::line::kFunction);
      symbolize::Place& place = location.places.emplace_back(
          id != 0 ? Find(functions_, id, "function") : symbolize::Place{});
      Spend(sizeof place + place.function.size() + place.file.size());
      // Some profilers give a negative number for an unknown line.
      const uint64_t number = line.Number(pprof::line::kLine);
      place.line = number <= UINT32_MAX ? number : 0;
      place.column = line.Number(pprof::line::kColumn);
      if (place.file == pprof::kBytecodeFile)
        place = {.function = place.function, .bytecode_index = place.line};
    }
  }

  std::vector<int64_t> ReadValues(const Message& in) {
    const std::vector<uint64_t> numbers = in.Numbers(pprof::sample::kValue);
    if (numbers.size() != totals_.size())
      throw std::invalid_argument("a sample has too many or too few values");
    std::vector<int64_t> values(numbers.begin(), numbers.end());
    for (size_t i = 0; i < values.size(); ++i) {
      if ((totals_[i] += Magnitude(values[i])) > INT64_MAX)
        throw std::invalid_argument("its values add up to 2^63 or more");
    }
    return values;
  }

  void ReadLabels(const Message& in, Sample& sample) {
    Thread thread;
    std::vector<Label> labels;
    for (const auto part : in.Parts(pprof::sample::kLabel)) {
      const Message fields(part);
      Label label = {Text(fields.Number(pprof::label::kKey)),
                     Text(fields.Number(pprof::label::kText)),
                     static_cast<int64_t>(fields.Number(pprof::label::kNumber)),
                     Text(fields.Number(pprof::label::kUnit))};
      // Parca refuses a label that has no key.
      if (label.key.empty()) continue;
      if (label.key == pprof::kThreadIdLabel && thread.id == 0 &&
          label.number > 0 && label.number <= UINT32_MAX) {
        thread.id = label.number;
      } else if (label.key == pprof::kThreadNameLabel && thread.name.empty() &&
                 !label.text.empty()) {
        thread.name = label.text;
      } else {
        Spend(sizeof label);
        labels.push_back(std::move(label));
      }
    }
    const auto [entry, is_new] =
        threads_.try_emplace({thread.id, thread.name}, profile_.threads.size());
    if (is_new) profile_.threads.push_back(thread);
    sample.thread = entry->second;
    const auto [set, is_new_set] =
        label_sets_.try_emplace(labels, profile_.label_sets.size());
    if (is_new_set) profile_.label_sets.push_back(std::move(labels));
    sample.label_set = set->second;
  }

  void ReadSample(const Message& in) {
    Sample sample = {.values = ReadValues(in)};
    for (const uint64_t id : in.Numbers(pprof::sample::kLocation))
      sample.locations.push_back(Find(locations_, id, "location"));
    Spend(sizeof sample + sample.values.size() * sizeof(int64_t) +
          sample.locations.size() * sizeof(uint32_t));
    for (const uint32_t location : sample.locations) {
      const size_t frames = profile_.locations[location].places.size();
      if (frames > frames_left_)
        throw std::invalid_argument(
            "it has more than 32 frames for each of its bytes");
      frames_left_ -= frames;
    }
    ReadLabels(in, sample);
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
    location.instruction = symbolize::BytesOfHex(std::string(words[2]));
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
    } else if (absl::ConsumePrefix(&rest, pprof::kTypeComment)) {
      true_type_names_[pprof::WithoutHyphens(std::string(rest))] =
          std::string(rest);
    } else if (absl::ConsumePrefix(&rest, pprof::kCodeComment)) {
      ReadCode(absl::StrSplit(rest, ' '));
    } else {
      profile_.notes.push_back(comment);
    }
  }

  void RestoreHyphens() {
    const auto restore = [&](ValueType& type) {
      const auto found = true_type_names_.find(type.name);
      if (found != true_type_names_.end()) type.name = found->second;
    };
    std::ranges::for_each(profile_.sample_types, restore);
    if (profile_.period_type) restore(*profile_.period_type);
  }

  Message root_;
  Profile profile_;
  // Long stacks of long chains of inlined calls would take quadratic room.
  size_t frames_left_;
  size_t spent_ = 0;
  // For each sample type, the sum of the sizes of its values.
  std::vector<uint64_t> totals_;
  absl::flat_hash_map<std::string, std::string> true_type_names_;
  std::map<std::vector<Label>, uint32_t> label_sets_ = {
      {std::vector<Label>(), 0}};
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
