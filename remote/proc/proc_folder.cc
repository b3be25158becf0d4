#include "remote/proc/proc_folder.h"

#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/os/clock.h"
#include "base/os/file.h"

namespace unspool::remote {
namespace {

namespace fs = std::filesystem;

// Debian's abseil has a string_view of its own.
std::vector<std::string_view> WordsOf(std::string_view text,
                                      std::string_view separators) {
  std::vector<std::string_view> words;
  for (const absl::string_view word :
       absl::StrSplit(absl::string_view(text.data(), text.size()),
                      absl::ByAnyChar({separators.data(), separators.size()}),
                      absl::SkipEmpty()))
    words.emplace_back(word.data(), word.size());
  return words;
}

// 0 if it is no number.
uint64_t ToNumber(std::string_view text, int base = 10) {
  uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, base);
  return number;
}

bool IsProcOurs() {
  std::error_code error;
  return fs::read_symlink("/proc/self", error) == std::to_string(getpid());
}

}  // namespace

std::vector<std::string_view> ProcStatus::Field(std::string_view name) const {
  // The thread's name comes first, with any newline escaped.
  const std::string label = "\n" + std::string(name) + ":";
  const size_t start = text_.find(label);
  if (start == std::string::npos) return {};
  const auto rest = std::string_view(text_).substr(start + label.size());
  return WordsOf(rest.substr(0, rest.find('\n')), " \t");
}

std::optional<uint64_t> ProcStatus::Number(std::string_view name) const {
  const std::vector<std::string_view> words = Field(name);
  if (words.empty()) return std::nullopt;
  return ToNumber(words.back());
}

std::optional<bool> ProcStatus::HasSignal(std::string_view name,
                                          int signal) const {
  const std::vector<std::string_view> words = Field(name);
  if (words.empty()) return std::nullopt;
  return (ToNumber(words[0], 16) >> (signal - 1) & 1) != 0;
}

ProcFolder::ProcFolder(pid_t process) {
  static const bool is_usable = IsProcOurs();
  if (is_usable) path_ = absl::StrCat("/proc/", process);
}

ProcFolder ProcFolder::OfThread(pid_t thread) const {
  ProcFolder folder = *this;
  folder.path_ = PathOf(absl::StrCat("task/", thread));
  return folder;
}

ProcFolder ProcFolder::OfLiveThread() const {
  if (!ReadLink("exe").empty()) return *this;
  const std::vector<pid_t> threads = Threads();
  // /proc/TID is not listed, but unlike task/TID it has map_files.
  return threads.size() > 1 ? ProcFolder(threads[1]) : *this;
}

std::string ProcFolder::PathOf(std::string_view name) const {
  return path_.empty() ? "" : path_ + "/" + std::string(name);
}

std::string ProcFolder::Read(std::string_view name) const {
  constexpr size_t kMaxSize = 32 << 20;
  std::string text;
  File file;
  if (file.Open(PathOf(name).c_str()) != 0) return text;
  char piece[4096];
  for (ssize_t size; text.size() < kMaxSize &&
                     (size = read(file.descriptor(), piece, sizeof piece)) > 0;)
    text.append(piece, size);
  return text;
}

std::string ProcFolder::ReadLink(std::string_view name) const {
  std::error_code error;
  return fs::read_symlink(PathOf(name), error);
}

std::optional<ProcStat> ProcFolder::Stat() const {
  // As proc(5) numbers the fields. The second is a name that may hold anything.
  enum { kState = 3, kFlags = 9, kOwn = 14, kChildren = 16, kStart = 22 };
  // PF_FORKNOEXEC
  constexpr uint64_t kForkedWithoutExec = 0x40;
  const std::string text = Read("stat");
  const size_t name_start = text.find('(') + 1;
  const size_t name_end = text.rfind(')');
  if (name_end == std::string::npos) return std::nullopt;
  const auto fields = WordsOf(std::string_view(text).substr(name_end + 1), " ");
  if (fields.size() <= kStart - kState) return std::nullopt;
  const auto nanoseconds = [&](int field) {
    return static_cast<int64_t>(ToNumber(fields[field - kState])) *
           (kSecond / sysconf(_SC_CLK_TCK));
  };
  return ProcStat{text.substr(name_start, name_end - name_start),
                  fields[0][0],
                  (ToNumber(fields[kFlags - kState]) & kForkedWithoutExec) != 0,
                  {nanoseconds(kOwn), nanoseconds(kOwn + 1)},
                  {nanoseconds(kChildren), nanoseconds(kChildren + 1)},
                  Nanoseconds(CLOCK_REALTIME) - Nanoseconds(CLOCK_BOOTTIME) +
                      nanoseconds(kStart)};
}

std::vector<Mapping> ProcFolder::Mappings() const {
  // "START-END PERMISSIONS OFFSET DEVICE INODE   PATH"
  enum { kStart, kPermissions, kOffset, kInode = 4, kPath };
  const std::string text = Read("maps");
  std::vector<Mapping> mappings;
  for (const std::string_view line : WordsOf(text, "\n")) {
    const std::vector<std::string_view> words = WordsOf(line, " ");
    if (words.size() < kPath) continue;
    const std::string_view range = words[kStart];
    mappings.push_back(
        {{ToNumber(range, 16), ToNumber(range.substr(range.find('-') + 1), 16)},
         words[kPermissions].find('x') != std::string_view::npos,
         ToNumber(words[kOffset], 16),
         ToNumber(words[kInode]),
         words.size() > kPath ? std::string(words[kPath].begin(), line.end())
                              : ""});
  }
  return mappings;
}

std::vector<pid_t> ProcFolder::Threads() const {
  std::vector<pid_t> threads;
  std::error_code error;
  for (fs::directory_iterator next(PathOf("task"), error);
       !error && next != fs::end(next); next.increment(error))
    threads.push_back(
        static_cast<pid_t>(ToNumber(next->path().filename().native())));
  return threads;
}

// The folder has a link for each thread, and two of its own.
size_t ProcFolder::ThreadCount() const {
  std::error_code error;
  const uintmax_t links = fs::hard_link_count(PathOf("task"), error);
  return error ? 0 : links - 2;
}

std::vector<pid_t> ProcFolder::Children() const {
  const std::string text = Read("children");
  std::vector<pid_t> children;
  for (const std::string_view word : WordsOf(text, " "))
    children.push_back(static_cast<pid_t>(ToNumber(word)));
  return children;
}

absl::StatusOr<pid_t> FindProcess(pid_t id) {
  const std::optional<uint64_t> group = ProcFolder(id).Status().Number("Tgid");
  if (!group) {
    return absl::NotFoundError(
        kill(id, 0) == 0 || errno != ESRCH
            ? absl::StrCat("/proc does not show process ", id,
                           ". Mount it for this PID namespace, without hidepid")
            : absl::StrCat("there is no process ", id));
  }
  const auto process = static_cast<pid_t>(*group);
  if (process == getpid())
    return absl::InvalidArgumentError(
        absl::StrCat("process ", process, " is this command itself"));
  return process;
}

}  // namespace unspool::remote
