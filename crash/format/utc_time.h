// Signal-safe, which gmtime_r is not.
#ifndef UNSPOOL_CRASH_FORMAT_UTC_TIME_H_
#define UNSPOOL_CRASH_FORMAT_UTC_TIME_H_

#include <chrono>
#include <cstdint>
#include <string_view>

#include "base/text/text_writer.h"

namespace unspool::crash {

// ISO 8601: 2026-01-31T23:59:59Z, or 20260131T235959Z for a file's name.
inline void WriteUtcTime(TextWriter& out, uint64_t seconds,
                         bool is_compact = false) {
  constexpr uint64_t kDay = 24 * 60 * 60;
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(seconds / kDay)));
  const std::string_view dash = is_compact ? "" : "-";
  const std::string_view colon = is_compact ? "" : ":";
  out.Decimal(static_cast<int>(date.year()), 4).Put(dash);
  out.Decimal(static_cast<unsigned>(date.month()), 2).Put(dash);
  out.Decimal(static_cast<unsigned>(date.day()), 2).Put('T');
  out.Decimal(seconds % kDay / 3600, 2).Put(colon);
  out.Decimal(seconds % 3600 / 60, 2)
      .Put(colon)
      .Decimal(seconds % 60, 2)
      .Put('Z');
}

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_FORMAT_UTC_TIME_H_
