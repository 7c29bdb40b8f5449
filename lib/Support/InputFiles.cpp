//===- InputFiles.cpp - Reading programs and data -------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Support/InputFiles.h"
#include "Support/Limits.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
using llvm::createStringError;
using llvm::Expected;
using llvm::MemoryBuffer;
using norm::limits::kDepth;
using norm::limits::kSourceBytes;
namespace fs = llvm::sys::fs;

constexpr StringLiteral kByteOrderMark = "\xEF\xBB\xBF";

/// As that of a new buffer. The reader uses constants where they lie.
constexpr size_t kBytecodeAlignment = 16;

static Expected<std::unique_ptr<MemoryBuffer>> readStream(fs::file_t file,
                                                          StringRef name) {
  constexpr size_t kChunkBytes = 1 << 16;
  SmallVector<char, 0> contents;
  for (size_t size = 0; size <= kSourceBytes;) {
    contents.resize_for_overwrite(size + kChunkBytes);
    Expected<size_t> count =
        fs::readNativeFile(file, MutableArrayRef(contents).drop_front(size));
    if (!count)
      return count.takeError();
    if (*count == 0)
      return MemoryBuffer::getMemBufferCopy({contents.data(), size}, name);
    size += *count;
  }
  return createStringError("it is longer than " + Twine(kSourceBytes) +
                           " bytes, the limit for a pipe or a device");
}

Expected<std::unique_ptr<MemoryBuffer>> norm::readFile(StringRef path) {
  if (path == "-")
    return readStream(fs::getStdinHandle(), "<stdin>");
  if (fs::is_regular_file(path))
    return llvm::errorOrToExpected(MemoryBuffer::getFile(
        path, /*IsText=*/false, /*RequiresNullTerminator=*/false));
  Expected<fs::file_t> file = fs::openNativeFileForRead(path);
  if (!file)
    return file.takeError();
  auto contents = readStream(*file, path);
  (void)fs::closeFile(*file);
  return contents;
}

/// Returns the position of the quote that ends the string which starts `text`.
static size_t findEndOfString(StringRef text) {
  size_t end = 0;
  do
    end = text.find('"', end + 1);
  while (end != StringRef::npos &&
         (end - text.take_front(end).rtrim('\\').size()) % 2 != 0);
  return end;
}

/// Names the character that starts `text`, if it is one that is hard to see.
/// The parser would only call it unexpected.
static StringRef nameHiddenCharacter(StringRef text) {
  return llvm::StringSwitch<StringRef>(text)
      .StartsWith("\x1B", "a terminal's escape code")
      .StartsWith("\xC2\xA0", "a no-break space (U+00A0)")
      .StartsWith("\xE2\x80\x8B", "a zero-width space (U+200B)")
      .StartsWith(kByteOrderMark, "a byte order mark (U+FEFF)")
      .Default("");
}

/// Returns `text` from its first hidden character or bracket that is nested too
/// deeply, if any. Strings and comments may hold anything.
static StringRef findFault(StringRef text) {
  for (int64_t depth = 0; !text.empty(); text = text.substr(1)) {
    char next = text.front();
    if (next == '"')
      text = text.substr(findEndOfString(text));
    else if (text.starts_with("//"))
      text = text.substr(text.find_first_of("\r\n"));
    else if (text.starts_with("->") || text.starts_with("<=") ||
             text.starts_with(">="))
      text = text.drop_front();
    else if (StringRef(")]}>").contains(next))
      depth = std::max<int64_t>(depth - 1, 0);
    else if (StringRef("([{<").contains(next) && ++depth > kDepth)
      break;
    else if (!llvm::isPrint(next) && !nameHiddenCharacter(text).empty())
      break;
  }
  return text;
}

/// Returns the name of the encoding if `text` starts with a wide byte order
/// mark, or with an ASCII character that is padded with zeros.
static StringRef findWideEncoding(StringRef text) {
  StringRef start = text.take_front(4);
  size_t zeros = start.count('\0');
  if (start.contains("\xFF\xFE") || start.contains("\xFE\xFF"))
    ++zeros;
  if (start.size() < 4 || zeros < 2 || zeros > 3)
    return "";
  return zeros == 2 ? "UTF-16" : "UTF-32";
}

Expected<std::unique_ptr<MemoryBuffer>>
norm::prepareSource(std::unique_ptr<MemoryBuffer> source) {
  StringRef text = source->getBuffer(), name = source->getBufferIdentifier();
  if (text.size() > kSourceBytes)
    return createStringError(name + " has " + Twine(text.size()) +
                             " bytes, but the limit is " + Twine(kSourceBytes));
  if (isBytecode(*source)) {
    if (llvm::isAddrAligned(llvm::Align(kBytecodeAlignment), text.data()))
      return source;
    return MemoryBuffer::getMemBufferCopy(text, name);
  }

  if (StringRef encoding = findWideEncoding(text); !encoding.empty())
    return createStringError(name + " is encoded as " + encoding +
                             "; save it as UTF-8");
  text.consume_front(kByteOrderMark);
  if (StringRef rest = findFault(text); !rest.empty()) {
    size_t line = text.drop_back(rest.size()).count('\n') + 1;
    std::string place = ("line " + Twine(line) + " of " + name).str();
    if (StringRef hidden = nameHiddenCharacter(rest); !hidden.empty())
      return createStringError(place + " has " + hidden);
    return createStringError(
        place + " nests brackets deeper than the limit of " + Twine(kDepth));
  }
  return MemoryBuffer::getMemBufferCopy(text, name);
}

Expected<std::unique_ptr<MemoryBuffer>> norm::readSource(StringRef path) {
  Expected<std::unique_ptr<MemoryBuffer>> file = readFile(path);
  if (!file)
    return createStringError("cannot read " + path + ": " +
                             toString(file.takeError()));
  return prepareSource(std::move(*file));
}
