"""Writes small, sound inputs for each fuzz target into FOLDER/TARGET."""

import base64
import bz2
import gzip
import io
import json
import lzma
import pickle
import struct
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

STORED = Path(__file__).parents[1] / "stored/checkpoint-1/run/checkpoints/step-3"
SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "[CLS]", "[SEP]", "[UNK]"]
PIECES = [*SPECIALS, "a", "b", "c", "aa", "ab", "abc", "##a", "##b", "Ġ", "Ġa", "▁", "▁a"]
IDS = {piece: i for i, piece in enumerate(PIECES)}
MERGES = ["a a", "a b", "ab c", "Ġ a"]


def compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def packed(files: dict[str, object]) -> bytes:
    """Several files as one input, for `unpack` in fuzz.h. Whatever is not bytes becomes JSON."""
    return b"".join(
        f"\n==> {name}\n".encode() + (content if isinstance(content, bytes) else compact(content))
        for name, content in files.items()
    )


def tensor_file(tensors: dict[str, tuple[str, list[int]]]) -> bytes:
    """Each tensor has 24 bytes. They are spaces, so the header may grow or shrink and be sound."""
    header: dict[str, object] = {"__metadata__": {"format": "pt"}}
    for i, (name, (dtype, shape)) in enumerate(tensors.items()):
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [24 * i, 24 * i + 24]}
    text = compact(header) + b" " * 64
    return struct.pack("<q", len(text)) + text + b" " * (24 * len(tensors) + 64)


def safetensors_seeds() -> Iterator[bytes]:
    yield tensor_file({"a": ("F32", [2, 3])})
    yield tensor_file({"a": ("F16", [3, 4]), "b": ("BF16", [2, 3, 2]), "c": ("I64", [3])})


def pushed(value: object) -> bytes:
    """The pickle instructions that push a value. Bytes are instructions already."""
    if isinstance(value, tuple):
        return b"(" + b"".join(map(pushed, value)) + b"t"
    return value if isinstance(value, bytes) else pickle.dumps(value, 2)[2:-1]


def call(module: str, name: str, *arguments: object) -> bytes:
    return f"c{module}\n{name}\n".encode() + pushed(arguments) + b"R"


def tensor(kind: str, key: str, shape: tuple[int, ...], strides: tuple[int, ...]) -> bytes:
    storage = pushed(("storage", f"ctorch\n{kind}Storage\n".encode(), key, "cpu", 12)) + b"Q"
    return call("torch._utils", "_rebuild_tensor_v2", storage, 1, shape, strides)


def zipped(parts: dict[str, bytes]) -> bytes:
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(f"a/{name}"), content)
    return file.getvalue()


def torch_seeds() -> Iterator[bytes]:
    storages = {"0": bytes(48), "1": bytes(24)}
    matrix, cube = tensor("Float", "0", (2, 3), (3, 1)), tensor("Half", "1", (2, 2, 2), (1, 4, 2))
    turned = call("torch._utils", "_rebuild_parameter", tensor("Float", "0", (3, 2), (1, 3)))
    pairs = (("a", matrix), ("b", cube), ("c", turned))
    items = b"(" + b"".join(pushed(name) + value for name, value in pairs) + b"u"
    for state in (b"}" + items, call("collections", "OrderedDict", pairs)):
        data = b"\x80\x02" + state + b"."
        parts = {"data.pkl": data, "byteorder": b"little"}
        parts |= {f"data/{key}": content for key, content in storages.items()}
        yield zipped(parts)
        with patch("zipfile.ZIP64_LIMIT", 0):
            yield zipped(parts)
        start = [pickle.dumps(item, 4) for item in (0x1950A86A20F9469CFC6C, 1001, {"a": True})]
        contents = [struct.pack("<q", 12) + content for content in storages.values()]
        yield b"".join([*start, data, pickle.dumps(list(storages), 2), *contents])


def character_map() -> str:
    """A trie in which b becomes "ab", and d nothing. The root's offset puts a to g at 1 to 7."""
    units = [0x60 << 10, 0, 0, 0, 0, 0]
    for key, replacement in ((ord("b"), 0), (ord("d"), 2)):
        units[key ^ 0x60] = 1 << 10 | 0x100 | key
        units[key ^ 0x61] = 1 << 31 | replacement
    return base64.b64encode(struct.pack("<7I", 24, *units) + b"ab\0").decode()


def step(kind: str, **members: object) -> dict[str, object]:
    return {"type": kind, **members}


def whole_tokenizers() -> Iterator[dict[str, object]]:
    marks = {"cls": ["<s>", 0], "sep": ["</s>", 2]}
    special = {"SpecialToken": {"id": "<s>", "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": i}} for i, name in enumerate("AB"))
    word_piece = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 9}
    yield {
        "model": step("WordPiece", vocab=IDS, unk_token="[UNK]", **word_piece),
        "normalizer": step(
            "BertNormalizer", lowercase=True, clean_text=True, handle_chinese_chars=True
        ),
        "pre_tokenizer": step("BertPreTokenizer"),
        "post_processor": step("BertProcessing", **marks),
    }
    for merges in (MERGES, [merge.split() for merge in MERGES]):
        yield {
            "model": {"vocab": IDS, "merges": merges, "unk_token": "<unk>", "dropout": None},
            "normalizer": step("NFC"),
            "pre_tokenizer": step("ByteLevel", add_prefix_space=False, use_regex=True),
            "post_processor": step("RobertaProcessing", trim_offsets=True, **marks),
        }
    spelt = IDS | {"<0xC3>": 30, "<0xA9>": 31}
    fallback = {"unk_token": "<unk>", "byte_fallback": True, "fuse_unk": True}
    yield {
        "model": step("BPE", vocab=spelt, merges=MERGES, **fallback),
        "normalizer": step("Replace", pattern={"String": " "}, content="▁"),
        "post_processor": step("BertProcessing", **marks),
    }
    normalizers = [
        step("NFKD"),
        step("Precompiled", precompiled_charsmap=character_map()),
        step("Strip", strip_left=False, strip_right=True),
        step("Replace", pattern={"Regex": " {2,}"}, content="▁"),
    ]
    splitters = [
        step("WhitespaceSplit"),
        step("Metaspace", replacement="▁", prepend_scheme="first", split=True),
    ]
    yield {
        "model": step("Unigram", unk_id=3, vocab=[[piece, -i / 4] for piece, i in IDS.items()]),
        "normalizer": step("Sequence", normalizers=normalizers),
        "pre_tokenizer": step("Sequence", pretokenizers=splitters),
        "post_processor": step(
            "TemplateProcessing",
            single=[special, first],
            pair=[special, first, special, second],
            special_tokens={"<s>": {"ids": [0]}},
        ),
    }


def sentence_pieces() -> bytes:
    def field(number: int, content: bytes) -> bytes:
        return bytes([number << 3 | 2, len(content)]) + content

    kinds = {"[PAD]": 3, "[CLS]": 3, "[SEP]": 3, "[UNK]": 2, "▁": 1, "a": 1, "▁ab": 1}
    score = b"\x15" + struct.pack("<f", -1.5)
    pieces = [field(1, text.encode()) + score + bytes([24, kind]) for text, kind in kinds.items()]
    return b"".join(field(1, piece) for piece in pieces) + field(3, field(1, b"identity"))


def tokenizer_seeds() -> Iterator[bytes]:
    mask = {"id": 20, "content": "<mask>", "lstrip": True, "normalized": True, "single_word": False}
    config = {"do_lower_case": False, "add_prefix_space": True, "normalization": True}
    for whole in whole_tokenizers():
        yield packed({"tokenizer.json": whole | {"added_tokens": [mask]}})
        yield packed({"tokenizer.json": whole, "tokenizer_config.json": config})
    older: dict[str, object] = {
        "special_tokens_map.json": {"mask_token": mask, "additional_special_tokens": ["new"]},
        "added_tokens.json": {"new": 21},
    }
    newer = config | {"tokenizer_class": "", "added_tokens_decoder": {"20": mask}}
    merges = "\n".join(["#version: 0.2", *MERGES]).encode()
    vocabularies: list[dict[str, object]] = [
        {"vocab.txt": "\n".join(PIECES).encode()},
        {"vocab.json": IDS, "merges.txt": merges},
        {"vocab.txt": b"a 9\na@@ 5\nabc 2\n@USER 1\n", "bpe.codes": b"a b 7\nab c</w> 3\n"},
    ]
    vocabularies.append({"spm.model": sentence_pieces()})
    for vocabulary in vocabularies:
        yield packed(vocabulary | older)
        yield packed(vocabulary | {"tokenizer_config.json": newer})


def checkpoint_seeds() -> Iterator[bytes]:
    state = json.loads((STORED / "state.json").read_text())
    tensors = tensor_file({"weights/bias": ("F32", [6])})
    yield packed({"state.json": state, "state.safetensors": tensors})
    # Most of that is only carried along, so a change to a short one is likelier to matter.
    state["run"] = {"settings": {"steps": 8}}
    state["state"]["kept"] = [
        {"step": 3, "scores": {"loss": 1.5, "accuracy": 0.5}, "thresholds": [0.5]},
        {"step": 2, "scores": None, "thresholds": []},
    ]
    files = {"state.json": state, "state.safetensors": tensors}
    yield packed(files)
    yield packed(files | {"checksums": (STORED / "checksums").read_bytes()})


def module_seeds() -> Iterator[bytes]:
    def node(op: str, *inputs: int, **members: object) -> dict[str, object]:
        return {"op": op, "in": inputs, **members}

    tokens = ["examples", [0]]
    start = [
        node("input", name=name, index=i)
        for name, i in [("states", 2), ("weight", 0), ("length", 0)]
    ]
    start += [node("constant", values=[1, 2, 3], shape=[3]), node("dense", 0, 1, 3)]
    recurrent = [
        node("constant", values=[1], shape=[*tokens, 1]),
        node("slice", 1, axis=1, start=0, size=1),
        node("recurrent", 4, 5, 6, 3, 2, backward=True),
        node("sum", 7, axis=1),
    ]
    pooled = [
        node("dropout", 4, rate=0.5, site=0),
        node("transpose", 5, order=[0, 2, 1]),
        node("matmul", 6, 0),
        node("max", 7),
        node("reshape", 8, shape=["examples", 3]),
        node("concatenate", 9, 2, axis=1),
    ]
    first = [
        node("input", name="first", index=0),
        node("iota", size=4),
        node("less", 6, 2),
        node("broadcast", 7, shape=["examples", 4]),
        node("where", 8, 5, 6),
    ]
    weight = {"name": "w", "in_encoder": False, "shape": [3, 4], "decays": True, "frozen": False}
    file = {"format": "octavo-module", "version": 1, "name": "Net", "notes": []}
    file["endings"] = {"training": None, "evaluation": "softmax"}
    file |= {"passes_types": True, "frozen": [], "weights": [weight]}
    for outputs, graph in [(1, recurrent), (4, pooled), (4, first)]:
        yield compact(
            file | {"outputs": outputs, "training": start + graph, "evaluation": start + graph}
        )


def tables_seeds() -> Iterator[bytes]:
    """The first byte chooses the name: .csv, .tsv, .json or .jsonl."""
    rows = 'id,text,label\r\n1,"a ""tale"", of\nwoe",0\n2,café au lait for two,1\n,,\n'
    record = {"text": "café", "label": [1, None]}
    question = {"question": "?", "answers": [{"text": "a", "answer_start": 0}], "id": 1}
    article = {"paragraphs": [{"context": "a b", "qas": [question]}], "title": "t"}
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"):
        yield b"\0" + rows.encode(encoding)
    yield b"\0sep=;\n# a comment\nA title;\n\nSatz; Klasse\n" + b"gut; 1,5\n" * 8
    yield b"\0" + gzip.compress(rows.encode(), mtime=0) * 2
    yield b"\0\x28\xb5\x2f\xfd\x20\x08\x41\0\0text\nhi\n"  # zstd, with one raw block.
    yield b'\1"Well", said he to her\t0\nand a 5" nail to go with it\t1\n' * 2
    yield b'\1"text"\t"label"\n"1"\t"a"\t0\n"2"\t"b"\t1\n'
    for document in ([record, record], {"version": 1, "data": [article, article]}):
        yield b"\2" + json.dumps(document, indent=1).encode()
    yield b"\3" + f"{json.dumps(record)}\n".encode() * 3
    yield from exports_seeds(rows.encode())


def exports_seeds(table: bytes) -> Iterator[bytes]:
    result = {"from_name": "topic", "type": "choices", "value": {"choices": ["a", "b"]}}
    task = {"id": 1, "data": {"text": "hi"}, "annotations": [{"result": [result]}] * 2}
    columns = {"text": {"0": "a", "1": "b"}, "label": {"0": 1, "1": [0]}}
    split = {"columns": ["text", "label"], "data": [["a", 1], ["b", 0]]}
    for document in ([task, task], columns, split):
        yield b"\2" + json.dumps(document).encode()
    yield b"\0__label__a __label__b, some text\nmore text __label__a\n"
    yield b"\1-DOCSTART- -X- O\n\nNew NN B-LOC\nYork NN I-LOC\n\n# # O\n"
    yield b"\1# a = b\n1\tin\tO\n2-3\tx\tO\n2\tYork\tS-LOC\n"
    yield b'\3{"text": "in York", "label": [[3, 7, "LOC"], {"start": 0, "end": 1, "label": "X"}]}\n'
    yield b'\3{"prompt": "a", "choices": {"text": ["b", {"text": "c"}]}, "label": "A"}\n'
    yield b'\3{"tokens": ["in", "York"], "tags": ["O", "B-LOC"]}\n'
    yield b"\0" + b"a;'it''s; so'\nb;plain\n" * 4
    yield b"\0" + bz2.compress(table)
    yield b"\0" + lzma.compress(table, preset=0)
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("__MACOSX/._t.csv", "x")
        archive.writestr("t.csv", table)
    yield b"\0" + file.getvalue()


def literal_seeds() -> Iterator[bytes]:
    value = {"text": ("a", "it's \x01é😀"), "marks": [{1.5, None}, True, -3]}
    yield repr(value).encode()
    yield ascii(value).encode()
    yield json.dumps(value, default=list).encode()
    yield b"[array(['a' 'b'], dtype=object), np.int64(3), set(), frozenset({u'x'})]"


if __name__ == "__main__":
    of_models = safetensors_seeds, torch_seeds, tokenizer_seeds, checkpoint_seeds, module_seeds
    for seeds in (*of_models, tables_seeds, literal_seeds):
        folder = Path(sys.argv[1], seeds.__name__.removesuffix("_seeds"))
        folder.mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds()):
            (folder / f"seed-{number}").write_bytes(seed)
