// A profile, as all formats share it. It is close to pprof's.
#ifndef UNSPOOL_PROFILE_PROFILE_H_
#define UNSPOOL_PROFILE_PROFILE_H_

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profile/units.h"
#include "symbolize/name_gap.h"
#include "symbolize/place.h"

namespace unspool::profile {

// The paths of what is no file.
inline constexpr std::string_view kGeneratedPath = "[jit]";
inline constexpr std::string_view kAnonymousPath = "[anonymous]";
// As perf calls it.
inline constexpr std::string_view kKernelPath = "[kernel.kallsyms]";

// The labels of a profile of several processes.
inline constexpr char kProcessIdLabel[] = "process_id";
inline constexpr char kProcessNameLabel[] = "process_name";

// How the name starts of a frame that stands for the missing root of a stack.
inline constexpr std::string_view kCutOffPrefix = "[cut off: ";

struct Mapping {
  std::string path = {};
  // Hexadecimal.
  std::string build_id = {};
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
  // Only while recording.
  symbolize::NameGap gap = symbolize::NameGap::kNone;
};

// What the instruction of a memory event touched.
struct DataAddresses {
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  // Address and weight, of a few.
  std::vector<std::pair<uint64_t, uint64_t>> weights = {};
};

struct Location {
  // Inside the call, for a return address.
  uint64_t address = 0;
  std::optional<uint32_t> mapping = {};
  // Functions are as the linker knows them.
  symbolize::Places places = {};
  // Only where samples landed. The bytes start with the instruction.
  std::string instruction = {};
  DataAddresses data = {};
  // Its function has no symbol, and goes by its place in the module.
  bool is_named_by_offset = false;
};

struct Thread {
  // 0 if unknown.
  uint32_t id = 0;
  std::string name = {};
};

// It has a text or a number.
struct Label {
  std::string key = {};
  std::string text = {};
  int64_t number = 0;
  std::string unit = {};

  auto operator<=>(const Label&) const = default;
};

// pprof's -diff_base puts it on the samples that it subtracts.
inline Label BaseLabel() { return {"pprof::base", "true"}; }

struct ValueType {
  std::string name = {};
  std::string unit = {};

  bool operator==(const ValueType&) const = default;
};

struct Sample {
  int64_t signed_weight() const {
    return static_cast<int64_t>(is_negative ? -weight : weight);
  }

  // Innermost first. Another profiler's sample may have none.
  std::vector<uint32_t> locations = {};
  uint32_t thread = 0;
  // 0 if the file does not say how many samples this stands for.
  uint64_t count = 0;
  uint64_t weight = 0;
  // In a difference of profiles, whether the weight is taken away.
  bool is_negative = false;
  uint32_t label_set = 0;
  // One for each of the profile's sample types.
  std::vector<int64_t> values = {};
};

struct Profile {
  bool counts_time() const {
    return UnitNamed(unit).quantity == Quantity::kTime;
  }

  // Takes the event, the unit and the weights from one of `sample_types`.
  void ChooseSampleType(size_t index);

  // Negative weights count by their size, as in pprof.
  uint64_t TotalWeight() const;
  uint64_t TotalCount() const;
  bool HasNegativeWeights() const;

  // "12.3 ms", "1.50 MiB", or "456 page-faults".
  std::string Amount(uint64_t weight) const;
  // The same with what it is of, as in "12.3 ms of cpu time".
  std::string AmountOfEvent(uint64_t weight) const;

  // The notes for people, with what else they need to read the figures.
  std::vector<std::string> ShownNotes() const;

  // The names of a location's functions for people, innermost first. There is
  // at least one: code with no name goes by that of its module.
  std::vector<std::string> NamesAt(const Location& location) const;
  bool IsGenerated(const Location& location) const;
  bool IsInKernel(const Location& location) const {
    return location.mapping && mappings[*location.mapping].path == kKernelPath;
  }

  std::string program = {};
  // What the weights count, and in which unit.
  std::string event = "samples";
  std::string unit = "count";
  // The weight of a sample at the rate that was asked for.
  uint64_t period = 1;
  int64_t start_ns = 0;
  int64_t duration_ns = 0;
  // Sentences, such as on lost samples.
  std::vector<std::string> notes = {};

  std::vector<Mapping> mappings = {};
  std::vector<Location> locations = {};
  // At least one.
  std::vector<Thread> threads = {{}};
  std::vector<Sample> samples = {};
  // The labels that samples have besides their thread's. At least one.
  std::vector<std::vector<Label>> label_sets = {std::vector<Label>()};

  // Empty if samples have only a count and a weight. The sizes of each type's
  // values add up to less than 2^63.
  std::vector<ValueType> sample_types = {};
  size_t chosen_type = 0;
  // What `period` is in, if that is not the event and its unit.
  std::optional<ValueType> period_type = {};

  // These only pass from one pprof file to the next.
  std::string drop_frames = {};
  std::string keep_frames = {};
  std::string doc_url = {};
  // By function and file.
  std::map<std::pair<std::string, std::string>, int64_t> start_lines = {};
};

inline uint64_t Magnitude(int64_t value) {
  return value < 0 ? -static_cast<uint64_t>(value) : value;
}

// "12.3%"
std::string Percent(uint64_t part, uint64_t whole);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_PROFILE_H_
