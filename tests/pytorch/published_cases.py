"""The texts for tiny Hugging Face models. make_published_fixtures.py is transformers' side."""

import gzip
import json
from pathlib import Path

FIXTURES = Path(__file__).resolve().parent / "fixtures"
FOLDER = FIXTURES / "published"
NAMES = ("t5", "t5_1_1", "gpt2")
POSITIONS, TOKENS = 48, 8

PREFIX = "to the dog: "
PAIRS = [("the quick fox", "over the lazy dog"), ("it is here", "the fox"), ("a dog is over there", "here it is")]
PROMPTS = [source for source, _ in PAIRS]
TEXT = "the quick fox jumps over the lazy dog.\nit is here\n"


def tokenizer_json(name):
    recorded = json.loads(gzip.decompress((FIXTURES / "tokenizers.json.gz").read_bytes()))
    return recorded["bpe" if name == "gpt2" else "unigram"]["json"]
