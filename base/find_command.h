// Finds the unspool command, which libraries run as their helper. Signal-safe.
#ifndef UNSPOOL_BASE_FIND_COMMAND_H_
#define UNSPOOL_BASE_FIND_COMMAND_H_

#include <sys/types.h>

#include <span>
#include <string_view>

namespace unspool {

// Returns 0, or why `path` is not of this type (S_IFREG or S_IFDIR) or does not
// allow this access.
int CheckPath(const char* path, mode_t type, int access);

// Stores ../bin/unspool from `core_path` if that is libunspool.so, or else the
// one on PATH, or else "".
void FindCommand(std::string_view core_path, std::span<char> storage);

}  // namespace unspool

#endif  // UNSPOOL_BASE_FIND_COMMAND_H_
