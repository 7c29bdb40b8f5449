"""The models, at their real depth. Their widths are cut, which changes no op."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import nn

from .export import Function, Model

TOKENS = 8
VOCABULARY = 64
WIDTH = 32
HEADS = 2


def _tokens(batch: int) -> tuple[Any, ...]:
    return (torch.randint(VOCABULARY, (batch, TOKENS)),)


def _masked_tokens(batch: int) -> tuple[Any, ...]:
    return (*_tokens(batch), torch.ones(batch, TOKENS, dtype=torch.int64))


def _decoder(module: Any) -> Model:
    # Without a mask, the model derives one by an op of torch-mlir's own dialect.
    call = Function(module, lambda model, x, mask: model(x, attention_mask=mask)[0])
    return Model(call.eval(), _masked_tokens)


def _images(size: int) -> Callable[[int], tuple[Any, ...]]:
    return lambda batch: (torch.randn(batch, 3, size, size),)


def first_output(module: Any) -> Any:
    return Function(module, lambda model, x: model(x)[0]).eval()


def _encoder(layers: int) -> dict[str, Any]:
    return {
        "num_hidden_layers": layers,
        "hidden_size": WIDTH,
        "intermediate_size": 2 * WIDTH,
        "num_attention_heads": HEADS,
        "attn_implementation": "eager",
    }


def bert() -> Model:
    config = transformers.BertConfig(vocab_size=VOCABULARY, **_encoder(12))
    module = transformers.BertModel(config, add_pooling_layer=False)
    return Model(first_output(module), _tokens)


def gpt2() -> Model:
    config = transformers.GPT2Config(
        vocab_size=VOCABULARY,
        n_embd=WIDTH,
        n_head=HEADS,
        bos_token_id=0,
        eos_token_id=0,
        use_cache=False,
        attn_implementation="eager",
    )
    return _decoder(transformers.GPT2Model(config))


def llama(layers: int = 32) -> Model:
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY, use_cache=False, **_encoder(layers)
    )
    return _decoder(transformers.LlamaModel(config).to(torch.bfloat16))


def t5() -> Model:
    config = transformers.T5Config(
        vocab_size=VOCABULARY,
        d_model=WIDTH,
        d_kv=WIDTH // HEADS,
        d_ff=2 * WIDTH,
        num_heads=HEADS,
        use_cache=False,
        attn_implementation="eager",
    )
    module = Function(
        transformers.T5Model(config).to(torch.bfloat16),
        lambda model, source, target: model(source, decoder_input_ids=target)[0],
    )
    return Model(module.eval(), lambda batch: _tokens(batch) + _tokens(batch))


def vit() -> Model:
    config = transformers.ViTConfig(image_size=32, **_encoder(12))
    module = transformers.ViTModel(config, add_pooling_layer=False)
    return Model(first_output(module), _images(32))


def resnet50() -> Model:
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[16, 32, 48, 64])
    module = transformers.ResNetForImageClassification(config)
    return Model(first_output(module), _images(64))


def unet_block() -> Model:
    """The first block of Stable Diffusion's UNet: two ResNets, two transformers."""
    from diffusers.models.unets.unet_2d_blocks import CrossAttnDownBlock2D

    block = CrossAttnDownBlock2D(
        in_channels=WIDTH,
        out_channels=WIDTH,
        temb_channels=WIDTH,
        num_layers=2,
        resnet_groups=4,
        num_attention_heads=HEADS,
        cross_attention_dim=WIDTH,
    )
    module = Function(block, lambda model, *inputs: model(*inputs)[0])
    return Model(
        module.eval(),
        lambda batch: (
            torch.randn(batch, WIDTH, 6, 6),
            torch.randn(batch, WIDTH),
            torch.randn(batch, TOKENS, WIDTH),
        ),
    )


def alexnet(*, flat: bool = False) -> Model:
    """The network of the paper, since torchvision's has no LRN.

    With `flat`, LRN sees each image as one row. It then pools in two
    dimensions rather than three, which TOSA cannot.
    """

    def stage(inputs: int, outputs: int, size: int, stride: int = 1) -> list[Any]:
        return [nn.Conv2d(inputs, outputs, size, stride, size // 2), nn.ReLU()]

    def normalize_and_pool() -> list[Any]:
        lrn = nn.LocalResponseNorm(5, alpha=1e-4, k=2.0)
        if flat:
            lrn = Function(lrn, lambda layer, x: layer(x.flatten(2)).view(x.shape))
        return [lrn, nn.MaxPool2d(3, 2)]

    module = nn.Sequential(
        *stage(3, 12, 11, stride=4),
        *normalize_and_pool(),
        *stage(12, 32, 5),
        *normalize_and_pool(),
        *stage(32, 48, 3),
        *stage(48, 48, 3),
        *stage(48, 32, 3),
        nn.MaxPool2d(3, 2),
        nn.Flatten(),
        nn.Linear(32 * 6 * 6, 64),
        nn.ReLU(),
        nn.Linear(64, 64),
        nn.ReLU(),
        nn.Linear(64, 10),
    )
    return Model(module.eval(), _images(224))


MODELS: dict[str, Callable[[], Model]] = {
    make.__name__: make
    for make in (bert, gpt2, llama, t5, vit, resnet50, unet_block, alexnet)
} | {"alexnet_flat": lambda: alexnet(flat=True)}


def count_norms(model: Model) -> int:
    """Returns how many norm layers one call of the model runs."""
    calls: list[None] = []
    hooks = [
        layer.register_forward_hook(lambda *_: calls.append(None))
        for layer in model.module.modules()
        if type(layer).__name__.removesuffix("2d").endswith("Norm")
    ]
    with torch.no_grad():
        model.module(*model.inputs(1))
    for hook in hooks:
        hook.remove()
    return len(calls)
