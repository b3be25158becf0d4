// Finds the unspool command, which libraries run as their helper. Signal-safe.
#ifndef UNSPOOL_BASE_OS_FIND_COMMAND_H_
#define UNSPOOL_BASE_OS_FIND_COMMAND_H_

#include <sys/stat.h>

#include <span>

namespace unspool {

// Returns 0, or why `path` is not of this type (S_IFREG or S_IFDIR) or does not
// allow this access. `status` gets what was checked.
int CheckPath(const char* path, mode_t type, int access, struct stat& status);

// Stores ../bin/unspool from libunspool.so, or else the one on PATH, or else
// "". It finds none once the process has changed its root or mount namespace,
// and takes none from PATH that would let another user in.
void FindCommand(std::span<char> storage);

// Stores NAME=VALUE for the one variable that a helper is given.
void WriteHelperVariable(std::span<char> storage);

}  // namespace unspool

#endif  // UNSPOOL_BASE_OS_FIND_COMMAND_H_
