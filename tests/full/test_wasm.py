"""`make wasm`, in Node and in Chromium, against this machine's own build."""

import functools
import hashlib
import http.server
import json
import shutil
import subprocess
import threading

import numpy as np
import pytest
from selenium.webdriver.common.by import By
from support import tiny_models as tiny
from support.browser import chromium
from support.ports import BUILD, EMBEDDER, QUESTION, built, downloaded
from support.same_bits import FAMILIES, FORMATS, LOW_BIT, wide_model
from support.servers import wait_until
from support.tiny_cases import CASES

MODULE = BUILD / "wasm"
NEW_NODE = shutil.which("node", path=BUILD / "toolchains/emscripten/bin") or shutil.which("node")
LENGTH = 24
TEXTS = ["A cat sat on the mat.", "猫がいる"]

# Each is the body of an async function of `lowbit`, the module, and `given`.
STREAM = """
const model = await lowbit.Model.load(given.model, { threads: 2 });
const pieces = [];
for await (const piece of model.chat(given.question, { temperature: 0 })) pieces.push(piece);
const endless = model.chat(given.question, { ignoreStopTokens: true });
for await (const piece of endless) break;
const { finish } = await endless.reply;
model.close();
return { pieces, finish, ...model.info };
"""
DIGEST = """
const digests = [];
for (const { source, text, length, ...options } of given) {
  const model = await lowbit.Model.load(source, options);
  const tokens = (await model.tokenize(text)).slice(0, length - 1);
  const digest = await crypto.subtle.digest("SHA-256", await model.logits(tokens, tokens.length));
  digests.push([...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join(""));
  model.close();
}
return digests;
"""
EMBED = """
const model = await lowbit.Model.load(given.model);
const vectors = await model.embed(given.texts);
model.close();
return vectors.map((vector) => [...vector]);
"""


def in_node(body, given=None, flags=()):
    script = f"""import * as lowbit from "{built(MODULE / "lowbit.mjs").as_uri()}";
    const given = {json.dumps(given, default=str)};
    console.log(JSON.stringify(await (async () => {{ {body} }})()));"""
    command = [NEW_NODE, *flags, "--input-type=module"]
    done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=900)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def native_digest(lowbit, model):
    """Of the rows that `eval` makes its `logits_hash` from."""
    return hashlib.sha256(tiny.logits(lowbit, model, (), LENGTH)[: LENGTH - 1].tobytes()).hexdigest()


def digest_case(source, **options):
    return {"source": source, "text": tiny.TEXT, "length": LENGTH, **options}


@pytest.fixture(scope="module")
def embedder(lowbit):
    return downloaded(lowbit, EMBEDDER)


@pytest.fixture(scope="module")
def embeddings(lowbit):
    arguments = [word for text in TEXTS for word in ("-p", text)]
    return np.float32(lowbit.json("embed", EMBEDDER, *arguments)["embeddings"])


def test_selftest_in_node():
    result = in_node("return lowbit.selftest({ threads: 2 });")
    assert (result["isas"], result["failures"]) == (["portable", "simd128", "relaxed"], [])


def test_a_reply_streams_in_node(smol_file, smol_reply):
    result = in_node(STREAM, {"model": smol_file, "question": QUESTION})
    assert "".join(result["pieces"]) == smol_reply and len(result["pieces"]) > 3
    assert (result["isa"], result["threads"], result["finish"]) == ("relaxed", 2, "cancelled")


def test_smollm2_has_the_same_bits_in_node(lowbit, smol_file):
    cases = [digest_case(smol_file, isa=isa, threads=threads) for isa, threads in [("relaxed", 2), ("simd128", 1)]]
    assert in_node(DIGEST, cases) == [native_digest(lowbit, smol_file)] * 2


def test_an_engine_that_does_not_fuse_gets_the_exact_kernels(lowbit, smol_file):
    unfused = ["--no-enable-fma3"]
    describe = "const model = await lowbit.Model.load(given); model.close(); return model.info.isa;"
    assert in_node(describe, smol_file, unfused) == "simd128"
    assert in_node(DIGEST, [digest_case(smol_file)], unfused) == [native_digest(lowbit, smol_file)]


def test_every_family_and_format_has_the_same_bits_in_node(lowbit, tmp_path):
    sources = [(tiny.write_folder(tmp_path / name, CASES[name]),) for name in FAMILIES]
    for weights in FORMATS:
        (tmp_path / weights).mkdir()
        sources.append(wide_model(tmp_path / weights, weights))
    llama = tiny.write_folder(tmp_path / "low-bit", CASES["llama"])
    sources += [(llama, *options.split()[:2]) for options in LOW_BIT]
    files = [tmp_path / f"{number}.lowbit" for number in range(len(sources))]
    for file, (model, *options) in zip(files, sources, strict=True):
        lowbit("pack", model, "-o", file, *options)
    digests = in_node(DIGEST, [digest_case(file, threads=1) for file in files])
    expected = [native_digest(lowbit, file) for file in files]
    assert [source for source, ours, theirs in zip(sources, digests, expected, strict=True) if ours != theirs] == []


def test_a_linked_file_and_a_stop_string_in_node(tmp_path, smol_file, smol_reply):
    (tmp_path / "link.lowbit").symlink_to(smol_file)
    body = """const model = await lowbit.Model.load(given.model);
    return (await model.chat(given.question, { temperature: 0, stop: "Paris" }).reply).content;"""
    assert in_node(body, {"model": tmp_path / "link.lowbit", "question": QUESTION}) == smol_reply.split("Paris")[0]


def test_an_embedding_in_node(embedder, embeddings):
    assert np.float32(in_node(EMBED, {"model": embedder, "texts": TEXTS})).tobytes() == embeddings.tobytes()


def test_bad_input_is_an_error_that_names_the_cause(tmp_path, smol_file):
    (tmp_path / "cut.lowbit").write_bytes(smol_file.read_bytes()[:100_000])
    attempts = """
    const message = (promise) => promise.then(() => "no error", (error) => error.message);
    const model = await lowbit.Model.load(given.model);
    const messages = [await message(lowbit.Model.load(given.cut)), await message(model.embed(["a"])),
                      await message(model.chat("Hi", { topP: 7 }).reply), await message(model.tokenize("Hi"))];
    model.close();
    return [...messages, await message(model.tokenize("Hi"))];
    """
    messages = in_node(attempts, {"model": smol_file, "cut": tmp_path / "cut.lowbit"})
    for message, cause in zip(messages, ["truncated", "embed", "top_p", "no error", "closed"], strict=True):
        assert cause in message


class Site(http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.server.is_isolated:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
        super().end_headers()

    def log_message(self, *_):
        self.server.paths.append(self.path)


@pytest.fixture(params=[True, False], ids=["isolated", "not-isolated"])
def page(request, tmp_path, smol_file, embedder):
    """Chromium on the demo page, and the site that serves it."""
    for file in [*built(MODULE).iterdir(), smol_file]:
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / "embedder").symlink_to(embedder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Site, directory=tmp_path)) as site:
        site.is_isolated, site.paths = request.param, []
        threading.Thread(target=site.serve_forever).start()
        try:
            with chromium() as browser:
                browser.set_script_timeout(300)
                browser.get(f"http://127.0.0.1:{site.server_port}/")
                yield browser, site
        finally:
            site.shutdown()


def in_browser(browser, body, given):
    script = f"""const [given, done] = arguments;
    import("./lowbit.mjs").then(async (lowbit) => {{ {body} }}).then(done, (error) => done(String(error)));"""
    return browser.execute_async_script(script, given)


def test_the_module_in_chromium(page, lowbit, smol_file, smol_reply, embedder, embeddings):
    browser, site = page
    result = in_browser(browser, STREAM, {"model": smol_file.name, "question": QUESTION})
    assert "".join(result["pieces"]) == smol_reply and len(result["pieces"]) > 3
    assert (result["isa"], result["threads"], result["finish"]) == (
        "relaxed",
        2 if site.is_isolated else 1,
        "cancelled",
    )
    assert in_browser(browser, DIGEST, [digest_case(smol_file.name)]) == [native_digest(lowbit, smol_file)]
    files = [f"embedder/{file.relative_to(embedder)}" for file in embedder.rglob("*") if file.is_file()]
    assert np.float32(in_browser(browser, EMBED, {"model": files, "texts": TEXTS})).tobytes() == embeddings.tobytes()


def test_the_demo_keeps_its_model(page, smol_file):
    browser, site = page

    def element(name):
        return browser.find_element(By.ID, name)

    element("url").send_keys(smol_file.name)
    for _ in range(2):
        element("url").submit()
        wait_until(lambda: element("status").text.startswith("Ready"))
        element("message").send_keys("<b>Hi</b>\n")
        wait_until(lambda: element("log").text.count("\n") > 0)
        assert element("log").text.startswith("<b>Hi</b>\n")
        browser.refresh()
    assert site.paths.count(f"/{smol_file.name}") == 1
