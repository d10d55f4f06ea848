"""Which of a repository's files are taken, and which models are refused before their weights come."""

import json

import huggingface_hub
import numpy as np
import pytest
from hub_fixtures import (
    LLAMA,
    TEXT_FILES,
    WEIGHTS,
    byte_tokenizer,
    cached,
    config_with,
    library_options,
    noise,
    tiny_file,
    tokenizes,
    with_long_header,
    with_tensor,
)
from mock_hub import REPO
from support import tiny_gguf, tiny_models, tiny_ternary
from support.tiny_cases import CASES, GGUF_CASES

pytest_plugins = ["hub_fixtures"]


def test_gguf_is_chosen_by_default_by_tag_and_in_parts(lowbit, hub, tmp_path):
    (tmp_path / "Q8_0").mkdir()
    tiny_gguf.write_gguf(tmp_path / "Q8_0/m #1-Q8_0.gguf", LLAMA, tensors_per_file=12)
    parts = {f"Q8_0/{path.name}": path.read_bytes() for path in (tmp_path / "Q8_0").iterdir()}
    assert len(parts) == 2
    names = ["m-IQ2_XXS.gguf", "m-Q4_0.gguf", "m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf"]
    hub.files = dict.fromkeys(names, tiny_file(tmp_path)) | parts
    assert "Q4_K_M" in lowbit("pull", REPO).stderr
    assert cached(hub) == {"m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf"}
    lowbit("pull", f"{REPO}:q8_0")
    assert cached(hub) == {"m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", *parts}


def test_types_are_judged_by_the_header_and_not_by_the_name(lowbit, hub, tmp_path):
    lacking = with_tensor("blk.0.ffn_up.weight", tiny_gguf.Raw(data=bytes(292), shape=(1, 256), type_id=15))
    hub.files = {
        "m-Q3_K_S.gguf": tiny_file(tmp_path, **lacking),
        "m-IQ3_M.gguf": tiny_file(tmp_path),
        "m-Q8_0.gguf": b"",
    }
    refusal = lowbit.fails("pull", f"{REPO}:Q3_K_S")
    assert "Q8_K" in refusal and "m-Q8_0.gguf" in refusal
    assert not hub.folder.exists()
    lowbit("pull", f"{REPO}:IQ3_M")
    lowbit("tokenize", f"{REPO}:Q3_K_S", "-p", "hi")
    assert cached(hub) == {"m-IQ3_M.gguf", "m-Q3_K_S.gguf"}


@pytest.mark.parametrize(
    "options, edit, cause",
    [
        ({"architecture": "mamba"}, None, "unknown architecture 'mamba'"),
        ({}, lambda writer: writer.add_expert_count(8), "without experts"),
        ({}, lambda writer: writer.add_tokenizer_model("rwkv"), "rwkv"),
        (with_tensor("cls.output.weight", np.ones((2, 64), np.float32)), None, "unknown tensor 'cls.output.weight'"),
    ],
)
def test_gguf_is_refused_from_its_header(lowbit, hub, tmp_path, options, edit, cause):
    hub.files = {"m-Q4_K_M.gguf": tiny_file(tmp_path, LLAMA, edit=edit, **options)}
    for command in (["pull", REPO], ["run", REPO, "-p", "hi"]):
        refusal = lowbit.fails(*command)
        assert "not downloaded" in refusal and cause in refusal
    assert {request.range for request in hub.gets("m-Q4_K_M.gguf")} == {"bytes=0-262143"}
    assert not hub.folder.exists()


@pytest.mark.parametrize("honours_range", [True, False])
def test_a_long_header_comes_in_ranges(lowbit, hub, tmp_path, honours_range):
    hub.honours_range = honours_range
    case = LLAMA.changed(vocab_size=2000)
    hub.files = {"m.gguf": tiny_file(tmp_path, case, edit=with_long_header, architecture="mamba")}
    assert "mamba" in lowbit.fails("pull", REPO)
    ranges = [request.range for request in hub.gets("m.gguf")]
    assert ranges == ["bytes=0-262143", "bytes=262144-524287", "bytes=524288-1048575"]


@pytest.mark.parametrize(
    "data, cause", [(b"", "truncated"), (noise(1_000_000), "not a GGUF file")], ids=["empty", "noise"]
)
def test_a_file_that_is_no_model_is_refused_from_its_start(lowbit, hub, data, cause):
    hub.files = {"m.gguf": data}
    assert cause in lowbit.fails("pull", REPO)
    assert len(hub.gets("m.gguf")) <= 1 and not hub.folder.exists()


@pytest.mark.parametrize(
    "name, data, cause",
    [
        ("config.json", config_with(model_type="mamba", architectures=["MambaForCausalLM"]), "MambaForCausalLM"),
        ("config.json", config_with(quantization_config={"quant_method": "gptq"}), "gptq"),
        ("config.json", config_with(num_local_experts=8), "without experts"),
        ("tokenizer.json", b'{"model": {"type": "WordLevel", "vocab": {}}}', "WordLevel"),
        ("tokenizer.json", None, "tokenizer"),
    ],
    ids=["family", "quantization", "setting", "kind of tokenizer", "no tokenizer"],
)
def test_a_folder_is_refused_from_its_small_files(lowbit, hub, name, data, cause):
    del hub.files[name], hub.files["tokenizer.model"]
    hub.files |= {name: data} if data else {}
    refusal = lowbit.fails("pull", REPO)
    assert "not downloaded" in refusal and cause in refusal
    assert hub.gets(WEIGHTS) == []


def test_a_command_is_refused_only_for_what_it_needs(lowbit, hub, tmp_path):
    weights = (tiny_models.write_folder(tmp_path / "model", LLAMA) / WEIGHTS).read_bytes()
    hub.files = {"config.json": config_with(), WEIGHTS: weights}
    lowbit("inspect", REPO, "--weights", "keep", env={"HF_HOME": tmp_path / "without a tokenizer"})
    hub.files |= {"config.json": b'{"model_type": "mamba"}', "tokenizer.json": byte_tokenizer().to_str().encode()}
    assert tokenizes(lowbit)
    assert "not downloaded" in lowbit.fails("inspect", REPO)
    lowbit("pack", REPO, "--tile", "32x32", "-o", tmp_path / "tiles.safetensors")


@pytest.mark.parametrize("name", CASES)
def test_no_family_is_refused(lowbit, hub, tmp_path, name):
    hub.files["config.json"] = json.dumps(CASES[name].config).encode()
    lowbit("pull", REPO)
    if name in GGUF_CASES:
        hub.files = {"m.gguf": tiny_file(tmp_path, CASES[name])}
        lowbit("pull", REPO)


@pytest.mark.parametrize("type_name", ["i2_s", "tq2_0"])
def test_ternary_files_are_not_refused(lowbit, hub, tmp_path, type_name):
    case = tiny_ternary.CASES["packed"]
    tensors = tiny_ternary.gguf_weights(case, type_name, separate_scales=type_name == "tq2_0")
    hub.files["config.json"] = json.dumps(case.config).encode()
    lowbit("pull", REPO)
    hub.files = {"m.gguf": tiny_ternary.write_gguf(tmp_path / "m.gguf", case, tensors).read_bytes()}
    lowbit("pull", REPO)


def test_weights_of_another_name_are_taken_as_the_loader_takes_them(lowbit, hub):
    shards = {f"model-0000{part}-of-00002.safetensors": b"%d" % part for part in (1, 2)}
    del hub.files[WEIGHTS]
    hub.files |= {**shards, "consolidated.safetensors": b"both"}
    lowbit("pull", REPO)
    assert cached(hub) == TEXT_FILES | set(shards)


def test_a_url_names_the_model_that_its_page_shows(lowbit, hub):
    path = lowbit("pull", f"https://huggingface.co/{REPO}/tree/main/").stdout
    assert path == f"{hub.folder}/snapshots/{hub.commit}\n"
    hub.requests.clear()
    lowbit("tokenize", f"hf.co/{REPO}", "-p", "hi")
    lowbit("tokenize", f"https://huggingface.co/{REPO}/blob/{hub.commit}/config.json", "-p", "hi")
    assert hub.requests == []


def test_a_url_of_another_revision_leaves_the_main_branch_alone(lowbit, hub, tmp_path):
    hub.revisions["refs/pr/7"] = {"m 1.gguf": tiny_file(tmp_path)}
    url = f"https://huggingface.co/{REPO}/resolve/refs%2Fpr%2F7/m%201.gguf?download=true"
    path = lowbit("pull", url).stdout.strip()
    options = library_options(hub) | {"revision": "refs/pr/7", "local_files_only": True}
    assert huggingface_hub.hf_hub_download(REPO, "m 1.gguf", **options) == path
    lowbit("tokenize", url, "-p", "hi", env={"HF_HUB_OFFLINE": 1})
    assert "HF_HUB_OFFLINE" in lowbit.fails("tokenize", REPO, "-p", "hi", env={"HF_HUB_OFFLINE": 1})
    assert "no revision v2" in lowbit.fails("pull", f"hf.co/{REPO}/tree/v2")


def test_shards_come_by_the_index(lowbit, hub):
    del hub.files[WEIGHTS]
    shards = {f"{WEIGHTS}.index.json": b'{"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}'}
    shards |= {"1.safetensors": b"one", "2.safetensors": b"two"}
    hub.files |= {**shards, "consolidated.safetensors": b"both"}
    lowbit("pull", REPO)
    assert cached(hub) == TEXT_FILES | set(shards)


def test_the_config_may_name_the_weights(lowbit, hub):
    config = json.loads(hub.files["config.json"]) | {"transformers_weights": "tuned.safetensors"}
    hub.files |= {"config.json": json.dumps(config).encode(), "tuned.safetensors": b"tuned"}
    lowbit("pull", REPO)
    assert cached(hub) == TEXT_FILES | {"tuned.safetensors"}


def test_weights_with_an_adapter_are_refused_before_the_download(lowbit, hub):
    hub.files |= {"adapter_config.json": b"{}", "adapter_model.safetensors": b"adapter"}
    assert "PEFT adapter" in lowbit.fails("pull", REPO)
    assert hub.gets(WEIGHTS) == []
