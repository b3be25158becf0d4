// The client is loaded only when it is asked for, since it brings curl and some
// thirty other libraries.
#include "cli/symbolize/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/environment.h"
#include "cli/terminal.h"

namespace unspool::cli {
namespace {

// As <elfutils/debuginfod.h> declares them, from 0.179 on.
struct Client;
struct ClientLibrary {
  Client* (*begin)();
  void (*end)(Client*);
  void (*set_progressfn)(Client*, int (*)(Client*, long done, long total));
  const char* (*get_url)(Client*);
  int (*find_debuginfo)(Client*, const char* build_id, int size, char** path);
};

// The callback has no argument for it. There is one download at a time.
struct Download {
  const ClientLibrary* library;
  std::string name;
  bool is_announced = false;
  bool has_counted = false;
} download;

int ShowProgress(Client* client, long done, long total) {
  // It is also called while the cache is cleaned, and while servers are asked.
  if (download.library->get_url(client) == nullptr) return 0;
  if (!std::exchange(download.is_announced, true))
    Say("downloading the debug file of '" + download.name + "'");
  if (isatty(STDERR_FILENO) != 0 && total > 0) {
    std::fprintf(stderr, "\r  %.1f of %.1f MB", static_cast<double>(done) / 1e6,
                 static_cast<double>(total) / 1e6);
    download.has_counted = true;
  }
  return 0;
}

std::string Fetch(const ClientLibrary& library, const std::string& build_id,
                  const std::string& name) {
  Client* const client = library.begin();
  if (client == nullptr) {
    Say("the debuginfod client cannot start");
    return "";
  }
  download = {&library, name};
  library.set_progressfn(client, ShowProgress);
  char* path = nullptr;
  const int descriptor = library.find_debuginfo(
      client, build_id.data(), static_cast<int>(build_id.size()), &path);
  library.end(client);
  if (download.has_counted) std::fputc('\n', stderr);
  if (descriptor < 0) {
    Say(descriptor == -ENOENT
            ? "no debuginfod server has the debug file of '" + name + "'"
            : "cannot download the debug file of '" + name +
                  "': " + std::strerror(-descriptor));
    return "";
  }
  close(descriptor);
  std::string result = path;
  std::free(path);
  return result;
}

}  // namespace

absl::StatusOr<symbolize::Downloader> MakeDebuginfodDownloader() {
  if (Variable("DEBUGINFOD_URLS").find_first_not_of(' ') ==
      std::string_view::npos)
    return absl::FailedPreconditionError(
        "--debuginfod needs the addresses of servers in DEBUGINFOD_URLS");
  void* const handle = dlopen("libdebuginfod.so.1", RTLD_NOW | RTLD_LOCAL);
  const auto bind = [&]<typename Function>(Function*& function,
                                           const char* name) {
    function = reinterpret_cast<Function*>(dlsym(handle, name));
    return function != nullptr;
  };
  ClientLibrary library = {};
  if (handle == nullptr || !bind(library.begin, "debuginfod_begin") ||
      !bind(library.end, "debuginfod_end") ||
      !bind(library.set_progressfn, "debuginfod_set_progressfn") ||
      !bind(library.get_url, "debuginfod_get_url") ||
      !bind(library.find_debuginfo, "debuginfod_find_debuginfo"))
    return absl::FailedPreconditionError(
        std::string("--debuginfod needs elfutils' client, which is "
                    "libdebuginfod1 on Debian: ") +
        dlerror());
  return [library](const std::string& build_id, const std::string& name) {
    return Fetch(library, build_id, name);
  };
}

}  // namespace unspool::cli
