"""Records what Hugging Face's tokenizers library (0.22) does with two tiny models, for tests/e2e/test_subwords.py."""

import gzip
import json
import random
import sys
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

sys.path.insert(0, str(Path(__file__).parents[1]))
from tokenizing.varied_text import PHRASES, varied_lines

LINES = varied_lines(300)


def encoded(model, texts):
    return [[text, model.encode(text).ids] for text in texts]


def record_bpe():
    model = Tokenizer(models.BPE())
    model.pre_tokenizer, model.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=700, initial_alphabet=alphabet, special_tokens=["<|endoftext|>"])
    model.train_from_iterator(LINES[:150], trainer)
    chance = random.Random(0)
    ids = [chance.choices(range(1, model.get_vocab_size()), k=chance.randint(1, 30)) for _ in range(300)]
    long_text = "\n".join(LINES).replace("\r", "") + " the lazy  dog" * 6000 + "\n"
    return {
        "json": model.to_str(),
        "lines": encoded(model, [*LINES, "a" * 50000, "\0\x1c\x85 \u2028x"]),
        "file": encoded(model, [long_text])[0],
        "decoded": [[model.decode(each), each] for each in ids],
    }


def record_unigram():
    model = Tokenizer(models.Unigram())
    model.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    special = ["<pad>", "</s>", "<unk>"]
    model.train_from_iterator(LINES[:10], trainers.UnigramTrainer(special_tokens=special, unk_token="<unk>"))
    model.add_special_tokens(["<extra_id_0>"])
    return {"json": model.to_str(), "lines": encoded(model, [*PHRASES, "the  <extra_id_0>dog </s>"])}


if __name__ == "__main__":
    recorded = json.dumps({"bpe": record_bpe(), "unigram": record_unigram()})
    (Path(__file__).parent / "fixtures/tokenizers.json.gz").write_bytes(gzip.compress(recorded.encode(), mtime=0))
