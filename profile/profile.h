// A profile, as all formats share it. It is close to pprof's.
#ifndef UNSPOOL_PROFILE_PROFILE_H_
#define UNSPOOL_PROFILE_PROFILE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "symbolize/place.h"

namespace unspool::profile {

// The paths of what is no file.
inline constexpr std::string_view kGeneratedPath = "[jit]";
inline constexpr std::string_view kAnonymousPath = "[anonymous]";

// How the name starts of a frame that stands for the missing root of a stack.
inline constexpr std::string_view kCutOffPrefix = "[cut off: ";

struct Mapping {
  std::string path = {};
  // Hexadecimal.
  std::string build_id = {};
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t file_offset = 0;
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
};

struct Thread {
  // 0 if unknown.
  uint32_t id = 0;
  std::string name = {};
};

struct Sample {
  // Innermost first.
  std::vector<uint32_t> locations = {};
  uint32_t thread = 0;
  uint64_t count = 0;
  uint64_t weight = 0;
};

struct Profile {
  bool counts_time() const { return unit == "nanoseconds"; }

  uint64_t TotalWeight() const;
  uint64_t TotalCount() const;

  // "12.3 ms", or "456 page-faults".
  std::string Amount(uint64_t weight) const;

  // The names of a location's functions for people, innermost first. There is
  // at least one: code with no name goes by that of its module.
  std::vector<std::string> NamesAt(const Location& location) const;
  bool IsGenerated(const Location& location) const;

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
};

// "12.3%"
std::string Percent(uint64_t part, uint64_t whole);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_PROFILE_H_
