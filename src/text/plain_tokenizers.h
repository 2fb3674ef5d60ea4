// The tokenizers that come without a tokenizer.json, as a vocabulary and perhaps merges.
#pragma once

#include <map>

#include "base/file.h"
#include "text/bpe.h"
#include "text/tokenizer_config.h"

namespace octavo {

TokenizerParts read_bert(const TokenizerFiles& files, const Document& settings);
TokenizerParts read_roberta(const TokenizerFiles& files, const Document& settings);
TokenizerParts read_bertweet(const TokenizerFiles& files, const Document& settings);
TokenizerParts read_deberta(const TokenizerFiles& files, const Document& settings);

// The tokenizer.json for what read_bert, read_roberta or read_deberta has made of `files`.
Document as_tokenizer_json(const TokenizerParts& parts, const TokenizerFiles& files);

// ---- Their vocabularies and merges

// BERT's vocab.txt: a piece on each line.
PieceList read_pieces(const fs::path& path);
// The same file, as the id of each piece.
std::map<std::string, int32_t> read_piece_ids(const fs::path& path);

// BERTweet's vocab.txt: a piece and a count on each line. `first` take the ids before them.
PieceList read_counted_pieces(const fs::path& path, std::span<const std::string> first);

// merges.txt or bpe.codes: two pieces on each line, and perhaps a count.
Merges read_merges(const fs::path& path);

// SentencePiece's file of a Unigram model. A piece's id is its index.
struct SentencePieces {
  std::vector<std::pair<std::string, double>> scored;
  std::vector<int32_t> controls;  // The ids of the special ones.
  int32_t unknown = kNoId;
  std::string character_map;  // In base64, if there is one.
};
SentencePieces read_sentence_pieces(const fs::path& path);

// Always with counts. transformers saves bpe.codes without them, and then misreads every line.
void write_bpe_codes(const fs::path& path, const Merges& merges);

}  // namespace octavo
