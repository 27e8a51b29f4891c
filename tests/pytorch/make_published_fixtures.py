#!/usr/bin/env python3
"""Writes fixtures/published/: tiny models as transformers saves them, and its answers, for test_published.py."""

import json
import shutil

import published_cases as case
import torch
import transformers
from tokenizers import Tokenizer, decoders

T5 = {"d_model": 8, "d_kv": 6, "d_ff": 10, "num_heads": 2, "num_layers": 2, "num_decoder_layers": 3}
T5 |= {"relative_attention_num_buckets": 8, "relative_attention_max_distance": 9, "decoder_start_token_id": 0}
T5 |= {"use_cache": False}  # Its cache assumes as many layers in both stacks.
GPT2 = {"n_embd": 8, "n_head": 2, "n_inner": 10, "n_layer": 2, "n_positions": case.POSITIONS, "layer_norm_epsilon": 0.1}


def make_model(name, tokens):
    if name == "gpt2":
        return transformers.GPT2LMHeadModel(
            transformers.GPT2Config(vocab_size=tokens + 4, bos_token_id=0, eos_token_id=0, **GPT2)
        )
    newer = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False} if name == "t5_1_1" else {}
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(vocab_size=tokens + 4, **T5, **newer))
    if newer:
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    return model


def answers(model, tokenizer):
    """The mean loss of the evaluation data, and the ids that each prompt leads to."""
    pairs = model.config.is_encoder_decoder

    def encode(text):
        return torch.tensor([tokenizer.encode(text).ids + [model.config.eos_token_id] * pairs])

    if pairs:
        examples = [(encode(case.PREFIX + source), encode(target)) for source, target in case.PAIRS]
        total = sum(model(source, labels=target).loss * target.numel() for source, target in examples)
        loss = total / sum(target.numel() for _, target in examples)
    else:
        loss = model(encode(case.TEXT), labels=encode(case.TEXT)).loss
    outputs = []
    for ids in map(encode, case.PROMPTS):
        output = model.generate(ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=case.TOKENS)
        new = [
            token for token in output[0, 1 if pairs else ids.numel() :].tolist() if token != model.config.eos_token_id
        ]
        assert max(new) < tokenizer.get_vocab_size()
        outputs.append(tokenizer.decode(new, skip_special_tokens=False))
    return {"loss": loss.item(), "outputs": outputs}


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    shutil.rmtree(case.FOLDER, ignore_errors=True)
    recorded = {}
    for name in case.NAMES:
        torch.manual_seed(1)
        tokenizer = Tokenizer.from_str(case.tokenizer_json(name))
        tokenizer.decoder = tokenizer.decoder or decoders.Metaspace()
        model = make_model(name, tokenizer.get_vocab_size()).eval()
        for parameter in model.parameters():  # Gains of 1 and biases of 0 would hide a mix-up.
            parameter.normal_(0, 0.7)
        model.save_pretrained(case.FOLDER / name)
        (case.FOLDER / name / "generation_config.json").unlink()
        recorded[name] = answers(model, tokenizer)
    (case.FOLDER / "answers.json").write_text(json.dumps(recorded, indent=1) + "\n")
