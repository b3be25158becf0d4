#ifndef UNSPOOL_CLI_VERSION_H_
#define UNSPOOL_CLI_VERSION_H_

namespace unspool::cli {

inline constexpr char kVersion[] = "0.1.0";

}  // namespace unspool::cli

#endif  // UNSPOOL_CLI_VERSION_H_
