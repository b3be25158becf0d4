#include <algorithm>
#include <numeric>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/text/escaping.h"
#include "base/text/utf8.h"
#include "profile/format/gzip.h"
#include "profile/format/pprof.h"
#include "profile/format/pprof_fields.h"
#include "symbolize/names/demangler.h"

namespace unspool::profile {
namespace {

using protozero::pbf_writer;

// Strict readers refuse a string that is not UTF-8.
std::string AsUtf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t size = FirstCharacter(text).size;
    valid += size != 0 ? std::string(text.substr(0, size))
                       : Escaped(text.substr(0, 1));
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return valid;
}

class Writer {
 public:
  explicit Writer(const Profile& profile)
      : profile_(profile), types_(profile.sample_types) {
    Intern("");
    if (types_.empty()) {
      if (profile.event != "samples") types_.push_back({"samples", "count"});
      types_.push_back({profile.event, profile.unit});
    }
    for (const ValueType& type : types_) type_names_.insert(type.name);
  }

  std::string Write() {
    WriteTypes();
    out_.add_int64(pprof::profile::kPeriod, profile_.period);
    out_.add_int64(pprof::profile::kTime, profile_.start_ns);
    out_.add_int64(pprof::profile::kDuration, profile_.duration_ns);
    for (const Sample& sample : profile_.samples) WriteSample(sample);
    WriteMappings();
    for (size_t i = 0; i < profile_.locations.size(); ++i) WriteLocation(i);
    WriteComments();
    AddText(out_, pprof::profile::kDropFrames, profile_.drop_frames);
    AddText(out_, pprof::profile::kKeepFrames, profile_.keep_frames);
    AddText(out_, pprof::profile::kDocUrl, profile_.doc_url);
    for (const std::string& text : strings_)
      out_.add_string(pprof::profile::kString, AsUtf8(text));
    return std::move(bytes_);
  }

 private:
  int64_t Intern(const std::string& text) {
    const auto [entry, is_new] =
        string_numbers_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(text);
    return entry->second;
  }

  void AddText(pbf_writer& out, uint32_t field, const std::string& text) {
    if (!text.empty()) out.add_int64(field, Intern(text));
  }

  // A type keeps its hyphens if it would otherwise take another type's name.
  std::string NameOf(const ValueType& type) {
    std::string plain = pprof::WithoutHyphens(type.name);
    if (plain == type.name || !type_names_.insert(plain).second)
      return renamed_types_.contains(type.name) ? plain : type.name;
    renamed_types_.insert(type.name);
    return plain;
  }

  void WriteType(uint32_t field, const ValueType& type) {
    pbf_writer out(out_, field);
    out.add_int64(pprof::value_type::kType, Intern(NameOf(type)));
    out.add_int64(pprof::value_type::kUnit, Intern(type.unit));
  }

  void WriteTypes() {
    for (const ValueType& type : types_)
      WriteType(pprof::profile::kSampleType, type);
    WriteType(pprof::profile::kPeriodType,
              profile_.period_type.value_or(
                  ValueType{profile_.event, profile_.unit}));
    // With no default, readers take the last.
    if (profile_.chosen_type + 1 < profile_.sample_types.size())
      AddText(out_, pprof::profile::kDefaultSampleType,
              NameOf(types_[profile_.chosen_type]));
  }

  std::vector<int64_t> ValuesOf(const Sample& sample) const {
    if (!profile_.sample_types.empty()) return sample.values;
    if (types_.size() == 1) return {sample.signed_weight()};
    return {static_cast<int64_t>(sample.count), sample.signed_weight()};
  }

  void WriteLabel(pbf_writer& sample, const Label& label) {
    pbf_writer out(sample, pprof::sample::kLabel);
    AddText(out, pprof::label::kKey, label.key);
    AddText(out, pprof::label::kText, label.text);
    if (label.number != 0) out.add_int64(pprof::label::kNumber, label.number);
    AddText(out, pprof::label::kUnit, label.unit);
  }

  void WriteSample(const Sample& sample) {
    pbf_writer out(out_, pprof::profile::kSample);
    std::vector<uint64_t> ids(sample.locations.begin(), sample.locations.end());
    for (uint64_t& id : ids) ++id;
    out.add_packed_uint64(pprof::sample::kLocation, ids.begin(), ids.end());
    const std::vector<int64_t> values = ValuesOf(sample);
    out.add_packed_int64(pprof::sample::kValue, values.begin(), values.end());
    const Thread& thread = profile_.threads[sample.thread];
    if (thread.id != 0)
      WriteLabel(out, {.key = pprof::kThreadIdLabel, .number = thread.id});
    if (!thread.name.empty())
      WriteLabel(out, {pprof::kThreadNameLabel, thread.name});
    for (const Label& label : profile_.label_sets[sample.label_set])
      WriteLabel(out, label);
  }

  void WriteMappings() {
    // A server that has the debug files names the mappings that lack these.
    std::vector<bool> has_functions(profile_.mappings.size());
    std::vector<bool> has_lines(profile_.mappings.size());
    for (const Location& location : profile_.locations) {
      if (!location.mapping || location.places.empty() ||
          location.is_named_by_offset)
        continue;
      has_functions[*location.mapping] = true;
      if (location.places[0].line != 0) has_lines[*location.mapping] = true;
    }
    // The program's comes first.
    std::vector<size_t> order(profile_.mappings.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_partition(order.begin(), order.end(), [&](size_t i) {
      return profile_.mappings[i].path == profile_.program;
    });
    // Parca wants IDs to count from 1, in the order of the file.
    mapping_ids_.resize(order.size());
    uint64_t id = 0;
    for (const size_t i : order) {
      mapping_ids_[i] = ++id;
      const Mapping& mapping = profile_.mappings[i];
      pbf_writer out(out_, pprof::profile::kMapping);
      out.add_uint64(pprof::mapping::kId, id);
      out.add_uint64(pprof::mapping::kStart, mapping.start);
      out.add_uint64(pprof::mapping::kLimit, mapping.end);
      out.add_uint64(pprof::mapping::kFileOffset, mapping.file_offset);
      out.add_int64(pprof::mapping::kFile, Intern(mapping.path));
      out.add_int64(pprof::mapping::kBuildId, Intern(mapping.build_id));
      out.add_bool(pprof::mapping::kHasFunctions, has_functions[i]);
      for (const uint32_t field :
           {pprof::mapping::kHasFiles, pprof::mapping::kHasLines,
            pprof::mapping::kHasInlines})
        out.add_bool(field, has_lines[i]);
    }
  }

  uint64_t FunctionOf(const symbolize::Place& place) {
    const std::string file =
        place.bytecode_index ? pprof::kBytecodeFile : place.file;
    const auto [entry, is_new] = functions_.try_emplace(
        {Intern(place.function), Intern(file)}, functions_.size() + 1);
    if (!is_new) return entry->second;
    pbf_writer out(out_, pprof::profile::kFunction);
    out.add_uint64(pprof::function::kId, entry->second);
    const std::string shown = symbolize::Demangled(place.function);
    out.add_int64(pprof::function::kName, Intern(shown));
    // Where the two are equal, pprof tries to demangle, and strips what is in
    // brackets.
    if (place.function.starts_with("_Z") ||
        (place.function.starts_with("_R") && shown != place.function))
      out.add_int64(pprof::function::kSystemName, entry->first.first);
    out.add_int64(pprof::function::kFile, entry->first.second);
    if (const auto start = profile_.start_lines.find({place.function, file});
        start != profile_.start_lines.end())
      out.add_int64(pprof::function::kStartLine, start->second);
    return entry->second;
  }

  void WriteLocation(size_t index) {
    const Location& location = profile_.locations[index];
    std::vector<uint64_t> functions;
    functions.reserve(location.places.size());
    for (const symbolize::Place& place : location.places)
      functions.push_back(FunctionOf(place));
    pbf_writer out(out_, pprof::profile::kLocation);
    out.add_uint64(pprof::location::kId, index + 1);
    if (location.mapping)
      out.add_uint64(pprof::location::kMapping,
                     mapping_ids_[*location.mapping]);
    out.add_uint64(pprof::location::kAddress, location.address);
    for (size_t i = 0; i < functions.size(); ++i) {
      pbf_writer line(out, pprof::location::kLine);
      line.add_uint64(pprof::line::kFunction, functions[i]);
      line.add_int64(
          pprof::line::kLine,
          location.places[i].bytecode_index.value_or(location.places[i].line));
      if (location.places[i].column != 0)
        line.add_int64(pprof::line::kColumn, location.places[i].column);
    }
  }

  void WriteComments() {
    const auto add = [&](const std::string& text) {
      out_.add_int64(pprof::profile::kComment, Intern(text));
    };
    add(absl::StrCat(pprof::kVersionComment, pprof::kVersion));
    add(pprof::kProgramComment + profile_.program);
    for (const std::string& name : renamed_types_)
      add(pprof::kTypeComment + name);
    for (const std::string& note : profile_.notes) add(note);
    for (size_t i = 0; i < profile_.locations.size(); ++i) {
      const Location& location = profile_.locations[i];
      if (location.instruction.empty()) continue;
      std::string text =
          absl::StrCat(pprof::kCodeComment, absl::Hex(i + 1), " ",
                       absl::Hex(location.address), " ",
                       absl::BytesToHexString(location.instruction));
      if (!location.data.weights.empty())
        absl::StrAppend(&text, " ", absl::Hex(location.data.lowest), " ",
                        absl::Hex(location.data.highest));
      for (const auto& [address, weight] : location.data.weights)
        absl::StrAppend(&text, " ", absl::Hex(address), " ", absl::Hex(weight));
      add(text);
    }
  }

  const Profile& profile_;
  std::vector<ValueType> types_;
  std::set<std::string> type_names_;
  std::set<std::string> renamed_types_;
  std::vector<uint64_t> mapping_ids_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  std::vector<std::string> strings_;
  absl::flat_hash_map<std::string, int64_t> string_numbers_;
  // By name and file.
  absl::flat_hash_map<std::pair<int64_t, int64_t>, uint64_t> functions_;
};

}  // namespace

std::string WritePprof(const Profile& profile) {
  return Gzip(Writer(profile).Write());
}

}  // namespace unspool::profile
