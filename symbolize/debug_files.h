// Finds the files that hold a module's debug info. A file is taken only if its
// build ID or checksum proves it right.
#ifndef UNSPOOL_SYMBOLIZE_DEBUG_FILES_H_
#define UNSPOOL_SYMBOLIZE_DEBUG_FILES_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbolize/elf_file.h"

namespace unspool::symbolize {

// Returns the path of a debug file with that build ID, or "". `name` is for
// messages.
using Downloader = std::function<std::string(const std::string& build_id,
                                             const std::string& name)>;

class DebugFiles {
 public:
  // Searches `directories`, those in $UNSPOOL_DEBUG_DIRS, and /usr/lib/debug.
  explicit DebugFiles(std::vector<std::string> directories,
                      Downloader download = {});

  // The most telling file with this build ID, or null.
  std::unique_ptr<ElfFile> ByBuildId(const std::string& build_id);

  // The last resort. Null unless there is a downloader.
  std::unique_ptr<ElfFile> Download(const std::string& build_id,
                                    const std::string& name) const;

  // A file with this build ID that has the code too, as a debug file has not.
  // Empty if there is none.
  std::string PathOfLoadable(const std::string& build_id);

  // What .gnu_debuglink names, or null.
  std::unique_ptr<ElfFile> LinkedFrom(const ElfFile& module) const;

  // The file that dwz moved shared entries of `file` to, or null.
  std::unique_ptr<ElfFile> SupplementOf(const ElfFile& file);

  // Where a .dwo or .dwp may be that was last seen at `path`. The caller checks
  // the IDs of its units.
  std::vector<std::string> PlacesOfSplitFile(const std::string& path,
                                             const std::string& module_path);

 private:
  // The files under the user's directories, whatever their layout.
  struct Listing {
    std::unordered_map<std::string, std::vector<std::string>> by_build_id;
    std::unordered_map<std::string, std::vector<std::string>> by_name;
  };

  const Listing& listing();

  // The last is the system's.
  std::vector<std::string> directories_;
  Downloader download_;
  std::optional<Listing> listing_;
};

}  // namespace unspool::symbolize

#endif  // UNSPOOL_SYMBOLIZE_DEBUG_FILES_H_
