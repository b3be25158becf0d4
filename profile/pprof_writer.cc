#include <algorithm>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "base/escaping.h"
#include "base/utf8.h"
#include "profile/gzip.h"
#include "profile/pprof.h"
#include "profile/pprof_fields.h"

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
  explicit Writer(const Profile& profile) : profile_(profile) { Intern(""); }

  std::string Write() {
    WriteType(pprof::profile::kSampleType, "samples", "count");
    if (has_weights())
      WriteType(pprof::profile::kSampleType, profile_.event, profile_.unit);
    WriteType(pprof::profile::kPeriodType, profile_.event, profile_.unit);
    out_.add_int64(pprof::profile::kPeriod, profile_.period);
    out_.add_int64(pprof::profile::kTime, profile_.start_ns);
    out_.add_int64(pprof::profile::kDuration, profile_.duration_ns);
    for (const Sample& sample : profile_.samples) WriteSample(sample);
    WriteMappings();
    for (size_t i = 0; i < profile_.locations.size(); ++i) WriteLocation(i);
    WriteComments();
    for (const std::string& text : strings_)
      out_.add_string(pprof::profile::kString, AsUtf8(text));
    return std::move(bytes_);
  }

 private:
  bool has_weights() const { return profile_.event != "samples"; }

  int64_t Intern(const std::string& text) {
    const auto [entry, is_new] =
        string_numbers_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(text);
    return entry->second;
  }

  void WriteType(uint32_t field, const std::string& type,
                 const std::string& unit) {
    pbf_writer out(out_, field);
    out.add_int64(pprof::value_type::kType, Intern(type));
    out.add_int64(pprof::value_type::kUnit, Intern(unit));
  }

  void WriteSample(const Sample& sample) {
    pbf_writer out(out_, pprof::profile::kSample);
    std::vector<uint64_t> ids(sample.locations.begin(), sample.locations.end());
    for (uint64_t& id : ids) ++id;
    out.add_packed_uint64(pprof::sample::kLocation, ids.begin(), ids.end());
    const uint64_t values[] = {has_weights() ? sample.count : sample.weight,
                               sample.weight};
    out.add_packed_uint64(pprof::sample::kValue, values,
                          values + 1 + has_weights());
    const auto add_label = [&](const char* key, uint32_t field, int64_t value) {
      if (value == 0) return;
      pbf_writer label(out, pprof::sample::kLabel);
      label.add_int64(pprof::label::kKey, Intern(key));
      label.add_int64(field, value);
    };
    add_label(pprof::kThreadIdLabel, pprof::label::kNumber,
              profile_.threads[sample.thread].id);
    add_label(pprof::kThreadNameLabel, pprof::label::kText,
              Intern(profile_.threads[sample.thread].name));
  }

  void WriteMappings() {
    // A server that has the debug files names the mappings that lack these.
    std::vector<bool> has_functions(profile_.mappings.size());
    std::vector<bool> has_lines(profile_.mappings.size());
    for (const Location& location : profile_.locations) {
      if (!location.mapping || location.places.empty()) continue;
      has_functions[*location.mapping] = true;
      if (location.places[0].line != 0) has_lines[*location.mapping] = true;
    }
    // The program's comes first.
    std::vector<size_t> order(profile_.mappings.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_partition(order.begin(), order.end(), [&](size_t i) {
      return profile_.mappings[i].path == profile_.program;
    });
    for (const size_t i : order) {
      const Mapping& mapping = profile_.mappings[i];
      pbf_writer out(out_, pprof::profile::kMapping);
      out.add_uint64(pprof::mapping::kId, i + 1);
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
    out.add_int64(pprof::function::kName,
                  Intern(symbolize::Demangled(place.function)));
    // Where the two are equal, pprof tries to demangle, and strips what is in
    // brackets.
    if (place.function.starts_with("_Z"))
      out.add_int64(pprof::function::kSystemName, entry->first.first);
    out.add_int64(pprof::function::kFile, entry->first.second);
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
      out.add_uint64(pprof::location::kMapping, *location.mapping + 1);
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
