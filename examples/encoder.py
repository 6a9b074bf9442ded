"""A BERT sentence encoder as one kernel. Nothing is padded: each sentence attends to its own tokens, with no mask.

python examples/encoder.py                                             small random weights
python examples/encoder.py sentence-transformers/all-MiniLM-L6-v2      a real model; needs `transformers`
"""

import sys
from dataclasses import dataclass

import torch
import torch.nn.functional as F

import serrate as sr

SENTENCES = ["A cat sits on the mat.", "The kitten is lying on a rug.", "Shares fell sharply on Monday morning."]


@dataclass
class Encoder:
    weights: dict[str, torch.Tensor]  # named as in the state of a Hugging Face BertModel
    layer_count: int
    head_count: int

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return F.linear(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        weight, bias = self.weights[f"{name}.LayerNorm.weight"], self.weights[f"{name}.LayerNorm.bias"]
        return F.layer_norm(x, weight.shape, weight, bias, eps=1e-12)

    def attention(self, name: str, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (
            self.linear(f"{name}.{part}", x).unflatten(2, (self.head_count, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )  # each is [sentences, heads, ragged, width]
        return F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)

    def layer(self, name: str, x: torch.Tensor) -> torch.Tensor:
        attended = self.attention(f"{name}.attention.self", x)
        x = self.norm(f"{name}.attention.output", x + self.linear(f"{name}.attention.output.dense", attended))
        hidden = F.gelu(self.linear(f"{name}.intermediate.dense", x))
        return self.norm(f"{name}.output", x + self.linear(f"{name}.output.dense", hidden))

    def encode(self, tokens: torch.Tensor) -> torch.Tensor:
        """From [sentences, ragged] token numbers to a vector of length one for each sentence."""
        x = F.embedding(tokens, self.weights["embeddings.word_embeddings.weight"])
        x = x + F.embedding(sr.positions(tokens, 1), self.weights["embeddings.position_embeddings.weight"])
        x = self.norm("embeddings", x + self.weights["embeddings.token_type_embeddings.weight"][0])
        for number in range(self.layer_count):
            x = self.layer(f"encoder.layer.{number}", x)
        return F.normalize(x.mean(1))


def made_up(layer_count: int = 3, width: int = 64) -> tuple[Encoder, list[list[int]]]:
    """Random weights, and a token for each byte of the sentences."""
    shapes = {f"embeddings.{name}_embeddings.weight": [256, width] for name in ("word", "position", "token_type")}
    layer = {f"attention.{name}": [width, width] for name in ("self.query", "self.key", "self.value", "output.dense")}
    layer |= {"intermediate.dense": [4 * width, width], "output.dense": [width, 4 * width]}
    layer |= {"attention.output.LayerNorm": [width], "output.LayerNorm": [width]}
    modules = {f"encoder.layer.{i}.{name}": shape for i in range(layer_count) for name, shape in layer.items()}
    for name, shape in {"embeddings.LayerNorm": [width], **modules}.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    torch.manual_seed(0)
    weights = {name: torch.randn(shape) / shape[-1] ** 0.5 + ("Norm.weight" in name) for name, shape in shapes.items()}
    return Encoder(weights, layer_count, head_count=4), [list(sentence.encode()) for sentence in SENTENCES]


def pretrained(name: str) -> tuple[Encoder, list[list[int]]]:
    from transformers import AutoModel, AutoTokenizer

    model = AutoModel.from_pretrained(name)
    encoder = Encoder(model.state_dict(), model.config.num_hidden_layers, model.config.num_attention_heads)
    return encoder, AutoTokenizer.from_pretrained(name)(SENTENCES)["input_ids"]


def main() -> None:
    encoder, tokens = pretrained(sys.argv[1]) if len(sys.argv) > 1 else made_up()
    vectors = sr.jit(encoder.encode, returns="torch")(sr.nested_tensor(tokens))
    for sentence, similarity in zip(SENTENCES, vectors @ vectors[0], strict=True):
        print(f"{similarity:5.2f}  {sentence}")


if __name__ == "__main__":
    main()
