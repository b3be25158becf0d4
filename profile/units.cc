#include "profile/units.h"

#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace unspool::profile {
namespace {

struct Spellings {
  // With a space on either side of each.
  const char* names;
  Unit unit;
};

// As in pprof's internal/measurement, where a kilobyte has 1,024 bytes.
constexpr Spellings kSpellings[] = {
    {" count sample unit ", {Quantity::kCount, 1}},
    {" ns nanosecond ", {Quantity::kTime, 1}},
    {" us μs microsecond ", {Quantity::kTime, 1e3}},
    {" ms millisecond ", {Quantity::kTime, 1e6}},
    {" s sec second ", {Quantity::kTime, 1e9}},
    {" minute ", {Quantity::kTime, 60e9}},
    {" hr hour ", {Quantity::kTime, 3600e9}},
    {" day ", {Quantity::kTime, 86400e9}},
    {" wk week ", {Quantity::kTime, 7 * 86400e9}},
    {" yr year ", {Quantity::kTime, 365 * 86400e9}},
    {" b byte ", {Quantity::kBytes, 1}},
    {" kb kbyte kilobyte ", {Quantity::kBytes, 0x1p10}},
    {" mb mbyte megabyte ", {Quantity::kBytes, 0x1p20}},
    {" gb gbyte gigabyte ", {Quantity::kBytes, 0x1p30}},
    {" tb tbyte terabyte ", {Quantity::kBytes, 0x1p40}},
    {" pb pbyte petabyte ", {Quantity::kBytes, 0x1p50}}};

}  // namespace

Unit UnitNamed(const std::string& name) {
  if (name.empty()) return {Quantity::kCount};
  for (const CountUnit& unit : kCountUnits) {
    if (name == unit.name)
      return {Quantity::kCount, 1 / static_cast<double>(unit.per_event)};
  }
  std::string singular = absl::AsciiStrToLower(name);
  if (singular.size() > 2 && singular.ends_with('s') && singular != "μs")
    singular.pop_back();
  if (absl::StrContains(singular, ' ')) return {};
  for (const auto& [names, unit] : kSpellings) {
    if (absl::StrContains(names, " " + singular + " ")) return unit;
  }
  return {};
}

std::string DecimalCount(uint64_t value, const std::string& unit) {
  for (const auto& [name, per_event] : kCountUnits) {
    if (unit != name) continue;
    if (value % per_event == 0) return absl::StrCat(value / per_event);
    // The 1 in front keeps the zeros that follow the point.
    const std::string digits = absl::StrCat(per_event + value % per_event);
    return absl::StrCat(value / per_event, ".",
                        digits.substr(1, digits.find_last_not_of('0')));
  }
  return absl::StrCat(value);
}

std::string DescribeTime(double nanoseconds) {
  if (nanoseconds >= 1e9) return absl::StrFormat("%.2f s", nanoseconds / 1e9);
  if (nanoseconds >= 1e5 || nanoseconds == 0)
    return absl::StrFormat("%.1f ms", nanoseconds / 1e6);
  return nanoseconds >= 1e3 ? absl::StrFormat("%.1f us", nanoseconds / 1e3)
                            : absl::StrFormat("%.0f ns", nanoseconds);
}

std::string DescribeBytes(double bytes) {
  constexpr const char* kNames[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
  size_t step = 0;
  for (; bytes >= 1024 && step + 1 < std::size(kNames); ++step) bytes /= 1024;
  return absl::StrFormat("%.*f %s", step == 0 ? 0 : 2, bytes, kNames[step]);
}

}  // namespace unspool::profile
