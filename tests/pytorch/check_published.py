"""Compares gimlet with the transformers library on published models, which it downloads. It needs the tests' build.

python tests/pytorch/check_published.py [--build build/release] [MODEL...]
"""

import argparse
import shutil
import sys
import tempfile
import unicodedata
from pathlib import Path

from huggingface_hub import snapshot_download
from transformers import AutoConfig, AutoTokenizer

sys.path.insert(0, str(Path(__file__).parents[1]))
from tokenizing.varied_text import recode, varied_lines

MODELS = ["google-t5/t5-small", "google/flan-t5-small", "distilbert/distilgpt2"]
LINES = varied_lines(1000)


def compare_ids(build, folder, tokenizer, config, what):
    """transformers' T5 tokenizer drops the second of two separate accents on a letter, which SentencePiece keeps.
    Such a line is counted apart, and must get the ids that transformers gives to its composed form."""
    facts, ours = recode(str(build / "tests/recode"), str(folder), LINES)
    theirs = tokenizer(LINES, add_special_tokens=False).input_ids
    others = [(line, a, b) for line, a, b in zip(LINES, ours, theirs, strict=True) if a != b]
    wrong = [
        (line, a, b)
        for line, a, b in others
        if config.model_type != "t5"
        or a != tokenizer.encode(unicodedata.normalize("NFC", line), add_special_tokens=False)
    ]
    same, apart = len(LINES) - len(others), len(others) - len(wrong)
    print(f"  {what}: of {len(LINES)} lines, {same} the same, {apart} as if composed, {len(wrong)} wrong")
    for line, a, b in sorted(wrong, key=lambda each: len(each[0]))[:3]:
        print(f"    {line!a}\n      gimlet       {a}\n      transformers {b}")
    start = config.decoder_start_token_id if config.is_encoder_decoder else config.bos_token_id
    wanted = {"count": config.vocab_size, "start": start, "end": config.eos_token_id}
    if not wanted.items() <= facts.items():
        print(f"    the vocabulary is {facts}; expected {wanted}")
    return not wrong and wanted.items() <= facts.items()


def check_tokens(build, folder):
    """Folders come with a tokenizer.json, with the older files, or with both."""
    tokenizer, config = AutoTokenizer.from_pretrained(folder), AutoConfig.from_pretrained(folder)
    passed = compare_ids(build, folder, tokenizer, config, "as published")
    for left_out in (["tokenizer.json"], ["spiece.model", "vocab.json", "merges.txt"]):
        with tempfile.TemporaryDirectory() as copy:
            ignore = shutil.ignore_patterns("*.safetensors", *left_out)
            shutil.copytree(folder, copy, ignore=ignore, dirs_exist_ok=True)
            absent = ", ".join(name for name in left_out if (folder / name).exists())
            passed &= compare_ids(build, copy, tokenizer, config, f"without {absent}")
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--build", type=Path, default=Path("build/release"))
    parser.add_argument("models", nargs="*", default=MODELS)
    args = parser.parse_args()
    passed = True
    for model in args.models:
        print(model)
        folder = Path(snapshot_download(model, allow_patterns=["*.json", "merges.txt", "spiece.model"]))
        passed &= check_tokens(args.build, folder)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
