#include "symbolize/debug_files.h"

#include <cstring>
#include <filesystem>
#include <span>
#include <sstream>

#include "base/environment.h"
#include "symbolize/hex.h"

namespace unspool::symbolize {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<ElfFile> OpenOrNull(const std::string& path) {
  auto file = ElfFile::Open(path);
  return file.ok() ? *std::move(file) : nullptr;
}

// Links in debug files are relative to the real file, not to a link to it.
fs::path RealFolderOf(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return (error ? fs::path(path) : real).parent_path();
}

int Worth(const ElfFile* file) {
  if (file == nullptr) return 0;
  return file->Find(".debug_info") != nullptr ? 3
         : file->Find(".symtab") != nullptr   ? 2
                                              : 1;
}

struct SupplementLink {
  std::string path;
  std::string id;
};

// .debug_sup: version, is-supplement, path, NUL, size of the ID, ID.
SupplementLink ReadDebugSup(const ElfFile& file) {
  constexpr size_t kPathOffset = 3;
  const std::string section = file.ReadSmall(".debug_sup");
  const size_t end = section.find('\0', kPathOffset);
  if (end == std::string::npos || end + 2 > section.size()) return {};
  return {section.substr(kPathOffset, end - kPathOffset),
          section.substr(end + 2)};
}

// .gnu_debugaltlink: path, NUL, build ID.
SupplementLink ReadSupplementLink(const ElfFile& file) {
  const std::string section = file.ReadSmall(".gnu_debugaltlink");
  const size_t end = section.find('\0');
  if (end == std::string::npos) return ReadDebugSup(file);
  return {section.substr(0, end), section.substr(end + 1)};
}

}  // namespace

DebugFiles::DebugFiles(std::vector<std::string> directories,
                       Downloader download)
    : directories_(std::move(directories)), download_(std::move(download)) {
  std::istringstream listed{
      std::string(TrustedVariable(kDebugDirectoriesVariable))};
  for (std::string directory; std::getline(listed, directory, ':');) {
    if (!directory.empty()) directories_.push_back(directory);
  }
  directories_.emplace_back("/usr/lib/debug");
}

const DebugFiles::Listing& DebugFiles::listing() {
  constexpr int kMaxEntries = 100000;
  if (listing_) return *listing_;
  listing_.emplace();
  for (const std::string& directory :
       std::span(directories_).first(directories_.size() - 1)) {
    std::error_code error;
    fs::recursive_directory_iterator next(
        directory, fs::directory_options::skip_permission_denied, error);
    for (int i = 0; i < kMaxEntries && !error && next != fs::end(next);
         ++i, next.increment(error)) {
      const std::unique_ptr<ElfFile> file = OpenOrNull(next->path());
      if (file == nullptr) continue;
      listing_->by_build_id[file->build_id()].push_back(file->path());
      listing_->by_name[next->path().filename().string()].push_back(
          file->path());
    }
  }
  return *listing_;
}

std::unique_ptr<ElfFile> DebugFiles::ByBuildId(const std::string& build_id) {
  constexpr int kBestWorth = 3;
  if (build_id.empty()) return nullptr;
  std::unique_ptr<ElfFile> best;
  const auto is_best = [&](const std::string& path) {
    std::unique_ptr<ElfFile> file = OpenOrNull(path);
    if (Worth(file.get()) > Worth(best.get()) && file->build_id() == build_id)
      best = std::move(file);
    return Worth(best.get()) == kBestWorth;
  };
  const std::string hex = HexOf(build_id);
  for (const std::string& directory : directories_) {
    // As distributions and as debuginfod's cache have them.
    if (is_best(fs::path(directory) / ".build-id" / hex.substr(0, 2) /
                (hex.substr(2) + ".debug")) ||
        is_best(fs::path(directory) / hex / "debuginfo")) {
      return best;
    }
  }
  if (const auto found = listing().by_build_id.find(build_id);
      found != listing().by_build_id.end()) {
    for (const std::string& path : found->second) {
      if (is_best(path)) break;
    }
  }
  return best;
}

std::string DebugFiles::PathOfLoadable(const std::string& build_id) {
  if (build_id.empty()) return "";
  const auto found = listing().by_build_id.find(build_id);
  if (found == listing().by_build_id.end()) return "";
  for (const std::string& path : found->second) {
    if (const auto file = OpenOrNull(path);
        file != nullptr && file->Find(".text") != nullptr)
      return path;
  }
  return "";
}

// .gnu_debuglink: name, NUL, padding, CRC-32.
std::unique_ptr<ElfFile> DebugFiles::LinkedFrom(const ElfFile& module) const {
  const std::string link = module.ReadSmall(".gnu_debuglink");
  uint32_t checksum = 0;
  if (link.size() <= sizeof checksum) return nullptr;
  std::memcpy(&checksum, &link[link.size() - sizeof checksum], sizeof checksum);
  const std::string name = link.substr(0, link.find('\0'));
  const fs::path folder = RealFolderOf(module.path());
  std::vector<fs::path> folders = {folder, folder / ".debug"};
  for (const std::string& directory : directories_) {
    folders.insert(folders.end(),
                   {directory / folder.relative_path(), directory});
  }
  for (const fs::path& candidate : folders) {
    std::unique_ptr<ElfFile> file = OpenOrNull(candidate / name);
    // The link may have the module's own name.
    if (Worth(file.get()) <= Worth(&module)) continue;
    const bool have_ids =
        !module.build_id().empty() && !file->build_id().empty();
    if (have_ids ? file->build_id() == module.build_id()
                 : file->Checksum() == checksum)
      return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> DebugFiles::SupplementOf(const ElfFile& file) {
  const SupplementLink link = ReadSupplementLink(file);
  if (link.id.empty()) return nullptr;
  for (const std::string& path :
       PlacesOfSplitFile(RealFolderOf(file.path()) / link.path, file.path())) {
    std::unique_ptr<ElfFile> other = OpenOrNull(path);
    if (other != nullptr &&
        (other->build_id() == link.id || ReadDebugSup(*other).id == link.id))
      return other;
  }
  std::unique_ptr<ElfFile> found = ByBuildId(link.id);
  return found != nullptr ? std::move(found) : Download(link.id, link.path);
}

std::unique_ptr<ElfFile> DebugFiles::Download(const std::string& build_id,
                                              const std::string& name) const {
  if (!download_ || build_id.empty()) return nullptr;
  std::unique_ptr<ElfFile> file = OpenOrNull(download_(build_id, name));
  return file != nullptr && file->build_id() == build_id ? std::move(file)
                                                         : nullptr;
}

std::vector<std::string> DebugFiles::PlacesOfSplitFile(
    const std::string& path, const std::string& module_path) {
  const std::string name = fs::path(path).filename();
  std::vector<std::string> paths = {path, RealFolderOf(module_path) / name};
  if (const auto found = listing().by_name.find(name);
      found != listing().by_name.end()) {
    paths.insert(paths.end(), found->second.begin(), found->second.end());
  }
  return paths;
}

}  // namespace unspool::symbolize
