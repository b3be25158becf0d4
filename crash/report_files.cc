#include "crash/report_files.h"

#include <fcntl.h>

#include <cerrno>
#include <climits>

#include "base/file.h"
#include "base/syscall.h"
#include "crash/output.h"
#include "crash/report_json.h"
#include "crash/report_text.h"
#include "crash/utc_time.h"

namespace unspool::crash {
namespace {

constexpr std::string_view kText = ".txt";
constexpr std::string_view kJson = ".json";

class Path {
 public:
  Path(std::string_view stem, std::string_view extension,
       std::string_view more = "") {
    BoundedText text(storage_);
    TextWriter(&text).Put(stem).Put(extension).Put(more);
  }

  // One that was cut is too long for the kernel.
  const char* c_str() const { return storage_; }

 private:
  char storage_[PATH_MAX + 1];
};

// O_EXCL also refuses a link that someone has planted.
int Save(const Path& path, std::string_view extension, const Report& report) {
  File file;
  if (const int error = file.Open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL))
    return error;
  Output output(file.descriptor());
  TextWriter out(&output);
  if (extension == kJson) {
    WriteJson(out, report);
  } else {
    WriteTextHead(out, report, false);
    WriteTextBody(out, report, false);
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

int ReportFiles::Create(std::string_view directory, Draft& draft) {
  constexpr int kMaxInOneSecond = 100;
  const Report& report = draft.report;
  std::string_view stem;
  int error = EEXIST;
  for (int attempt = 1; error == EEXIST && attempt <= kMaxInOneSecond;
       ++attempt) {
    stem = draft.arena.Compose([&](TextWriter& out) {
      WritePlainName(out.Put(directory).Put('/'), report.program);
      WriteUtcTime(out.Put(report.fault != nullptr ? "-crash-" : "-dump-"),
                   report.time, /*is_compact=*/true);
      out.Put('-').Decimal(report.process_id);
      if (attempt > 1) out.Put('-').Decimal(attempt);
    });
    error = stem.empty() ? ENOMEM : Save({stem, kText}, kText, report);
  }
  if (error == 0) error = Save({stem, kJson}, kJson, report);
  if (error == 0) stem_ = stem;
  draft.Note(draft.arena.Compose([&](TextWriter& out) {
    if (error == 0) {
      out.Put("The report is saved as ").Put(stem).Put(".txt and .json.");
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
    const Path part(stem_, extension, ".part");
    const int error = Save(part, extension, report);
    if (error == 0) {
      Syscall(SYS_renameat, AT_FDCWD, part.c_str(), AT_FDCWD,
              Path(stem_, extension).c_str());
    } else if (error != EEXIST) {
      Syscall(SYS_unlinkat, AT_FDCWD, part.c_str(), 0);
    }
  }
}

}  // namespace unspool::crash
