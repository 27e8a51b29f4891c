"""What check_published.py and bench_published.py share: three published models, in gimlet and in transformers."""

import itertools
import sys
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download

MODELS = ["google-t5/t5-small", "google/flan-t5-small", "distilbert/distilgpt2"]

SUBJECTS = ["The old doctor", "A small dog", "My neighbour's daughter", "Zoë", "Nobody in the town"]
DEEDS = [
    "walked to the station",
    "has never seen the sea",
    "bought 12 apples at the café",
    "reads a book every night",
    "was waiting for an answer",
    "painted the door red",
    "sings in the rain",
    "found a key under the stairs",
    "knows how a computer works",
    "came home late",
]
SENTENCES = [f"{subject} {deed}" for deed, subject in itertools.product(DEEDS, SUBJECTS)]
TASKS = ["translate English to German: ", "translate English to French: ", "summarize: "]


def download(name: str) -> Path:
    wanted = ["*.json", "merges.txt", "spiece.model", "model*.safetensors"]
    return Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns=["*/*"]))


class Library:
    """A model folder as transformers loads it."""

    def __init__(self, folder: Path) -> None:
        transformers.logging.disable_progress_bar()
        self.config = transformers.AutoConfig.from_pretrained(folder)
        self.reads_pairs: bool = self.config.is_encoder_decoder
        kind = transformers.AutoModelForSeq2SeqLM if self.reads_pairs else transformers.AutoModelForCausalLM
        self.model, report = kind.from_pretrained(folder, output_loading_info=True)
        if report["missing_keys"] or report["mismatched_keys"]:
            sys.exit(f"transformers could not load all of {folder}: {report}")
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    def prompts(self) -> list[str]:
        if not self.reads_pairs:
            return SENTENCES
        return [f"{task}{sentence}." for task, sentence in zip(itertools.cycle(TASKS), SENTENCES)]

    def greedy(self, prompt: str, most: int, least: int = 0) -> str:
        ids = torch.tensor([self.tokenizer.encode(prompt)])
        options = {"do_sample": False, "max_new_tokens": most, "min_new_tokens": least, "pad_token_id": 0}
        output = self.model.generate(ids, attention_mask=torch.ones_like(ids), **options)[0].tolist()
        new = output[1 if self.reads_pairs else ids.shape[1] :]
        kept = [token for token in new if token != self.config.eos_token_id]
        text: str = self.tokenizer.decode(kept, clean_up_tokenization_spaces=False)  # That would hide some tokens.
        return text
