"""Pictures, on tiny towers against what `transformers` recorded."""

import hashlib
import json
import re
import shutil
import struct
from contextlib import ExitStack

import pytest
from hub_fixtures import hub  # noqa: F401
from mock_hub import REPO
from support import python_package, tiny_prediction
from support import tiny_models as tiny
from support import tiny_towers as towers
from support.recorded_pictures import png, recorded
from support.servers import Server
from support.tiny_cases import CASES, Case

lb = python_package.load()

WIDE = towers.PICTURES / "wide.png"
GREEDY = ("--temp", 0, "-n", 12, "--ignore-eos", "-t", 1)
CHAT = "/v1/chat/completions"
ONE_TOKEN = {"max_tokens": 1, "temperature": 0}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("towers")
    return {name: towers.write_folder(root / name, name) for name in towers.TOWERS}


@pytest.fixture(scope="module")
def servers(lowbit, folders):
    with ExitStack() as stack:
        flags = ("-t", 1, *tiny.FULL_PRECISION)
        yield {name: stack.enter_context(Server(lowbit, folder, *flags)) for name, folder in folders.items()}


@pytest.fixture(scope="module")
def gguf_model(lowbit, folders, tmp_path_factory):
    """Its folder has no mmproj file."""
    root = tmp_path_factory.mktemp("gguf")
    lowbit("pack", folders["smolvlm"], "-o", root / "smol.lowbit", "--weights", "keep")
    assert "tower is left out" in lowbit("unpack", root / "smol.lowbit", "-o", root / "smol-F32.gguf").stderr
    return root / "smol-F32.gguf"


def answer(lowbit, model, *flags, picture=WIDE):
    return lowbit.json("run", model, "--image", picture, "-p", "What is it?", *GREEDY, *flags)["ids"]


def refusal(server, parts):
    response = server.request("POST", CHAT, {"messages": [{"role": "user", "content": parts}]} | ONE_TOKEN)
    assert response.status == 400, response.data
    return json.loads(response.data)["error"]["message"]


@pytest.mark.parametrize("case", towers.CASES)
def test_prompt_and_logits_match_transformers(servers, case):
    name, parts = towers.CASES[case]
    prompt, expected = recorded(case)
    ids = servers[name].post("/tokenize", {"messages": towers.message(parts)})["tokens"]
    assert [259 if id < 0 else id for id in ids] == prompt
    tiny.assert_close(towers.likeliest(servers[name], parts), expected)


@pytest.mark.parametrize("name", ["qwen35", "gemma4"])
def test_the_same_bits_on_any_threads_batch_and_instruction_set(lowbit, folders, name):
    results = []
    for flags in (("-t", 1, "--isa", "portable"), ("-t", 2, "-b", 7), ("-t", 3, "-b", 50, "--cache-ram", 0)):
        with Server(lowbit, folders[name], *flags) as server:
            results.append(towers.likeliest(server, towers.CHATS["two"]))
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("name", towers.TOWERS)
def test_a_packed_file_holds_the_tower(lowbit, folders, name, tmp_path):
    source = shutil.copytree(folders[name], tmp_path / "source")
    expected = answer(lowbit, source)
    lowbit("pack", source, "-o", tmp_path / "a.lowbit", "--target", "portable")
    shutil.rmtree(source)
    lowbit("pack", tmp_path / "a.lowbit", "-o", tmp_path / "a.lowbit")
    assert answer(lowbit, tmp_path / "a.lowbit") == expected
    assert [path.name for path in tmp_path.iterdir()] == ["a.lowbit"]


def test_gguf_with_its_mmproj(lowbit, folders, gguf_model, tmp_path):
    expected = answer(lowbit, folders["smolvlm"], *tiny.FULL_PRECISION)
    model = shutil.copy(gguf_model, tmp_path)
    early = towers.write_smolvlm_mmproj(tmp_path / "mmproj-another-F32.gguf", swaps_ffn=True)
    assert "no mmproj file" in lowbit.fails("run", model, "--image", WIDE, "-p", "Hi")
    assert answer(lowbit, model, "--mmproj", early, *tiny.FULL_PRECISION) == expected
    mmproj = towers.write_smolvlm_mmproj(tmp_path / "mmproj-smol-F32.gguf")
    assert answer(lowbit, model, *tiny.FULL_PRECISION) == expected

    lowbit("pack", model, "-o", tmp_path / "both.lowbit")
    assert answer(lowbit, tmp_path / "both.lowbit", *tiny.FULL_PRECISION) == expected
    lowbit("unpack", tmp_path / "both.lowbit", "-o", tmp_path / "again.gguf")
    assert (tmp_path / "mmproj-again.gguf").read_bytes() == mmproj.read_bytes()


def test_quantize_says_when_a_tower_is_left_out(lowbit, folders, gguf_model, tmp_path):
    def notices(source):
        return lowbit("quantize", source, "-o", tmp_path / "out.gguf", "--weights", "f16").stderr

    assert "takes no pictures" in notices(folders["smolvlm"])
    assert "pictures" not in notices(gguf_model)


def test_pull_fetches_the_tower(lowbit, hub, folders, gguf_model, tmp_path):  # noqa: F811
    expected = answer(lowbit, folders["smolvlm"], *tiny.FULL_PRECISION)
    mmproj = towers.write_smolvlm_mmproj(tmp_path / "mmproj.gguf").read_bytes()
    hub.files = {"smol-F32.gguf": gguf_model.read_bytes(), "mmproj-F16.gguf": mmproj, "mmproj-BF16.gguf": b"unused"}
    lowbit("pull", REPO)
    assert answer(lowbit, REPO, *tiny.FULL_PRECISION) == expected

    # A folder runs from its cached packed copy, which has no tower.
    hub.files = {path.name: path.read_bytes() for path in folders["smolvlm"].iterdir()}
    lowbit("pull", REPO)
    assert answer(lowbit, REPO) == answer(lowbit, folders["smolvlm"])


def test_text_runs_when_only_the_mmproj_fails_to_download(lowbit, hub, gguf_model):  # noqa: F811
    hub.files = {"smol-F32.gguf": gguf_model.read_bytes(), "mmproj-F16.gguf": b"a tower"}
    hub.faults["mmproj-F16.gguf"] = [404]
    assert "takes no pictures" in lowbit("run", REPO, "-p", "Hi", *GREEDY).stderr


def test_a_tower_that_does_not_fit_is_refused_and_replaces_none(lowbit, folders, tmp_path):
    packed, mmproj = tmp_path / "a.lowbit", towers.write_smolvlm_mmproj(tmp_path / "mmproj.gguf")
    lowbit("pack", folders["qwen35"], "-o", packed)
    before = packed.read_bytes()
    assert "own mmproj file" in lowbit.fails("pack", packed, "-o", packed, "--mmproj", mmproj)
    assert packed.read_bytes() == before


def test_quantize_treats_the_tower_as_pack_does(lowbit, gguf_model, tmp_path):
    options = ("--weights", "q4_0", "--mmproj", towers.write_smolvlm_mmproj(tmp_path / "mmproj.gguf"))
    for command in ("pack", "quantize"):
        lowbit(command, gguf_model, "-o", tmp_path / f"{command}.lowbit", *options)
    assert (tmp_path / "pack.lowbit").read_bytes() == (tmp_path / "quantize.lowbit").read_bytes()
    assert "vision tower" in lowbit("quantize", gguf_model, "-o", tmp_path / "a.gguf", *options).stderr


def test_text_needs_no_tower(lowbit, folders, gguf_model, tmp_path):
    model = shutil.copy(gguf_model, tmp_path)
    (tmp_path / "mmproj.gguf").write_bytes(b"damaged")
    lowbit("run", model, "-p", "Hi", *GREEDY)
    assert "mmproj.gguf" in lowbit.fails("run", model, "--image", WIDE, "-p", "Hi")
    assert "without the vision tower" in lowbit("pack", model, "-o", tmp_path / "a.lowbit").stderr
    assert "holds no vision tower" in lowbit.fails("run", tmp_path / "a.lowbit", "--image", WIDE, "-p", "Hi")
    plain = tiny.write_folder(tmp_path / "llama", CASES["llama"])
    assert "takes no pictures" in lowbit.fails("run", plain, "--image", WIDE, "-p", "Hi")


def test_each_protocol(servers):
    server = servers["smolvlm"]
    url, data = towers.data_url("wide.png"), towers.encoded("wide.png")
    limits = {"temperature": 0, "max_tokens": 8}
    expected = server.chat(towers.message(["wide.png", "Hi"]), **limits).choices[0].message.content
    assert expected != server.chat(towers.message(["tall.jpg", "Hi"]), **limits).choices[0].message.content

    content = [{"type": "input_image", "image_url": url}, {"type": "input_text", "text": "Hi"}]
    body = {"input": [{"role": "user", "content": content}], "temperature": 0, "max_output_tokens": 8}
    first = server.post("/v1/responses", body)
    assert first["output"][0]["content"][0]["text"] == expected
    second = server.post("/v1/responses", body | {"input": "So?", "previous_response_id": first["id"]})
    assert second["usage"]["input_tokens_details"]["cached_tokens"] >= first["usage"]["input_tokens"] - 1

    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    messages = [{"role": "user", "content": [image, {"type": "text", "text": "Hi"}]}]
    assert server.post("/v1/messages", {"messages": messages} | limits)["content"][0]["text"] == expected

    options = {"stream": False, "options": {"temperature": 0, "num_predict": 8}}
    messages = [{"role": "user", "content": "Hi", "images": [data]}]
    assert server.post("/api/chat", {"messages": messages} | options)["message"]["content"] == expected
    assert server.post("/api/generate", {"prompt": "Hi", "images": [data]} | options)["response"] == expected
    assert "vision" in server.post("/api/show", {"model": "smolvlm"})["capabilities"]


def test_pictures_follow_their_tool_results_into_order(servers):
    calls = [{"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}} for id in "ab"]
    opening = [{"role": "user", "content": "Look."}, {"role": "assistant", "content": "", "tool_calls": calls}]
    a, b = (
        towers.message([name])[0] | {"role": "tool", "tool_call_id": id}
        for id, name in (("a", "wide.png"), ("b", "tall.jpg"))
    )
    ids = [
        servers["qwen35"].post("/tokenize", {"messages": opening + results})["tokens"] for results in ([a, b], [b, a])
    ]
    assert ids[0] == ids[1] and min(ids[0]) < 0


def test_a_prefix_is_reused_only_for_the_same_picture_and_client(servers):
    def cached(parts, user):
        usage = servers["smolvlm"].chat(towers.message(parts), user=user, **ONE_TOKEN).usage
        return usage.prompt_tokens_details.cached_tokens

    assert cached(["gray.png", "A"], "ann") == 0
    assert cached(["gray.png", "B"], "ann") > 5 * 16
    assert cached(["bits.png", "B"], "ann") < 16
    assert cached(["gray.png", "B"], "bob") == 0


def test_row_ids_are_the_documented_hash(servers):
    ids = servers["qwen35"].post("/tokenize", {"messages": towers.message(["gray.png"])})["tokens"]
    of_file = struct.unpack(">8I", hashlib.sha256((towers.PICTURES / "gray.png").read_bytes()).digest())
    words = struct.unpack(">8I", hashlib.sha256(struct.pack("<11I", *of_file, 32, 24, 0)).digest())
    expected = [(words[row % 8] % 2**30 * 2 + (row % 4 == 3)) - 2**31 for row in range(12)]
    assert [id for id in ids if id < 0] == expected


@pytest.mark.parametrize("name", ["smolvlm", "qwen35", "gemma4"])
def test_a_typed_marker_stays_text(servers, name):
    def ids(parts):
        return servers[name].post("/tokenize", {"messages": towers.message(parts)})["tokens"]

    marker = towers.TOWERS[name].marker
    assert not any(id < 0 or id >= 259 for id in ids([marker]))
    rows = [id for id in ids(["wide.png"]) if id < 0 or id >= 259]
    assert [id for id in ids([marker, "wide.png", marker]) if id < 0 or id >= 259] == rows


def test_bad_pictures_are_refused(lowbit, servers, folders, tmp_path):
    def refused(data):
        return refusal(servers["qwen35"], [lb.image(data)])

    assert "past the limit" in refused(png(10000, 10000, []))
    assert "past the limit" in refused(png(2**31 - 1, 1, []))
    assert "200 times" in refused(png(1000, 1, []))
    assert "neither a PNG nor a JPEG" in refused(b"GIF89a")
    for name in "wide.png", "tall.jpg", "progressive.jpg":
        data = (towers.PICTURES / name).read_bytes()
        for length in 20, len(data) - 100:
            assert "cannot be decoded" in refused(data[:length])
    for url, complaint in {servers["qwen35"].url: "fetches no address", "data:;base64,?": "not base64"}.items():
        assert complaint in refusal(servers["qwen35"], [{"type": "image_url", "image_url": {"url": url}}])
    assert "256 pictures at most" in refusal(servers["qwen35"], [lb.image(WIDE)] * 257)
    (tmp_path / "a.png").write_text("text")
    assert "a.png" in lowbit.fails("run", folders["qwen35"], "--image", tmp_path / "a.png", "-p", "Hi")


def test_decoding_counts_against_the_request_budget(lowbit, folders):
    if lowbit.is_sanitized:
        pytest.skip("its memory cannot be judged")
    with Server(lowbit, folders["qwen35"], "-t", 1, env={"LOWBIT_MEMORY_MB": "200"}) as server:
        response = server.request(
            "POST", CHAT, {"messages": [{"role": "user", "content": [lb.image(png(8000, 8000, []))]}]}
        )
        assert response.status == 503 and b"no room for the pictures" in response.data
        assert server.chat(towers.message(["wide.png"]), **ONE_TOKEN).usage.completion_tokens == 1


@pytest.mark.parametrize("name", ["qwen35", "gemma4"])
def test_drafts_and_penalties_change_nothing(lowbit, folders, name):
    flags = ("--repeat-penalty", 1.1, "--repeat-last-n", 200, "-n", 60)
    plain = answer(lowbit, folders[name], *flags, "--spec-type", "none")
    assert answer(lowbit, folders[name], *flags, "--spec-type", "ngram") == plain
    assert answer(lowbit, folders[name], *flags, "--model-draft", folders[name]) == plain


def test_the_prediction_layer_drafts_after_a_picture(lowbit, tmp_path):
    layer = tiny_prediction.layer_weights(Case(towers.TOWERS["qwen35"].text))
    folder = towers.write_folder(tmp_path / "model", "qwen35", layer)
    drafted = lowbit.json("run", folder, "--image", WIDE, "-p", "What is it?", *GREEDY, "--spec-type", "mtp")
    assert drafted["drafted"] > 0 and drafted["ids"] == answer(lowbit, folder, "--spec-type", "none")


def test_chat_keeps_a_picture_between_turns(lowbit, folders):
    first = lowbit("run", folders["smolvlm"], "--image", WIDE, "-p", "Hi", *GREEDY)
    done = lowbit("chat", folders["smolvlm"], *GREEDY, input=f"/image '{WIDE}'\nHi\nMore\n")
    assert done.stdout.startswith(first.stdout)
    reused = [int(count) for count in re.findall(r"(\d+) reused", done.stderr)]
    assert reused[-1] > 3 * 16, done.stderr


@pytest.mark.parametrize("name", ["qwen35", "gemma4"])
def test_python_and_saved_states(lowbit, folders, name, tmp_path):
    def reply(session, picture):
        content = [lb.image(picture), {"type": "text", "text": "What is it?"}]
        messages = [{"role": "user", "content": content}]
        return session.chat(messages, temperature=0, max_tokens=12, ignore_eos=True).result()

    model = lb.Model(folders[name], threads=1)
    first = model.session()
    assert reply(first, WIDE).tokens == answer(lowbit, folders[name])
    turned = towers.PICTURES / "turned2.jpg"
    reply(first, turned)
    first.save(tmp_path / "state")
    second = model.session()
    second.restore(tmp_path / "state")
    assert second.tokens() == first.tokens() and min(second.tokens()) < 0
    mirrored = towers.PICTURES / "turned4.jpg"
    assert reply(second, mirrored.read_bytes()).tokens == answer(lowbit, folders[name], picture=mirrored)
