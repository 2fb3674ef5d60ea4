#include "table/input.h"

#define ZLIB_CONST
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include <optional>

#include "base/error.h"
#include "base/strings.h"

namespace octavo {

class Unpacker::Codec {
 public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  virtual std::string_view name() const = 0;
  // Takes bytes from `packed`, and returns how many it has put in `block`, unless they are damaged.
  virtual std::optional<size_t> unpack(std::string_view& packed, std::string& block) = 0;

  bool is_between_frames = false;  // Files may be joined end to end.
};

namespace {

constexpr size_t kUnpackedBytes = size_t{1} << 18;
constexpr size_t kHeldBytes = size_t{1} << 23;

class Gzip : public Unpacker::Codec {
 public:
  Gzip() { inflateInit2(&stream_, 16 + MAX_WBITS); }
  ~Gzip() override { inflateEnd(&stream_); }

  std::string_view name() const override { return "gzip"; }

  std::optional<size_t> unpack(std::string_view& packed, std::string& block) override {
    if (is_between_frames) inflateReset(&stream_);
    const size_t offered = std::min(packed.size(), kUnpackedBytes);
    stream_.next_in = reinterpret_cast<const Bytef*>(packed.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(block.data());
    stream_.avail_out = block.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) return std::nullopt;
    is_between_frames = status == Z_STREAM_END;
    packed.remove_prefix(offered - stream_.avail_in);
    return block.size() - stream_.avail_out;
  }

 private:
  z_stream stream_{};
};

class Zstd : public Unpacker::Codec {
 public:
  ~Zstd() override { ZSTD_freeDCtx(context_); }

  std::string_view name() const override { return "zstd"; }

  std::optional<size_t> unpack(std::string_view& packed, std::string& block) override {
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    ZSTD_outBuffer out{block.data(), block.size(), 0};
    const size_t wanted = ZSTD_decompressStream(context_, &out, &in);
    if (ZSTD_isError(wanted) != 0 || (packed.empty() && out.pos == 0)) return std::nullopt;
    is_between_frames = wanted == 0;
    packed.remove_prefix(in.pos);
    return out.pos;
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

// Recognises what would otherwise fail with a puzzling message.
void refuse_other_formats(std::string_view bytes, const fs::path& path) {
  constexpr const char* kName = "give the file's name, and not a pipe";
  constexpr const char* kUnpack = "unpack it, or pack it with gzip or zstd";
  constexpr std::string_view kFormats[][3] = {
      {"PAR1\x15", "a Parquet file", kName},
      {"ARROW1", "an Arrow file", kName},
      {"\xff\xff\xff\xff", "an Arrow stream", kName},
      {"\xd0\xcf\x11\xe0", "a spreadsheet of an old kind", "save it as .xlsx or CSV"},
      {"PK\x03\x04", "a spreadsheet or a zip archive",
       "save it as an .xlsx or CSV file, or unzip it"},
      {"BZh91AY", "packed with bzip2", kUnpack},
      {"\xfd\x37zXZ", "packed with xz", kUnpack},
      {"version https://git-lfs", "a pointer of Git LFS", "fetch it with `git lfs pull`"}};
  for (const auto& [signature, format, cure] : kFormats) {
    if (bytes.starts_with(signature)) throw InputError("{} is {}\n{}", path.string(), format, cure);
  }
}

}  // namespace

Input::Input(const fs::path& given) : path(given == "-" ? "standard input" : given) {
  const auto keep = [&](std::string_view block) { stored.append(block); };
  if (std::error_code absent; given == "-") {
    read_in_blocks(STDIN_FILENO, path, keep);
  } else if (fs::is_other(path, absent)) {
    read_in_blocks(path, keep);
  } else if (conversion = read_frame(path, stored); !conversion) {
    const MappedFile file(path);
    conversion = convert_file(path, file.bytes(), stored);
    if (!conversion) stored = Spool(file, file.bytes());
  }
  stored.seal();
  if (!conversion) refuse_other_formats(stored.bytes(), path);
}

std::string Input::extension() const {
  const fs::path name = ascii_lower(path.filename().string());
  const bool is_packed = name.extension() == ".gz" || name.extension() == ".zst";
  return (is_packed ? name.stem() : name).extension();
}

Unpacker::Unpacker(const Input& input) : input_(input), rest_(input.stored.bytes()) {
  if (rest_.starts_with("\x1f\x8b")) codec_ = std::make_unique<Gzip>();
  // The second is a frame without data, with which pzstd begins.
  if (rest_.starts_with("\x28\xb5\x2f\xfd") || rest_.starts_with("\x50\x2a\x4d\x18")) {
    codec_ = std::make_unique<Zstd>();
  }
  if (codec_) block_.resize(kUnpackedBytes);
}

Unpacker::~Unpacker() { input_.stored.release(); }

std::string_view Unpacker::next() {
  if (position() > released_ + kHeldBytes) {
    input_.stored.release();
    released_ = position();
  }
  if (!codec_) {
    const std::string_view block = rest_.substr(0, kUnpackedBytes);
    rest_.remove_prefix(block.size());
    return block;
  }
  while (!rest_.empty() || !codec_->is_between_frames) {
    const std::optional<size_t> size = codec_->unpack(rest_, block_);
    if (!size) {
      throw InputError("{} is damaged: its {} data is {}\nfetch or pack it again",
                       input_.path.string(), codec_->name(), rest_.empty() ? "cut short" : "wrong");
    }
    if (*size > 0) return {block_.data(), *size};
  }
  return {};
}

std::string_view Unpacker::compression() const { return codec_ ? codec_->name() : ""; }

}  // namespace octavo
