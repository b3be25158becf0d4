// The field numbers of pprof's profile.proto, and what unspool adds to it.
// docs/profile-formats.md describes that. Later readers must take every
// version.
#ifndef UNSPOOL_PROFILE_FORMAT_PPROF_FIELDS_H_
#define UNSPOOL_PROFILE_FORMAT_PPROF_FIELDS_H_

#include <algorithm>
#include <cstdint>
#include <string>

namespace unspool::profile::pprof {

// NOLINTBEGIN(readability-identifier-naming)
namespace profile {
enum : uint32_t {
  kSampleType = 1,
  kSample,
  kMapping,
  kLocation,
  kFunction,
  kString,
  kDropFrames,
  kKeepFrames,
  kTime,
  kDuration,
  kPeriodType,
  kPeriod,
  kComment,
  kDefaultSampleType,
  kDocUrl
};
}
namespace value_type {
enum : uint32_t { kType = 1, kUnit };
}
namespace sample {
enum : uint32_t { kLocation = 1, kValue, kLabel };
}
namespace label {
enum : uint32_t { kKey = 1, kText, kNumber, kUnit };
}
namespace mapping {
enum : uint32_t {
  kId = 1,
  kStart,
  kLimit,
  kFileOffset,
  kFile,
  kBuildId,
  kHasFunctions,
  kHasFiles,
  kHasLines,
  kHasInlines
};
}
namespace location {
enum : uint32_t { kId = 1, kMapping, kAddress, kLine };
}
namespace line {
enum : uint32_t { kFunction = 1, kLine, kColumn };
}
namespace function {
enum : uint32_t { kId = 1, kName, kSystemName, kFile, kStartLine };
}
// NOLINTEND(readability-identifier-naming)

inline constexpr char kThreadIdLabel[] = "thread_id";
inline constexpr char kThreadNameLabel[] = "thread_name";

// The file of a function whose lines are bytecode indexes.
inline constexpr char kBytecodeFile[] = "[bytecode]";

// pprof does not show comments that start with #.
inline constexpr uint32_t kVersion = 1;
inline constexpr char kVersionComment[] = "#unspool-version ";
inline constexpr char kProgramComment[] = "#unspool-program ";
// The true name of a type that is written as WithoutHyphens gives it.
inline constexpr char kTypeComment[] = "#unspool-type ";
// LOCATION ADDRESS BYTES [LOWEST HIGHEST [ADDRESS WEIGHT]...], in hexadecimal.
inline constexpr char kCodeComment[] = "#unspool-code ";

// Pyroscope refuses a profile that has a hyphen in a sample type.
inline std::string WithoutHyphens(std::string type) {
  std::ranges::replace(type, '-', '_');
  return type;
}

}  // namespace unspool::profile::pprof

#endif  // UNSPOOL_PROFILE_FORMAT_PPROF_FIELDS_H_
