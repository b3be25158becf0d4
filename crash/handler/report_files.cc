#include "crash/handler/report_files.h"

#include <fcntl.h>

#include <cerrno>
#include <climits>

#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/syscall.h"
#include "base/text/digits.h"
#include "crash/format/report_json.h"
#include "crash/format/report_text.h"
#include "crash/format/utc_time.h"
#include "crash/handler/output.h"

namespace unspool::crash {
namespace {

constexpr std::string_view kText = ".txt";
constexpr std::string_view kJson = ".json";

class FileName {
 public:
  FileName(std::string_view stem, std::string_view extension,
           std::string_view more = "") {
    BoundedText text(storage_);
    TextWriter(&text).Put(stem).Put(extension).Put(more);
  }

  const char* c_str() const { return storage_; }

 private:
  char storage_[NAME_MAX + 1];
};

// Another user of the directory cannot take all such names beforehand.
// getrandom would be one more call for a sandbox to allow.
Digits UnforeseeableNumber() {
  return {static_cast<uint64_t>(Nanoseconds(CLOCK_MONOTONIC) % kSecond), 10};
}

// O_EXCL also refuses a link that someone has planted.
int Save(const File& directory, const FileName& name,
         std::string_view extension, const Report& report, TextStyle style) {
  const int64_t made =
      Syscall(SYS_openat, directory.descriptor(), name.c_str(),
              O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (made < 0) return -made;
  File file;
  file.Adopt(made);
  Output output(file.descriptor());
  TextWriter out(&output);
  if (extension == kJson) {
    WriteJson(out, report);
  } else {
    WriteTextHead(out, report, style);
    WriteTextBody(out, report, style);
  }
  out.Flush();
  return output.Flush();
}

void WritePlainName(TextWriter& out, std::string_view path) {
  constexpr size_t kMaxSize = 64;
  path.remove_prefix(path.rfind('/') + 1);
  for (size_t i = 0; i < std::min(path.size(), kMaxSize); ++i) {
    const char next = path[i];
    const bool is_plain = (next >= '0' && next <= '9') ||
                          ((next | 0x20) >= 'a' && (next | 0x20) <= 'z') ||
                          (i > 0 && (next == '-' || next == '.'));
    out.Put(is_plain ? next : '_');
  }
}

}  // namespace

// After a chroot, or if another user has replaced a part of it, the path leads
// elsewhere. Its owner may have made the directory anew, though.
int ReportFiles::OpenDirectory(const Settings& settings) {
  if (const int error =
          directory_.Open(settings.directory, O_PATH | O_DIRECTORY))
    return error;
  const struct stat& checked = settings.directory_status;
  const FileIdentity opened = FileIdentity::At(".", directory_.descriptor());
  if (opened == FileIdentity::Of(checked)) return 0;
  struct stat entry = {};
  Syscall(SYS_newfstatat, AT_FDCWD, settings.directory, &entry,
          AT_SYMLINK_NOFOLLOW);
  const bool is_made_anew = FileIdentity::Of(entry) == opened &&
                            entry.st_uid == checked.st_uid &&
                            FileIdentity::At("..", directory_.descriptor()) ==
                                settings.directory_parent;
  return is_made_anew ? 0 : ESTALE;
}

int ReportFiles::SaveBoth(std::string_view stem, const Report& report) const {
  const FileName text(stem, kText);
  if (const int error = Save(directory_, text, kText, report, style_))
    return error;
  const int error = Save(directory_, {stem, kJson}, kJson, report, style_);
  if (error == EEXIST)
    Syscall(SYS_unlinkat, directory_.descriptor(), text.c_str(), 0);
  return error;
}

int ReportFiles::Create(const Settings& settings, ReportBuilder& builder) {
  constexpr int kMaxInOneSecond = 100;
  const std::string_view directory = settings.directory;
  const Report& report = builder.report;
  style_.is_full = settings.is_full_text;
  std::string_view stem;
  int error = OpenDirectory(settings);
  if (error == 0) error = EEXIST;
  for (int attempt = 1; error == EEXIST && attempt <= 2 * kMaxInOneSecond;
       ++attempt) {
    stem = builder.arena.Compose([&](TextWriter& out) {
      WritePlainName(out, report.program);
      WriteUtcTime(out.Put(report.fault != nullptr ? "-crash-" : "-dump-"),
                   report.time, /*is_compact=*/true);
      out.Put('-').Decimal(report.process_id);
      if (attempt > kMaxInOneSecond) {
        out.Put('-').Put(UnforeseeableNumber().view());
      } else if (attempt > 1) {
        out.Put('-').Decimal(attempt);
      }
    });
    error = stem.empty() ? ENOMEM : SaveBoth(stem, report);
  }
  if (error == 0) stem_ = stem;
  builder.Note(builder.arena.Compose([&](TextWriter& out) {
    if (error == 0) {
      out.Put("The report is saved as ")
          .Put(directory)
          .Put('/')
          .Put(stem)
          .Put(".txt and .json.");
    } else if (error == ESTALE) {
      out.Put("The report is not saved, since ")
          .Put(directory)
          .Put(" is another directory than at the install.");
    } else {
      out.Put("The report could not be saved in ")
          .Put(directory)
          .Put(" (errno ")
          .Decimal(error)
          .Put(").");
    }
  }));
  return error;
}

void ReportFiles::Update(const Report& report) const {
  if (stem_.empty()) return;
  for (const std::string_view extension : {kText, kJson}) {
    const int directory = directory_.descriptor();
    const FileName part(stem_, ".part", UnforeseeableNumber().view());
    const int error = Save(directory_, part, extension, report, style_);
    if (error == 0) {
      Syscall(SYS_renameat, directory, part.c_str(), directory,
              FileName(stem_, extension).c_str());
    } else if (error != EEXIST) {
      Syscall(SYS_unlinkat, directory, part.c_str(), 0);
    }
  }
}

}  // namespace unspool::crash
