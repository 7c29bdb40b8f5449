"""A tiny model of each family whose norms have a spelling of their own."""

import diffusers
import timm
import torch
import transformers
from diffusers.models.autoencoders import autoencoder_kl_ltx2
from harness import Lambda

TEXT = {
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "vocab_size": 50,
    "use_cache": False,
    **dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id"), 0),
}
EXPERTS = {
    "moe_intermediate_size": 32,
    "num_experts_per_tok": 2,
    "experts_implementation": "batched_mm",
}
VISION = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "image_size": 32,
    "patch_size": 8,
}


def call(module, *inputs, **named):
    """Returns a model of the positional inputs, and those."""

    def run(module, *inputs):
        result = module(*inputs, **named)
        return result if torch.is_tensor(result) else result[0]

    return Lambda(run, module), inputs


def build(kind, **config):
    settings = transformers.AutoConfig.for_model(kind, **config)
    return transformers.AutoModel.from_config(settings)


def text(kind, **config):
    return lambda: call(build(kind, **TEXT | config), torch.randint(1, 50, (2, 8)))


def images(make, *shape):
    return lambda: call(make(), torch.randn(shape or (2, 3, 32, 32)))


def flux():
    model = diffusers.FluxTransformer2DModel(
        in_channels=4,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=8,
        pooled_projection_dim=8,
        axes_dims_rope=(4, 4, 8),
    )
    states = torch.randn(2, 12, 4), torch.randn(2, 4, 8), torch.randn(2, 8)
    ids = torch.randint(4, (12, 3)), torch.zeros(4, 3, dtype=torch.int64)
    return call(model, *states, torch.tensor([0, 1]), *ids)


def sd3():
    model = diffusers.SD3Transformer2DModel(
        sample_size=8,
        in_channels=4,
        out_channels=4,
        num_layers=2,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=8,
        caption_projection_dim=32,
        pooled_projection_dim=8,
        qk_norm="rms_norm",
    )
    states = torch.randn(2, 4, 8, 8), torch.randn(2, 4, 8), torch.randn(2, 8)
    return call(model, *states, torch.tensor([3, 5]))


def wan():
    model = diffusers.WanTransformer3DModel(
        num_attention_heads=2,
        attention_head_dim=16,
        in_channels=4,
        out_channels=4,
        text_dim=8,
        freq_dim=8,
        ffn_dim=48,
        num_layers=2,
        rope_max_seq_len=16,
    )
    latents, words = torch.randn(2, 4, 2, 4, 4), torch.randn(2, 5, 8)
    return call(model, latents, torch.tensor([3, 5]), words)


def video_decoder(kind):
    sizes = {"dim_mult": [1, 2], "num_res_blocks": 1, "temperal_downsample": [False]}
    return images(lambda: kind(base_dim=8, z_dim=4, **sizes).decoder, 1, 4, 2, 4, 4)


def dc_decoder():
    return diffusers.AutoencoderDC(
        latent_channels=4,
        attention_head_dim=4,
        **{
            f"{side}coder_{name}": value
            for side in ("en", "de")
            for name, value in [
                ("block_types", ("ResBlock", "EfficientViTBlock")),
                ("block_out_channels", (8, 16)),
                ("layers_per_block", (1, 1)),
                ("qkv_multiscales", ((), (5,))),
            ]
        },
    ).decoder


def wav2vec2():
    return build(
        "wav2vec2",
        hidden_size=32,
        intermediate_size=48,
        num_hidden_layers=1,
        num_attention_heads=2,
        conv_dim=(16, 16),
        conv_stride=(2, 2),
        conv_kernel=(4, 3),
        num_conv_pos_embeddings=4,
        feat_extract_norm="layer",
        do_stable_layer_norm=True,
    ).eval()


STAGES = {"num_stages": 2, "hidden_sizes": [16, 32], "depths": [1, 2]}
SAM = VISION | {"mlp_dim": 48, "output_channels": 16, "window_size": 2}
LTX2 = autoencoder_kl_ltx2.LTX2VideoResnetBlock3d

FAMILIES = {
    "qwen3": text("qwen3"),
    "gemma3": text("gemma3_text"),
    "olmo2": text("olmo2"),
    "cohere": text("cohere", use_qk_norm=True),
    "qwen3_moe": text("qwen3_moe", num_experts=4, **EXPERTS),
    "gpt_oss": text("gpt_oss", num_local_experts=4, **EXPERTS),
    "deepseek_v3": text(
        "deepseek_v3",
        num_key_value_heads=4,
        n_routed_experts=4,
        n_group=1,
        topk_group=1,
        first_k_dense_replace=1,
        kv_lora_rank=16,
        q_lora_rank=16,
        qk_rope_head_dim=16,
        qk_nope_head_dim=16,
        v_head_dim=16,
        **EXPERTS,
    ),
    "qwen3_next": text(
        "qwen3_next",
        layer_types=["linear_attention", "full_attention"],
        linear_key_head_dim=16,
        linear_value_head_dim=16,
        linear_num_key_heads=2,
        linear_num_value_heads=4,
        mlp_only_layers=[0, 1],
    ),
    "mamba2": text("mamba2", num_heads=8, n_groups=2, state_size=8, chunk_size=8),
    "flux": flux,
    "sd3": sd3,
    "wan": wan,
    "wan_vae": video_decoder(diffusers.AutoencoderKLWan),
    "qwen_image_vae": video_decoder(diffusers.AutoencoderKLQwenImage),
    "ltx2_vae": images(lambda: LTX2(8, 16), 1, 8, 2, 4, 4),
    "dc_vae": images(dc_decoder, 2, 4, 4, 4),
    "sam": images(lambda: build("sam_vision_model", global_attn_indexes=[1], **SAM)),
    "siglip": images(lambda: build("siglip_vision_model", **VISION)),
    "wav2vec2": images(wav2vec2, 2, 64),
    "convnext": images(lambda: build("convnext", **STAGES)),
    "convnext_v2": images(lambda: build("convnextv2", **STAGES)),
    "timm_convnext": images(lambda: timm.create_model("test_convnext")),
    "timm_efficientnet": images(lambda: timm.create_model("test_efficientnet_gn")),
}
