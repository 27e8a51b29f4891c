#!/usr/bin/env python3
"""Compares gimlet with the transformers library on published models, which it downloads.

Run it with a Python that has PyTorch, transformers and h5py, after building the release preset with its tests.
"""

import argparse
import itertools
import json
import shutil
import sys
import tempfile
from pathlib import Path

import h5py
import torch
from measuring import ROOT, run
from published import MODELS, SENTENCES, Library, download

sys.path.insert(0, str(ROOT / "tests"))
from tokenizing.varied_text import recode, varied_lines

LINES = varied_lines(1000)
PREFIX = "translate English to German: "
SOURCE, TARGET = "Zoë bought 12 apples at the café, and came home late.", "Zoë kaufte 12 Äpfel und kam spät nach Hause."
TEXT = ". ".join(SENTENCES[::7])
WINDOW = 32

# One step of this loss leaves the logits in the parameter "loss/logits".
PROBE = """define { name = "probe", kind = "loss", doc = "Keeps the logits.", apply = function(_, logits)
  local kept = ops.parameter("logits", { { "example", 1 }, { "length", 64 }, logits:axis(3) }, { constant = 0 })
  local sum = -ops.sum(logits * ops.slice(kept, { axis = 2, to = logits:size(2) }))
  return sum, ops.stop_gradient(sum) * 0 + 1
end }
"""
PROBING = """require "probe"
train.model.loss, train.warm_start.skip = probe {}, { "loss" }
train.optimizer, train.clip_norm, train.eval_data = sgd { lr = 1 }, 0, none
DROPOUT, STEPS = 0, 1
"""


def report(passed: bool, text: str) -> bool:
    print(f"  {'ok    ' if passed else 'FAILED'}  {text}", flush=True)
    return passed


def head(path: Path, lines: int) -> str:
    with path.open() as file:
        return "".join(itertools.islice(file, lines))


class Check:
    def __init__(self, name: str, work: Path, args: argparse.Namespace) -> None:
        self.name, self.work, self.args = name, work, args
        self.folder = download(name)
        self.library = Library(self.folder)
        self.imported = work / "imported.h5"
        self.tuning = ROOT / "configs" / self.library.config.model_type / "finetune.lua"
        run(args.build / "gimlet", "checkpoint", "import", self.folder, "-o", self.imported)

    def gimlet(self, *words: object, text: str = "") -> str:
        return run(self.args.build / "gimlet", *words, f"train.threads={self.args.threads}", "--json", text=text).stdout

    def write(self, name: str, text: str) -> Path:
        (self.work / name).write_text(text)
        return self.work / name

    def compare_ids(self, folder: Path, what: str) -> bool:
        tokenizer, config = self.library.tokenizer, self.library.config
        facts, ours = recode(str(self.args.build / "tests/recode"), str(folder), LINES)
        theirs = tokenizer(LINES, add_special_tokens=False).input_ids
        wrong = [(line, a, b) for line, a, b in zip(LINES, ours, theirs, strict=True) if a != b]
        for line, a, b in sorted(wrong, key=lambda each: len(each[0]))[:3]:
            print(f"    {line!a}\n      gimlet       {a}\n      transformers {b}")
        start = config.decoder_start_token_id if config.is_encoder_decoder else config.bos_token_id
        wanted = {"count": config.vocab_size, "start": start, "end": config.eos_token_id}
        if not wanted.items() <= facts.items():
            print(f"    the vocabulary is {facts}; expected {wanted}")
        return report(
            not wrong and wanted.items() <= facts.items(),
            f"ids {what}: of {len(LINES)} lines, {len(LINES) - len(wrong)} the same",
        )

    def tokens(self) -> bool:
        """Folders come with a tokenizer.json, with the older files, or with both."""
        passed = self.compare_ids(self.folder, "as published")
        for left_out in (["tokenizer.json"], ["spiece.model", "vocab.json", "merges.txt"]):
            with tempfile.TemporaryDirectory() as copy:
                ignore = shutil.ignore_patterns("*.safetensors", *left_out)
                shutil.copytree(self.folder, copy, ignore=ignore, dirs_exist_ok=True)
                absent = ", ".join(name for name in left_out if (self.folder / name).exists())
                passed &= self.compare_ids(Path(copy), f"without {absent}")
        return passed

    def both_logits(self, checkpoint: Path, library: Library) -> tuple[torch.Tensor, torch.Tensor]:
        encode = library.tokenizer.encode
        if library.reads_pairs:
            source, target = torch.tensor([encode(PREFIX + SOURCE)]), torch.tensor([encode(TARGET)])
            theirs = library.model(source, labels=target).logits[0]
            settings = ["TRAIN=" + str(self.write("probe.tsv", f"{SOURCE}\t{TARGET}\n")), f"PREFIX={PREFIX}"]
        else:
            ids = encode(TEXT)[: WINDOW + 1]  # Exactly one window.
            theirs = library.model(torch.tensor([ids[:-1]])).logits[0]
            text = self.write("probe.txt", library.tokenizer.decode(ids))
            settings = [f"TRAIN={text}", f"EVAL={text}", f"CONTEXT={WINDOW}", "BATCH=1"]
        output = self.work / "probe"
        self.write("probe.lua", PROBE)
        settings += [f"FROM={checkpoint}", "-o", str(output)]
        self.gimlet("train", self.tuning, self.write("probing.lua", PROBING), *settings)
        with h5py.File(output / "checkpoints/step-00000001.h5") as file:
            ours = torch.tensor(file["params/loss/logits"][0, : len(theirs)])
        shutil.rmtree(output)
        return ours, theirs

    def logits(self) -> bool:
        ours, theirs = self.both_logits(self.imported, self.library)
        worst = float((ours - theirs).abs().max())
        return report(worst < 1e-3, f"{ours.numel():,} logits differ by at most {worst:.1e}")

    def greedy(self) -> bool:
        prompts, key = self.library.prompts(), "translation" if self.library.reads_pairs else "continuation"
        file = self.write("prompts", "".join(prompt + "\n" for prompt in prompts))
        length = f"greedy.max_tokens={self.args.tokens}"
        lines = self.gimlet("infer", self.imported, "--input", file, length).splitlines()
        ours = [json.loads(line)[key] for line in lines]
        theirs = [self.library.greedy(prompt, self.args.tokens) for prompt in prompts]
        wrong = [each for each in zip(prompts, ours, theirs, strict=True) if each[1] != each[2]]
        for prompt, a, b in wrong[:3]:
            print(f"    {prompt!r}\n      gimlet       {a!r}\n      transformers {b!r}")
        return report(not wrong, f"greedy outputs: {len(prompts) - len(wrong)} of {len(prompts)} the same")

    def tuning_data(self) -> tuple[list[str], list[str]]:
        """The settings for training, and for evaluation. Only the files' first lines are taken."""
        found: dict[str, list[str]] = {"TRAIN": [], "EVAL": []}
        for split, name, lines in ("TRAIN", "train", 2000), ("EVAL", "val", 100):
            english, german = (
                self.write(f"{name}.{side}", head(self.args.data / f"{name}.lc.norm.tok.{side}", lines))
                for side in ("en", "de")
            )
            pair = [f"{split}_SOURCE={english}", f"{split}_TARGET={german}"]
            found[split] = pair if self.library.reads_pairs else [f"{split}={english}"]
        if self.library.reads_pairs:
            return [*found["TRAIN"], "BATCH_TOKENS=512"], [*found["EVAL"], f"PREFIX={PREFIX}", "Z_LOSS=0"]
        return [*found["TRAIN"], "BATCH=2"], [*found["EVAL"], "CONTEXT=64"]

    def tune(self, name: str, *more: str) -> list[float]:
        """Gives the loss of each step, and then that of the evaluation."""
        training, evaluation = self.tuning_data()
        settings = [f"FROM={self.imported}", *training, *evaluation, f"STEPS={self.args.steps}", "train.log_every=1"]
        self.gimlet("train", self.tuning, *settings, *more, "-o", self.work / name)
        return [json.loads(line)["loss"] for line in (self.work / name / "metrics.jsonl").read_text().splitlines()]

    def finetuning(self) -> bool:
        before = json.loads(self.gimlet("eval", self.imported, *self.tuning_data()[1]))["eval"]["loss"]
        losses = self.tune("tuned")
        passed = report(
            losses[-1] < before, f"fine-tuning takes the validation loss from {before:.3f} to {losses[-1]:.3f}"
        )
        if self.name == MODELS[0]:
            split = self.tune("split", "train.num_devices=2", "mesh.model=2")
            worst = max(abs(a - b) for a, b in zip(losses, split, strict=True))
            passed &= report(worst < 1e-3, f"on a 1x2 mesh, the losses differ by at most {worst:.1e}")
        return passed & self.export(self.work / "tuned")

    def export(self, tuned: Path) -> bool:
        run(self.args.build / "gimlet", "checkpoint", "export", tuned, "-o", self.work / "exported")
        exported = Library(self.work / "exported")
        ours, theirs = self.both_logits(tuned, exported)
        worst = float((ours - theirs).abs().max())
        ids, wanted = (library.tokenizer(LINES).input_ids for library in (exported, self.library))
        same = sum(a == b for a, b in zip(ids, wanted, strict=True))
        passed = report(worst < 1e-3, f"exported, its logits in transformers differ by at most {worst:.1e}")
        return passed & report(same == len(LINES), f"its tokenizer gives the original's ids for {same} lines")


def main() -> int:
    parts = ["tokens", "logits", "greedy", "finetuning"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--build", type=Path, default=ROOT / "build/release")
    parser.add_argument("--data", type=Path, help="Multi30k: a folder with {train,val}.lc.norm.tok.{en,de}")
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--steps", type=int, default=10, help="of fine-tuning")
    parser.add_argument("--tokens", type=int, default=20, help="the most in a greedy output")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    parts = args.only or parts
    if "finetuning" in parts and not args.data:
        parser.error("fine-tuning needs --data; or name the other checks with --only")
    torch.set_num_threads(args.threads)
    torch.set_grad_enabled(False)
    passed = True
    for name in args.models:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as work:
            check = Check(name, Path(work), args)
            for part in parts:
                passed &= getattr(check, part)()
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
