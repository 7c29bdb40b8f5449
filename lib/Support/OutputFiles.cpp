//===- OutputFiles.cpp - Files that are written together or not at all ----===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/OutputFiles.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"

using namespace llvm;
using namespace mlir::norm;
namespace fs = llvm::sys::fs;

static Error cannotWrite(const Twine &path, const Twine &reason) {
  return createStringError("cannot write " + path + ": " + reason);
}

static Error cannotWrite(const Twine &path, std::error_code code) {
  return code ? cannotWrite(path, code.message()) : Error::success();
}

/// Follows links, so that they survive and that two names of a file are equal.
static std::error_code resolve(StringRef path, SmallVectorImpl<char> &real) {
  if (fs::exists(path))
    return fs::real_path(path, real);
  StringRef parent = sys::path::parent_path(path);
  std::error_code code = fs::real_path(parent.empty() ? "." : parent, real);
  sys::path::append(real, sys::path::filename(path));
  return code;
}

/// Such a file is already open, maybe for appending, so it is not replaced.
static bool isStandardOutput(StringRef path) {
  return path == "-" || fs::equivalent(path, "/dev/stdout");
}

/// Returns and clears the error of `os`, which would else end the process.
static std::error_code takeError(raw_fd_ostream &os) {
  std::error_code code = os.error();
  os.clear_error();
  return code;
}

OutputFiles::~OutputFiles() {
  for (const File &file : files)
    for (const std::string &path : {file.temporary, file.backup})
      if (!path.empty())
        consumeError(errorCodeToError(fs::remove(path)));
}

Error OutputFiles::add(StringRef path) {
  if (path.empty())
    return createStringError("an output's path is empty");
  if (isStandardOutput(path)) {
    files.push_back({"-", "", ""});
    return Error::success();
  }
  if (fs::is_directory(path))
    return cannotWrite(path, "it is a directory");
  bool exists = fs::exists(path);
  if (exists && !fs::can_write(path))
    return cannotWrite(path, "it is read-only");
  if (exists && !fs::is_regular_file(path)) {
    files.push_back({path.str(), "", ""});
    return Error::success();
  }

  SmallString<128> real, temporary;
  if (std::error_code code = resolve(path, real))
    return cannotWrite(path, code);
  if (any_of(files, [&](const File &file) { return file.path == real; }))
    return cannotWrite(path, "another result goes there too");
  SmallString<128> pattern = sys::path::parent_path(real);
  sys::path::append(pattern, ".norm-%%%%%%%%");
  if (std::error_code code = fs::createUniqueFile(pattern, temporary))
    return cannotWrite(path, code);
  sys::RemoveFileOnSignal(temporary);
  files.push_back({std::string(real), std::string(temporary), ""});
  ErrorOr<fs::perms> permissions = fs::getPermissions(real);
  return permissions
             ? cannotWrite(path, fs::setPermissions(temporary, *permissions))
             : Error::success();
}

Error OutputFiles::replace(File &file) {
  if (fs::exists(file.path)) {
    file.backup = file.temporary + ".old";
    if (fs::create_hard_link(file.path, file.backup))
      if (std::error_code code = fs::copy_file(file.path, file.backup))
        return cannotWrite(file.path, code);
  }
  return cannotWrite(file.path, fs::rename(file.temporary, file.path));
}

Error OutputFiles::fill(const File &file,
                        function_ref<Error(raw_ostream &)> write) {
  if (file.path == "-") {
    Error error = write(outs());
    outs().flush();
    return joinErrors(std::move(error),
                      cannotWrite("standard output", takeError(outs())));
  }
  std::error_code code;
  raw_fd_ostream os(file.temporary.empty() ? file.path : file.temporary, code);
  if (code)
    return cannotWrite(file.path, code);
  Error error = write(os);
  os.close();
  return joinErrors(std::move(error), cannotWrite(file.path, takeError(os)));
}

Error OutputFiles::commit(Writer write) {
  for (size_t index = 0; index < files.size(); ++index)
    if (Error error = fill(files[index],
                           [&](raw_ostream &os) { return write(index, os); }))
      return error;

  SmallVector<File *> replaced;
  for (File &file : files) {
    if (file.temporary.empty())
      continue;
    if (Error error = replace(file)) {
      for (File *done : replaced) {
        std::string backup = std::exchange(done->backup, "");
        std::error_code code = backup.empty() ? fs::remove(done->path)
                                              : fs::rename(backup, done->path);
        error = joinErrors(std::move(error), cannotWrite(done->path, code));
      }
      return error;
    }
    replaced.push_back(&file);
  }
  return Error::success();
}
