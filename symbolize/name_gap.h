// Why code has no name, though nothing is damaged.
#ifndef UNSPOOL_SYMBOLIZE_NAME_GAP_H_
#define UNSPOOL_SYMBOLIZE_NAME_GAP_H_

#include <cstdint>
#include <string>

namespace unspool::symbolize {

enum class NameGap : uint8_t {
  kNone,
  kNoDebugFile,
  kStrippedForGood,
  kVdso,
  kNoSymbol
};

// A sentence with no full stop.
inline std::string Explain(NameGap gap, const std::string& path) {
  switch (gap) {
    case NameGap::kNone:
      break;
    case NameGap::kNoDebugFile:
      return "'" + path + "' is stripped, and its debug file was not found";
    case NameGap::kStrippedForGood:
      return "'" + path +
             "' is stripped, and has no build ID to find a debug file by";
    case NameGap::kVdso:
      return "the kernel's vDSO has symbols only for its entry points";
    case NameGap::kNoSymbol:
      return "'" + path + "' has code that none of its symbols covers";
  }
  return "";
}

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_NAME_GAP_H_
