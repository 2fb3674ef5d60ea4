#include "text/plain_tokenizers.h"

#include <openssl/evp.h>

#include <cmath>
#include <cstring>

#include "base/error.h"
#include "base/protobuf.h"
#include "base/strings.h"

namespace octavo {
namespace {

// Removes from `text` what comes before `separator`, and the separator. Returns the former.
std::string_view take_until(char separator, std::string_view& text) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

// `read` returns whether the line is in order.
template <class Read>
void read_lines(const fs::path& path, std::string_view expected, Read read) {
  const MappedFile file(path);
  int64_t number = 1;
  for (std::string_view rest = file.bytes(); !rest.empty(); ++number) {
    std::string_view line = take_until('\n', rest);
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (is_utf8(line) && read(line)) continue;
    throw InputError("{}, line {}: {} is not {} in UTF-8\nfetch or save the tokenizer again",
                     path.string(), with_commas(number), quote(line), expected);
  }
}

}  // namespace

PieceList read_pieces(const fs::path& path) {
  PieceList pieces;
  read_lines(path, "a piece", [&](std::string_view line) {
    pieces.add(line, pieces.size());
    return true;
  });
  return pieces;
}

std::map<std::string, int32_t> read_piece_ids(const fs::path& path) {
  std::map<std::string, int32_t> ids;
  int32_t next = 0;
  read_lines(path, "a piece", [&](std::string_view line) {
    ids[std::string(line)] = next++;
    return true;
  });
  return ids;
}

PieceList read_counted_pieces(const fs::path& path, std::span<const std::string> first) {
  PieceList pieces;
  for (const std::string& piece : first) pieces.add(piece, pieces.size());
  read_lines(path, "a piece and a count", [&](std::string_view line) {
    line = trim(line);
    const size_t space = line.rfind(' ');
    pieces.add(line.substr(0, space), pieces.size());
    return space != std::string_view::npos;
  });
  return pieces;
}

Merges read_merges(const fs::path& path) {
  Merges merges;
  read_lines(path, "two pieces", [&](std::string_view line) {
    if (line.empty() || line.starts_with("#version:")) return true;
    const std::string_view left = take_until(' ', line);
    const std::string_view right = take_until(' ', line);
    merges.emplace_back(left, right);
    return !left.empty() && !right.empty();
  });
  return merges;
}

// The fields are those of sentencepiece_model.proto.
SentencePieces read_sentence_pieces(const fs::path& path) try {
  constexpr int kPieces = 1, kTrainer = 2, kNormalizer = 3;  // Of the model.
  constexpr int kText = 1, kScore = 2, kType = 3;            // Of a piece.
  constexpr int kUnknown = 2, kControl = 3;                  // Its types.
  constexpr int kModelType = 3, kUnigram = 1;                // Of the trainer.
  constexpr int kCharacterMap = 2;                           // Of the normalizer.
  const MappedFile file(path);
  const protobuf::Message model(file.bytes());
  if (model.message(kTrainer).number(kModelType) > kUnigram) {
    refuse_tokenizer("spm.model", "not Unigram");
  }
  SentencePieces pieces;
  for (const std::string_view bytes : model.repeated(kPieces)) {
    const protobuf::Message piece(bytes);
    const auto id = static_cast<int32_t>(pieces.scored.size());
    float score = 0;
    if (piece.bytes(kScore).size() == sizeof score) {
      std::memcpy(&score, piece.bytes(kScore).data(), sizeof score);
    }
    if (!is_utf8(piece.bytes(kText)) || !std::isfinite(score)) {
      throw TokenizerDamage("spm.model has a piece with no valid text or score");
    }
    pieces.scored.emplace_back(piece.bytes(kText), score);
    if (piece.number(kType) == kUnknown) pieces.unknown = id;
    if (piece.number(kType) == kControl) pieces.controls.push_back(id);
  }
  // The normalizer comes last, so a file that was cut between two pieces lacks it.
  if (pieces.unknown == kNoId || model.repeated(kNormalizer).empty()) {
    throw Damage("a part is missing");
  }
  const std::string_view map = model.message(kNormalizer).bytes(kCharacterMap);
  pieces.character_map.resize((map.size() + 2) / 3 * 4);
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(pieces.character_map.data()),
                  reinterpret_cast<const uint8_t*>(map.data()), static_cast<int>(map.size()));
  return pieces;
} catch (const Damage&) {
  throw TokenizerDamage("spm.model is cut short, or is not SentencePiece's");
}

void write_bpe_codes(const fs::path& path, const Merges& merges) {
  std::string text;
  for (const auto& [left, right] : merges) text += fmt::format("{} {} 1\n", left, right);
  write_file(path, text);
}

}  // namespace octavo
