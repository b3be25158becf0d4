// The units that profiles name, and what they stand for.
#ifndef UNSPOOL_PROFILE_UNITS_H_
#define UNSPOOL_PROFILE_UNITS_H_

#include <cstdint>
#include <string>

namespace unspool::profile {

enum class Quantity : uint8_t { kCount, kTime, kBytes, kUnknown };

struct Unit {
  Quantity quantity = Quantity::kUnknown;
  // In events, nanoseconds or bytes.
  double size = 1;
};

// Takes the spellings that pprof does.
Unit UnitNamed(const std::string& name);

// pprof's values are whole, so a count with a fraction is kept in a smaller
// unit.
struct CountUnit {
  const char* name;
  uint64_t per_event;
};

inline constexpr CountUnit kCountUnits[] = {{"count", 1},
                                            {"thousandths", 1'000},
                                            {"millionths", 1'000'000},
                                            {"billionths", 1'000'000'000}};

// The exact number of events, such as "12" or "1.5". In a unit that is no
// fraction, it is `value` itself.
std::string DecimalCount(uint64_t value, const std::string& unit);

// "12.3 ms"
std::string DescribeTime(double nanoseconds);
// "1.50 MiB"
std::string DescribeBytes(double bytes);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_UNITS_H_
