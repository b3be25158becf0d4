// Starts the unspool command as the collector of a program's own profile.
#ifndef UNSPOOL_PROFILE_INSIDE_COLLECTOR_START_H_
#define UNSPOOL_PROFILE_INSIDE_COLLECTOR_START_H_

#include <unspool/profile.h>

#include <span>
#include <string_view>

namespace unspool::profile {

// Stores the cause in `message`, and returns `error`.
int Refuse(int error, std::span<char> message, std::string_view text,
           std::string_view more = "");

// Returns 0 or an errno value. `reply` gets the configuration or the cause.
int StartCollector(const unspool_profile_options& options,
                   std::span<char> reply);

}  // namespace unspool::profile

#endif  // UNSPOOL_PROFILE_INSIDE_COLLECTOR_START_H_
