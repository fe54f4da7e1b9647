"""Ranks sentences by how close they are in meaning to the first, with MiniLM.

    pip install '.[onnx]' huggingface-hub 'tokenizers>=1'
    python examples/similar_sentences.py "A man plays a guitar." "He makes music." "It rains."

It downloads all-MiniLM-L6-v2 (90 MB, Apache-2.0) from Hugging Face. One compile serves sentences
of every length.
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer, Truncation

import tenfold

MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 512
SENTENCES = [
    "How do I make my model run faster?",
    "The soup needs more salt.",
    "Tips for speeding up neural network inference",
    "She ran her fastest mile yesterday.",
]


def main(sentences):
    settings = Tokenizer.from_pretrained(MODEL)
    settings.padding, settings.truncation = None, Truncation(max_length=MOST_TOKENS)
    tokenizer = settings.compile()
    inputs = ("input_ids", "attention_mask", "token_type_ids")
    shapes = dict.fromkeys(inputs, (1, range(1, MOST_TOKENS + 1)))
    run = tenfold.load(hf_hub_download(MODEL, "onnx/model.onnx"), shapes=shapes).compile()

    def meaning(sentence):
        """The mean of the tokens' vectors, with a length of 1."""
        ids = np.int64([tokenizer.encode(sentence).ids])
        tokens = run(
            input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids)
        )
        mean = tokens[0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    vectors = np.stack([meaning(sentence) for sentence in sentences])
    for score, sentence in sorted(zip(vectors @ vectors[0], sentences, strict=True), reverse=True):
        print(f"{score:5.2f}  {sentence}")


if __name__ == "__main__":
    main(sys.argv[1:] or SENTENCES)
