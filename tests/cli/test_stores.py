"""`list` and `rm`, short names, and the models that Ollama and LM Studio have stored."""

import fcntl
import json
import os
import shutil

import huggingface_hub
import pytest
from hub_fixtures import leave_partial_download, tiny_file, with_long_header
from mock_hub import REPO
from support import tiny_towers
from support.ollama_store import write_ollama_model
from support.scripted_model import write_scripted
from support.servers import Server, user

pytest_plugins = ["hub_fixtures"]

LIBRARY = "registry.ollama.ai/library"


def as_gguf_bytes(lowbit, folder):
    lowbit("quantize", folder, "-o", folder / "made.gguf", "--weights", "f32", "--head", "f32")
    return (folder / "made.gguf").read_bytes()


@pytest.fixture(scope="module")
def hello(lowbit, tmp_path_factory):
    """A GGUF model that says "Hello."."""
    return as_gguf_bytes(lowbit, write_scripted(tmp_path_factory.mktemp("hello"), ["Hel", "lo."]))


@pytest.fixture(autouse=True)
def home(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("LOWBIT_CACHE", str(tmp_path / "packed"))
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "ollama"))
    monkeypatch.delenv("LMSTUDIO_HOME")
    return tmp_path


def write_file(folder, path, data):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_bytes(data)


def listed(lowbit):
    return [(row["name"], row["kind"], row["store"]) for row in lowbit.json("list")["models"]]


def bytes_under(*folders):
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    return sum(path.stat().st_size for path in files)


def reply(lowbit, name, *flags):
    return lowbit("run", name, "Hi", "--temp", 0, *flags).stdout


def test_list_shows_every_store(lowbit, hub, home, hello):
    assert listed(lowbit) == []
    hub.files = {"tiny-F32.gguf": hello}
    reply(lowbit, REPO, "--weights", "q8_0")
    write_ollama_model(home / "ollama", f"{LIBRARY}/llama9/1b", model=hello)
    write_ollama_model(home / "ollama", "registry.ollama.ai/ann/big/cloud", {"remote_host": "elsewhere"})
    (home / "ollama/manifests" / LIBRARY / "llama9/cut").write_text("{")
    write_file(home / ".lmstudio/models", "maker/small-GGUF/small-Q4_0.gguf", hello)
    write_file(home / ".lmstudio/models", "maker/small-GGUF/small-Q8_0-00001-of-00002.gguf", hello)
    (hub.folder / "blobs" / f"{'0' * 64}.incomplete").write_bytes(b"begun")
    write_file(hub.cache, f"models--acme--onnx/snapshots/{'0' * 40}/model.onnx", b"weights")
    assert listed(lowbit) == [
        ("acme/onnx", "unsupported", "download"),
        (REPO, "unfinished", "download"),
        (REPO, "q8_0", "packed copy"),
        (f"{REPO}:F32", "text", "download"),
        ("ann/big:cloud", "unsupported", "Ollama"),
        ("llama9:1b", "text", "Ollama"),
        ("llama9:cut", "unsupported", "Ollama"),
        ("maker/small-GGUF:Q4_0", "text", "LM Studio"),
    ]
    for row in lowbit.json("list")["models"]:
        assert row["name"] in lowbit("list").stdout
        if row["kind"] == "text":
            assert 0.9 * len(hello) < row["bytes"] < len(hello) and reply(lowbit, row["name"]) == "Hello.\n"


@pytest.mark.parametrize(
    ("stored", "typed"),
    [
        (f"{LIBRARY}/mine/latest", "mine"),
        (f"{LIBRARY}/smollm2/latest", "SmolLM2"),
        ("registry.ollama.ai/ann/mine/7b", "ann/mine:7b"),
        (f"hf.co/{REPO}/Q4_0", f"{REPO}:q4_0"),
    ],
)
def test_ollamas_copy_is_used_in_place_of_a_download(lowbit, hub, home, hello, stored, typed):
    write_ollama_model(home / ".ollama/models", stored, model=hello, template="{{ .System }}")
    before = bytes_under(home / ".ollama")
    assert lowbit("run", typed, "Hi", "--temp", 0, env={"OLLAMA_MODELS": None}).stdout == "Hello.\n"
    assert hub.requests == [] and bytes_under(home / ".ollama") == before


def test_a_modelfile_holds_in_run_and_in_the_server(lowbit, home, hello):
    primer = [{"role": "user", "content": "Ahoy"}, {"role": "assistant", "content": "Arr"}]
    layers = {"system": "Be a pirate.", "messages": primer, "params": {"temperature": 0, "stop": ["lo"]}}
    write_ollama_model(home / "ollama", f"{LIBRARY}/pirate/latest", model=hello, **layers)
    assert reply(lowbit, "pirate", "--show-prompt").startswith("<s>system: Be a pirate.</s><s>user: Ahoy</s>")
    assert reply(lowbit, "pirate", "--show-prompt", "--system", "No.").startswith("<s>system: No.</s><s>user: Ahoy")
    assert "temp               0\n" in lowbit("chat", "pirate", input="/set").stdout
    prompt_ids = lowbit.json("run", "pirate", "Hi")["prompt_ids"]
    with Server(lowbit) as server:
        response = server.client.chat.completions.create(model="pirate", messages=user("Hi"))
    assert response.choices[0].message.content == "Hel" and response.usage.prompt_tokens == len(prompt_ids)


def test_ollamas_projector_is_the_tower(lowbit, home):
    model = as_gguf_bytes(lowbit, tiny_towers.write_folder(home / "model", "smolvlm"))
    tiny_towers.write_smolvlm_mmproj(tower := home / "tower.gguf")
    write_ollama_model(home / "ollama", f"{LIBRARY}/seeing/latest", model=model, projector=tower.read_bytes())
    flags = ("--image", next(tiny_towers.PICTURES.glob("*.png")), "-n", 4)
    assert reply(lowbit, "seeing", *flags) == reply(lowbit, home / "model/made.gguf", *flags, "--mmproj", tower)


def test_what_only_ollama_can_do_is_refused_and_not_left_out(lowbit, hub, home, hello):
    bare = tiny_file(home).replace(b"tokenizer.chat_template", b"tokenizer.chat_templatX")
    write_ollama_model(home / "ollama", f"{LIBRARY}/tuned/latest", model=hello, adapter=b"factors")
    write_ollama_model(home / "ollama", f"{LIBRARY}/go/latest", model=bare, template="<u>{{ .Prompt }}")
    write_ollama_model(home / "ollama", f"{LIBRARY}/smollm2/latest", {"renderer": "x"}, model=bare)
    assert "--lora" in lowbit.fails("run", "tuned", "Hi")
    assert "--chat-template-file" in lowbit.fails("run", "go", "Hi")
    assert "SmolLM2-360M-Instruct" in lowbit.fails("run", "smollm2", "Hi") and hub.requests
    with Server(lowbit) as server:
        assert server.client.models.list().data == []


def test_a_manifest_names_nothing_outside_its_store(lowbit, home, hello):
    path = write_ollama_model(home / "ollama", f"{LIBRARY}/odd/latest", model=hello)
    manifest = json.loads(path.read_text())
    manifest["layers"][0]["digest"] = "sha256:/../" + "a" * 60
    path.write_text(json.dumps(manifest))
    assert "without a digest" in lowbit.fails("run", "odd", "Hi")


@pytest.mark.parametrize("where", [".lmstudio/models", ".cache/lm-studio/models", "moved/models", "disk"])
def test_lm_studios_copy_is_found_wherever_it_is_kept(lowbit, hub, home, hello, where):
    write_file(home / where, f"{REPO}/tiny-Q8_0.gguf", hello)
    if where in ("moved/models", "disk"):
        (home / ".lmstudio-home-pointer").write_text(f"{home}/moved \r\n")
    if where == "disk":
        write_file(home / "moved", "settings.json", json.dumps({"downloadsFolder": str(home / where)}).encode())
    assert reply(lowbit, REPO) == reply(lowbit, f"hf.co/{REPO}:q8_0") == "Hello.\n" and hub.requests == []
    assert "no GGUF files" in lowbit.fails("run", f"{REPO}:Q4_0", "Hi")


def test_our_own_download_comes_before_another_programs(lowbit, hub, home, hello):
    hub.files = {"tiny-Q8_0.gguf": hello}
    lowbit("pull", REPO)
    write_file(home / ".lmstudio/models", f"{REPO}/tiny-Q8_0.gguf", b"damaged")
    assert reply(lowbit, f"{REPO}:Q8_0") == "Hello.\n"


def test_a_short_name_means_its_repository_everywhere(lowbit, hub, hello):
    hub.files = {"tiny-Q4_K_M.gguf": hello}
    lowbit("pull", REPO)
    repository = lowbit.json("help", "models")["short_names"]["llama3.2:3b"]
    hub.folder.rename(hub.cache / f"models--{repository.replace('/', '--')}")
    assert reply(lowbit, "llama3.2") == reply(lowbit, "llama3.2:3B") == reply(lowbit, "llama3.2:latest") == "Hello.\n"
    assert lowbit("list").stdout.split()[-1] == "llama3.2:3b"
    with Server(lowbit, "--temp", 0) as server:
        assert server.client.chat.completions.create(model="llama3.2", messages=user("Hi")).model.startswith(repository)
    assert lowbit.json("rm", "llama3.2")["items"][0]["name"] == f"{repository}:Q4_K_M" and listed(lowbit) == []


def test_ollamas_name_means_its_row_even_beside_our_download(lowbit, hub, home, hello):
    hub.files = {"tiny-Q4_K_M.gguf": hello}
    lowbit("pull", REPO)
    repository = lowbit.json("help", "models")["short_names"]["llama3.2:3b"]
    hub.folder.rename(hub.cache / f"models--{repository.replace('/', '--')}")
    write_ollama_model(home / "ollama", f"{LIBRARY}/llama3.2/3b", model=hello, system="Ollama's")
    assert "Ollama's" in reply(lowbit, "llama3.2:3b", "--show-prompt")
    assert "Ollama's" not in reply(lowbit, repository, "--show-prompt")
    assert "ollama rm" in lowbit.fails("rm", "llama3.2:3b") and len(listed(lowbit)) == 2


def test_rm_takes_only_a_name_that_means_one_thing(lowbit, hub, hello):
    hub.files = dict.fromkeys(["small-Q4_0.gguf", "large-Q4_0.gguf", "small-Q4_K_M.gguf"], hello)
    for file in hub.files:
        lowbit("pull", f"{REPO}:{file}")
    for selector in ("Q4_0", "k", "small", "latest"):
        assert f"{REPO}:large-Q4_0.gguf" in lowbit.fails("rm", f"{REPO}:{selector}")
    for name in (f"hf.co/{REPO}:latest", f"https://huggingface.co/{REPO}/blob/main/README.md"):
        assert "as lowbit list shows it" in lowbit.fails("rm", name)
    assert f"{REPO}:Q4_K_M,large-Q4_0.gguf,small-Q4_0.gguf " in lowbit("rm", REPO, "--dry-run").stdout
    assert f"{REPO}:large-Q4_0.gguf " in lowbit("rm", f"{REPO}:large-Q4_0.gguf").stdout and len(listed(lowbit)) == 2


@pytest.mark.parametrize("links", [{}, {"HF_HUB_DISABLE_SYMLINKS": 1}])
def test_rm_frees_what_it_says_and_keeps_the_other_files(lowbit, hub, home, hello, links):
    hub.files = {"tiny-F32.gguf": hello, "tiny-Q8_0.gguf": tiny_file(home, edit=with_long_header)}
    for tag in ("F32", "Q8_0"):
        lowbit("inspect", f"{REPO}:{tag}", "--weights", "q4_0", env=links)
    sizes = [bytes_under(hub.folder) + sum(path.stat().st_size for path in home.glob("packed/*.lowbit"))]
    assert lowbit("rm", REPO, "--dry-run").stdout.endswith(" MB.\nNothing was removed.\n")
    assert lowbit.json("rm", REPO, "--dry-run")["bytes"] == sizes[0]

    freed = lowbit.json("rm", f"{REPO}:q8_0")["bytes"]
    assert listed(lowbit) == [(REPO, "q4_0", "packed copy"), (f"{REPO}:F32", "text", "download")]
    assert not huggingface_hub.scan_cache_dir(hub.cache).warnings
    assert freed + lowbit.json("rm", f"{REPO}:F32", f"{REPO}:F32")["bytes"] == sizes[0]
    assert not hub.folder.exists() and listed(lowbit) == []


def test_rm_keeps_a_blob_that_another_file_needs(lowbit, hub, hello):
    hub.files = {"tiny-F32.gguf": hello, "tiny-Q8_0.gguf": hello}
    for tag in ("F32", "Q8_0"):
        lowbit("pull", f"{REPO}:{tag}")
    assert lowbit.json("rm", f"{REPO}:F32")["bytes"] == 0
    assert lowbit("run", f"{REPO}:Q8_0", "Hi", "--temp", 0, env={"HF_HUB_OFFLINE": 1}).stdout == "Hello.\n"


def test_rm_touches_nothing_outside_the_caches(lowbit, hub, home, hello):
    hub.files = {"tiny-F32.gguf": hello, "tiny-Q8_0.gguf": tiny_file(home)}
    for tag in ("F32", "Q8_0"):
        lowbit("pull", f"{REPO}:{tag}")
    write_ollama_model(home / "ollama", f"{LIBRARY}/mine/latest", model=hello)
    write_file(home / ".lmstudio/models", "maker/small/small.gguf", hello)
    shutil.move(hub.folder / "blobs", home / "own")
    os.symlink(home / "own", hub.folder / "blobs")
    others = home / "ollama", home / ".lmstudio", home / "own"
    before = bytes_under(*others)

    assert "ollama rm mine:latest" in lowbit.fails("rm", "mine")
    assert "LM Studio" in lowbit.fails("rm", "maker/small")
    assert "is a path" in lowbit.fails("rm", home / "made.gguf") and (home / "made.gguf").exists()
    assert f"did you mean {REPO}?" in lowbit.fails("rm", REPO, "acme/tinny") and hub.folder.exists()
    assert lowbit.json("rm", f"{REPO}:F32")["bytes"] == 0
    assert lowbit("rm", REPO).stdout.endswith("It has been removed.\n")
    assert bytes_under(*others) == before and not hub.folder.exists()


def test_rm_waits_for_a_yes_on_a_terminal(lowbit, terminal, hub):
    lowbit("pull", REPO)
    assert terminal("rm", REPO, "--json").process.wait(60) == 2
    for answer, stays in ("\r", True), ("y\r", False):
        session = terminal("rm", REPO)
        session.expect(r"frees 2\.0 MB.*\[y/N\]")
        session.type(answer)
        assert session.process.wait(60) == 0 and hub.folder.exists() == stays


def test_rm_leaves_a_download_that_is_under_way(lowbit, hub):
    leave_partial_download(hub, b"begun")
    lock = hub.cache / ".locks" / hub.folder.name / f"{hub.etag('model.safetensors')}.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "being downloaded" in lowbit.fails("rm", REPO)
    assert lowbit.json("rm", REPO)["bytes"] == 5
