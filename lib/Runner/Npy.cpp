//===- Npy.cpp - NumPy's file format --------------------------------------===//
//
// Part of NormDialect, under the Apache License v2.0 with LLVM Exceptions.
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A file is a magic string, a version, the length of the header, a Python dict
// as that header, and the elements. See numpy.lib.format.
//
//===----------------------------------------------------------------------===//

#include "Runner/Npy.h"
#include "Support/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/EndianStream.h"
#include <cmath>

using namespace mlir;
using namespace mlir::norm;
using llvm::createStringError;
using llvm::Error;
using llvm::Expected;

constexpr llvm::StringLiteral kMagic = "\x93NUMPY";

/// The elements start at a multiple of this.
constexpr size_t kHeaderAlignment = 64;

namespace {
struct Header {
  std::optional<StringRef> descr;
  std::optional<bool> fortranOrder;
  std::optional<Shape> shape;
};

/// Parses the subset of Python's literals that describes a plain array.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  Expected<Header> parse() {
    Header header;
    bool valid = consume("{") &&
                 parseList("}", [&] { return parseEntry(header); }) &&
                 rest.trim().empty();
    if (structured)
      return createStringError("structured arrays are not supported");
    if (!valid)
      return createStringError("the header is malformed");
    if (!header.descr || !header.fortranOrder || !header.shape)
      return createStringError(
          "the header lacks 'descr', 'fortran_order' or 'shape'");
    return header;
  }

private:
  bool consume(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  bool parseList(StringRef close, function_ref<bool()> parseItem) {
    while (!consume(close)) {
      if (!parseItem())
        return false;
      if (!consume(","))
        return consume(close);
    }
    return true;
  }

  std::optional<StringRef> parseString() {
    for (StringRef quote : {"'", "\""}) {
      if (consume(quote) && rest.contains(quote)) {
        auto [text, after] = rest.split(quote);
        rest = after;
        return text;
      }
    }
    return std::nullopt;
  }

  bool parseExtent(Shape &shape) {
    rest = rest.ltrim();
    int64_t extent = 0;
    if (rest.consumeInteger(10, extent) || extent < 0)
      return false;
    // Python 2 marked its long integers.
    rest.consume_front("L");
    shape.push_back(extent);
    return true;
  }

  bool parseEntry(Header &header) {
    std::optional<StringRef> key = parseString();
    if (!key || !consume(":"))
      return false;
    if (key == "descr") {
      structured = consume("[");
      header.descr = parseString();
      return header.descr.has_value();
    }
    if (key == "fortran_order") {
      header.fortranOrder = consume("True");
      return *header.fortranOrder || consume("False");
    }
    Shape &shape = header.shape.emplace();
    return key == "shape" && consume("(") &&
           parseList(")", [&] { return parseExtent(shape); });
  }

  StringRef rest;
  bool structured = false;
};

/// The type of a file's elements.
struct Element {
  Real read(const char *address) const {
    uint64_t pattern = 0;
    for (size_t byte = 0, size = type.getBytes(); byte < size; ++byte)
      pattern = pattern << 8 | static_cast<uint8_t>(
                                   address[bigEndian ? byte : size - 1 - byte]);
    return isUnsigned ? Real(pattern) : type.decode(pattern);
  }

  NumberType type;
  bool isUnsigned;
  bool bigEndian;
};
} // namespace

static std::optional<Element> parseElement(StringRef descr, NumberType wanted) {
  bool bigEndian = descr.starts_with(">");
  if (!descr.empty() && StringRef("<>|=").contains(descr.front()))
    descr = descr.drop_front();
  // NumPy does not know the types of ml_dtypes, and calls most of them raw
  // bytes.
  if (descr == "V1" && wanted.isFloat() && wanted.bits == 8)
    return Element{wanted, false, bigEndian};
  for (auto [name, type] : {std::pair("f1", kE5M2),
                            {"f2", kF16},
                            {"f4", kF32},
                            {"f8", kF64},
                            {"V2", kBF16},
                            {"b1", {NumberType::Integer, 1}}})
    if (descr == name)
      return Element{type, false, bigEndian};
  bool isUnsigned = descr.consume_front("u");
  unsigned bytes = 0;
  if ((!isUnsigned && !descr.consume_front("i")) ||
      descr.getAsInteger(10, bytes) || !llvm::isPowerOf2_32(bytes) || bytes > 8)
    return std::nullopt;
  return Element{{NumberType::Integer, 8 * bytes}, isUnsigned, bigEndian};
}

/// Removes everything up to the elements from `contents`.
static Expected<Header> consumeHeader(StringRef &contents) {
  if (contents.starts_with("PK"))
    return createStringError("this is a .npz archive, not a .npy file");
  if (!contents.consume_front(kMagic))
    return createStringError("this is not a .npy file");
  auto truncated = [] { return createStringError("the header is truncated"); };
  if (contents.size() < 2)
    return truncated();
  unsigned major = contents.bytes_begin()[0], minor = contents.bytes_begin()[1];
  if (major < 1 || major > 3 || minor != 0)
    return createStringError("format version %u.%u is not supported", major,
                             minor);

  size_t start = major == 1 ? 4 : 6;
  if (contents.size() < start)
    return truncated();
  const char *field = contents.data() + 2;
  size_t length = major == 1 ? llvm::support::endian::read16le(field)
                             : llvm::support::endian::read32le(field);
  if (contents.size() - start < length)
    return truncated();
  StringRef text = contents.substr(start, length);
  contents = contents.drop_front(start + length);
  return HeaderParser(text).parse();
}

/// Returns where Fortran order stores the element at the row-major `index`.
static int64_t getFortranIndex(int64_t index, ArrayRef<int64_t> shape) {
  int64_t result = 0;
  for (int64_t extent : llvm::reverse(shape)) {
    result = result * extent + index % extent;
    index /= extent;
  }
  return result;
}

/// Returns `value` as the signed number with the same bits, if it fits the
/// integer `type` either signed or unsigned.
static std::optional<Real> toSignless(Real value, NumberType type) {
  Real range = std::ldexp(Real(1), static_cast<int>(type.bits));
  if (value >= range || value < (type.isBool() ? 0 : -range / 2))
    return std::nullopt;
  return value >= range / 2 && !type.isBool() ? value - range : value;
}

Expected<Shape> norm::readNpyShape(StringRef contents) {
  Expected<Header> header = consumeHeader(contents);
  if (!header)
    return header.takeError();
  Shape shape = header->shape.value_or(Shape());
  if (shape.size() > limits::kRank)
    return createStringError("the shape has " + Twine(shape.size()) +
                             " axes, but the limit is " + Twine(limits::kRank));
  if (getNumElements(shape) > limits::kInputElements)
    return createStringError("shape " + formatShape(shape) +
                             " has more elements than the limit of " +
                             Twine(limits::kInputElements));
  return shape;
}

Expected<HostTensor> norm::readNpy(StringRef contents, NumberType type,
                                   int64_t *overflows) {
  Shape shape;
  if (llvm::Error error = readNpyShape(contents).moveInto(shape))
    return error;
  Header header = llvm::cantFail(consumeHeader(contents));
  StringRef descr = header.descr.value_or("");
  std::optional<Element> element = parseElement(descr, type);
  if (!element && descr.ends_with("V1"))
    return createStringError(
        "dtype '" + descr +
        "' does not say which 8-bit float it is, so it is not converted to " +
        type.str());
  if (!element)
    return createStringError("dtype '" + descr + "' is not supported");
  if (element->type.isFloat() != type.isFloat())
    return createStringError("dtype '" + descr + "' is not converted to " +
                             type.str());
  size_t size = element->type.getBytes();
  uint64_t needed = getNumElements(shape) * size;
  if (contents.size() != needed)
    return createStringError("shape " + formatShape(shape) + " needs " +
                             Twine(needed) + " bytes of data, but there are " +
                             Twine(contents.size()));

  HostTensor tensor(type, shape);
  bool fortranOrder = header.fortranOrder.value_or(false);
  if (element->type == type && type.isFloat() && !element->bigEndian &&
      !fortranOrder) {
    llvm::copy(contents, tensor.getBytes().begin());
    return tensor;
  }
  for (int64_t index = 0, end = tensor.size(); index < end; ++index) {
    int64_t position = fortranOrder ? getFortranIndex(index, shape) : index;
    Real value = element->read(contents.data() + position * size);
    std::optional<Real> fitted =
        type.isFloat() ? value : toSignless(value, type);
    if (!fitted)
      return createStringError("the value %.0Lf does not fit %s", value,
                               type.str().c_str());
    tensor.set(index, *fitted);
    if (overflows && std::isfinite(value) && !std::isfinite(tensor.get(index)))
      ++*overflows;
  }
  return tensor;
}

void norm::writeNpy(const HostTensor &tensor, raw_ostream &os) {
  NumberType type = tensor.getType();
  if (type == kBF16 || (type.isFloat() && type.bits == 8))
    return writeNpy(tensor.convert(kF32), os);

  std::string header;
  llvm::raw_string_ostream text(header);
  text << "{'descr': '" << (type.getBytes() == 1 ? '|' : '<')
       << (type.isFloat()  ? 'f'
           : type.isBool() ? 'b'
                           : 'i')
       << type.getBytes() << "', 'fortran_order': False, 'shape': (";
  llvm::interleaveComma(tensor.getShape(), text);
  text << (tensor.getShape().size() == 1 ? ",), }" : "), }");
  // The magic string, the version, the length and the final line break.
  size_t framing = kMagic.size() + 2 + sizeof(uint16_t) + 1;
  header.resize(
      llvm::alignTo(header.size() + framing, kHeaderAlignment) - framing, ' ');
  header += '\n';

  os << kMagic << '\1' << '\0';
  llvm::support::endian::write<uint16_t>(os, header.size(),
                                         llvm::endianness::little);
  os << header;
  os.write(tensor.getBytes().data(), tensor.getBytes().size());
}
