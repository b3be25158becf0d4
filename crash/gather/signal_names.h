// The names of crash signals and of their codes. Signal-safe.
#ifndef UNSPOOL_CRASH_GATHER_SIGNAL_NAMES_H_
#define UNSPOOL_CRASH_GATHER_SIGNAL_NAMES_H_

#include <string_view>

namespace unspool::crash {

// Both are empty for what they do not know.
std::string_view SignalName(int signal);
std::string_view SignalCodeName(int signal, int code);

}  // namespace unspool::crash

#endif  // UNSPOOL_CRASH_GATHER_SIGNAL_NAMES_H_
