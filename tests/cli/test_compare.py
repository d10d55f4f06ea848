"""`compare` on tiny checkpoints: its figures against `eval` and NumPy, its verdicts, resuming and its report."""

import shutil
import signal
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from support import tiny_gguf
from support import tiny_models as tiny
from support.task_cases import CONTINUATIONS, EXACT, evaluate_items, write_task
from support.tiny_cases import CASES, Case, llama

# No matrix has more rows than are sampled.
NARROW = Case(llama(hidden_size=32, intermediate_size=32, num_attention_heads=2, num_key_value_heads=1))
# Four windows of one block each, and Student's t for so many.
WINDOWS = ("-c", 65, "--chunks", 4)
T_OF_4 = 3.1824463053


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny.write_folder(tmp_path_factory.mktemp("narrow"), NARROW)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LOWBIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def text(tmp_path):
    (tmp_path / "text.txt").write_text(tiny.TEXT)
    return tmp_path / "text.txt"


@pytest.fixture
def calibration(tmp_path):
    (tmp_path / "calibration.txt").write_text(tiny.TEXT[::-1])
    return ("--calibration", tmp_path / "calibration.txt")


@pytest.fixture
def arguments(model, text):
    return ("compare", model, "--text", text, *WINDOWS, "-t", 1, "--no-speed")


@pytest.fixture
def compare(lowbit, arguments):
    return lambda *options: lowbit.json(*arguments, *options)


def eval_flags(row):
    flags = ("--activations", row["activations"], "--kv", f"{row['keys']},{row['values']}", "--queries", row["queries"])
    return (*flags, "--head", "keep", "-t", 1, *(["--rotate-keys"] if row["rotate_keys"] else []))


def assert_equals_eval(lowbit, row, model, text, *options):
    expected = lowbit.json("eval", model, "--text", text, *WINDOWS, *eval_flags(row), *options)
    for key in ("kl", "perplexity", "top1_agreement"):
        assert row[key] == pytest.approx(expected[key], rel=1e-10)


def interval(sample):
    margin = T_OF_4 * np.std(sample, ddof=1) / np.sqrt(len(sample))
    return np.mean(sample) + np.array([0, -margin, margin])


def ends(found):
    return [found["mean"], found["low"], found["high"]]


def reused(result):
    return [row["reused"] for row in result["rows"][1:]]


def test_rows_equal_eval(lowbit, compare, model, text):
    mixed = "weights=int8,activations=hif8,keys=hif4,values=q8_0,queries=int8,rotate-keys"
    rows = compare("--formats", "hif4,nvfp4", "--setting", "w,wakv", "--row", mixed, "--tensor", "down=bf16")["rows"]
    assert [row["setting"] for row in rows] == ["baseline", "W4", "W4", "W4A4KV4", "W4A4KV4", "W8A8K4V8Q8"]
    for row in rows:
        tensor = ("--tensor", "down=bf16") if row is not rows[0] else ()
        assert_equals_eval(lowbit, row, model, text, "--weights", row["weights"], "--against", model, *tensor)


def test_rows_with_a_method_equal_eval_of_what_quantize_writes(lowbit, compare, model, text, calibration, cache):
    rows = ("--weights", "hif4", "--activations", "f32,nvfp4-calibrated", "--method", "rtn,svdquant+gptq", "--rank", 4)
    for row in compare(*rows, *calibration)["rows"][1:]:
        file = text.with_name("quantized.lowbit")
        recipe = ("--method", row["method"], "--activations", "nvfp4-calibrated")
        rank = ("--rank", 4) if row["method"] != "rtn" else ()
        lowbit("quantize", model, "-o", file, "--weights", "hif4", "--head", "keep", *recipe, *rank, *calibration)
        assert_equals_eval(lowbit, row, file, text, "--against", model)
    assert {path.name for path in cache.iterdir()} == {"comparisons", "running"}


def test_the_default_rows_and_speed(lowbit, model, text):
    rows = lowbit.json("compare", model, "--text", text, "-t", 1)["rows"]
    assert {row["setting"] for row in rows} == {"baseline", "W8A8", "W4", "W4A4", "W4A4KV4"}
    assert all(row["prefill_tps"] > 0 and row["decode_tps"] > 0 and row["head"] == "f32" for row in rows)


def test_lists_fill_in_what_rows_leave_open(compare):
    result = compare("--row", "weights=Q4_0", "--row", "weights=q4_0,kv=f16", "--kv", "f16,hif4/int8")
    assert [row["name"] for row in result["rows"][1:]] == [
        "weights=q4_0,keys=f16,values=f16",
        "weights=q4_0,keys=hif4,values=int8",
    ]


def test_intervals_follow_from_the_logits(lowbit, compare, model, text, tmp_path):
    result = compare("--weights", "mxfp4,hif4")
    ids = np.reshape(tiny.tokenizer().encode(tiny.TEXT).ids[: 4 * 65], (4, 65))
    scores = []
    for row in result["rows"]:
        flags = ("--weights", row["weights"], *eval_flags(row), "--save-logits", tmp_path / "logits.npy")
        lowbit("eval", model, "--text", text, *WINDOWS, *flags)
        logits = np.load(tmp_path / "logits.npy").astype(float).reshape(4, 64, -1)
        scores.append(logits - np.logaddexp.reduce(logits, axis=2, keepdims=True))
    kl = [(np.exp(scores[0]) * (scores[0] - ours)).sum(axis=2).mean(axis=1) for ours in scores]
    loss = [-np.take_along_axis(ours, ids[:, 1:, None], axis=2).mean(axis=(1, 2)) for ours in scores]
    for index, row in enumerate(result["rows"]):
        assert ends(row["kl_interval"]) == pytest.approx(interval(kl[index]), abs=1e-6)
        assert ends(row["perplexity_ratio"]) == pytest.approx(np.exp(interval(loss[index] - loss[0])), abs=1e-6)
    for verdict, measure in zip(result["verdicts"], (kl, loss), strict=True):
        best, other = sorted((1, 2), key=lambda index: measure[index].mean())
        expected = interval(measure[other] - measure[best])
        assert ends(verdict["behind"][0]) == pytest.approx(expected, abs=1e-6)
        assert verdict["winner"] == (best if expected[1] > 0 else None)


def test_identical_rows_have_no_winner_and_unequal_ones_do(lowbit, compare, arguments):
    rows = (
        "--row",
        "activations=nvfp4",
        "--row",
        "activations=nvfp4-token",
        "--formats",
        "e5m2,int8",
        "--setting",
        "w",
    )
    winners = {
        verdict["setting"]: verdict["winner"] for verdict in compare(*rows)["verdicts"] if verdict["measure"] == "KL"
    }
    assert winners == {"W8": 2, "A4": None}
    printed = lowbit(*arguments, *rows).stdout
    assert "int8 wins" in printed and "no detectable winner among nvfp4, nvfp4-token" in printed
    assert all(verdict["winner"] is None for verdict in compare(*rows, "--chunks", 1)["verdicts"])


def sqnr(values, rounded):
    return 10 * np.log10(np.sum(values.astype(float) ** 2) / np.sum((values.astype(float) - rounded) ** 2))


def to_int4(values):
    scale = np.abs(values).max(axis=-1, keepdims=True) / 7
    return np.round(values / scale) * scale


def test_sqnr_of_weights_and_values(compare):
    baseline, row, cached = compare("--row", "weights=int4", "--row", "values=int4", "--chunks", 1)["rows"]
    weights = tiny.weights(NARROW)
    by_layer = [
        np.mean([sqnr(w, to_int4(w)) for name, w in weights.items() if f"layers.{layer}." in name and w.ndim == 2])
        for layer in range(2)
    ]
    assert row["sqnr_db_by_layer"]["weights"] == pytest.approx(by_layer, abs=1e-4)
    assert row["sqnr_db"] == {
        "weights": pytest.approx(np.mean(by_layer)),
        "activations": None,
        "keys": None,
        "values": None,
    }
    assert set(baseline["sqnr_db"].values()) == {None}

    x = weights["model.embed_tokens.weight"][tiny.tokenizer().encode(tiny.TEXT).ids[:64]]
    x = x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + 1e-3) * weights["model.layers.0.input_layernorm.weight"]
    values = x @ weights["model.layers.0.self_attn.v_proj.weight"].T
    assert cached["sqnr_db_by_layer"]["values"][0] == pytest.approx(sqnr(values, to_int4(values)), abs=1e-3)


def test_sqnr_of_activations(lowbit, text, tmp_path):
    # Without these two, the layer has two inputs that are not zero, and both are the normalized embedding.
    weights = tiny.weights(NARROW)
    for name in ("self_attn.v_proj", "mlp.up_proj"):
        weights[f"model.layers.0.{name}.weight"][:] = 0
    model = tiny.write_folder(tmp_path / "model", NARROW, weights)
    row = lowbit.json("compare", model, "--text", text, "-c", 65, "--chunks", 1, "--activations", "int4")["rows"][1]
    x = weights["model.embed_tokens.weight"][tiny.tokenizer().encode(tiny.TEXT).ids[:64]]
    x = x / np.sqrt(np.mean(x**2, axis=1, keepdims=True) + 1e-3)
    inputs = [x * weights[f"model.layers.0.{norm}_layernorm.weight"] for norm in ("input", "post_attention")]
    expected = np.mean([sqnr(values, to_int4(values)) for values in inputs])
    assert row["sqnr_db_by_layer"]["activations"][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("case", ["llama", "qwen2", "phi3-window", "gemma3"])
def test_smoothing_is_not_counted_as_noise(lowbit, text, tmp_path, calibration, case):
    model = tiny.write_folder(tmp_path / "model", CASES[case])
    rows = ("--row", "weights=f32,method=smoothquant", "--row", "weights=f32,method=svdquant", "--no-speed", "-t", 1)
    for row in lowbit.json("compare", model, "--text", text, *WINDOWS, *rows, *calibration)["rows"][1:]:
        assert row["sqnr_db"]["weights"] > 100


def test_a_gguf_file_gives_what_its_folder_does(lowbit, text, tmp_path):
    models = (
        tiny.write_folder(tmp_path / "model", CASES["llama"]),
        tiny_gguf.write_gguf(tmp_path / "m.gguf", CASES["llama"]),
    )
    folder, file = (lowbit.json("compare", model, "--text", text, *WINDOWS, "--weights", "q4_k") for model in models)
    assert all(folder["rows"][1][key] == file["rows"][1][key] for key in ("kl", "sqnr_db", "bytes"))
    assert file["rows"][1]["setting"] == "W5" and "so they run as q5_0" in file["notes"][-1]


def test_tasks_equal_eval(lowbit, compare, model, tmp_path):
    task, exact = write_task(tmp_path / "a.jsonl", CONTINUATIONS), write_task(tmp_path / "b.jsonl", EXACT)
    rows = compare("--weights", "int4", "--task", exact, "--question-task", task, "--limit", 4)["rows"]
    correct = []
    for row in rows:
        flags = ("--task", task, "--as-question", "--limit", 4, "--weights", row["weights"], *eval_flags(row))
        summary, items = evaluate_items(lowbit, model, tmp_path, *flags)
        correct.append(np.array([item["correct"] for item in items], float))
        assert all(row["tasks"][1][key] == summary[key] for key in ("accuracy", "stderr", "accuracy_norm"))
    share = correct[1].mean() / correct[0].mean()
    assert ends(rows[1]["tasks"][1]["change"]) == pytest.approx(interval(correct[1] - correct[0]))
    expected = share + interval(correct[1] - share * correct[0]) / correct[0].mean()
    assert ends(rows[1]["tasks"][1]["share_kept"]) == pytest.approx(expected)
    assert rows[0]["tasks"][0]["accuracy"] == 0 and rows[1]["tasks"][0]["share_kept"] is None
    none_right = rows[0]["tasks"][0]
    assert ends(none_right["accuracy_interval"]) == pytest.approx([0, 0, 3.84146 / (none_right["items"] + 3.84146)])


def test_results_are_reused_only_for_the_same_inputs(lowbit, compare, model, text, tmp_path, cache):
    first = compare("--weights", "hif4")
    assert reused(first) == [False] and reused(compare("--weights", "mxfp4,hif4")) == [False, True]
    again = compare("--weights", "hif4", "-t", 2)
    assert again["rows"] == [row | {"reused": True} for row in first["rows"]]
    for change in (("--fresh",), ("--chunks", 3), ("-c", 64), ("--head", "q8_0"), ("--tensor", "down=f16")):
        assert reused(compare("--weights", "hif4", *change)) == [False]

    moved = shutil.copytree(model, tmp_path / "moved")
    run = ("compare", moved, "--text", text, *WINDOWS, "--weights", "hif4", "--no-speed")
    assert reused(lowbit.json(*run)) == [True]
    weights = tiny.weights(NARROW)
    weights["model.layers.1.mlp.up_proj.weight"][3, 5] += 1
    tiny.write_folder(moved, NARROW, weights)
    assert reused(lowbit.json(*run)) == [False]

    for path in (cache / "comparisons").iterdir():
        path.write_text(path.read_text().replace("0.", "1."))
    assert compare("--weights", "hif4") == first
    text.write_text("x" + tiny.TEXT)
    assert reused(compare("--weights", "hif4")) == [False]


def test_another_build_reuses_nothing(lowbit, compare, arguments, tmp_path):
    compare("--weights", "hif4")
    other = type(lowbit)(shutil.copy(lowbit.path, tmp_path / "other"))
    assert reused(other.json(*arguments, "--weights", "hif4")) == [True]
    with other.path.open("ab") as program:
        program.write(b"changed")
    assert reused(other.json(*arguments, "--weights", "hif4")) == [False]


def test_the_summary_says_what_really_ran(lowbit, arguments):
    printed = lowbit(*arguments, "--weights", "q4_k,q4_0,int4", "--head", "q8_0").stdout
    assert "q5_0 (for q4_k)" in printed and "the rows have 4.50 to 5.00 bits per weight" in printed
    assert "Every row but the baseline has the embedding and the head in q8_0" in printed
    printed = lowbit(*arguments, "--weights", "q4_0,iq4_nl").stdout
    assert "Every row has" in printed and "bits per weight" not in printed and "(for" not in printed


def test_bits_per_weight_leave_out_the_rows_that_fill_up_a_tile(lowbit, arguments, tmp_path):
    twelve_keys = Case(llama(num_attention_heads=8, num_key_value_heads=1, head_dim=12))
    model = tiny.write_folder(tmp_path, twelve_keys)
    rows = lowbit.json("compare", model, *arguments[2:], "--weights", "q4_0")["rows"]
    assert rows[1]["bits_per_weight"] == 4.5


def test_a_changed_calibration_affects_only_the_rows_that_use_it(compare, calibration):
    rows = ("--weights", "int4", "--method", "rtn,smoothquant", *calibration)
    compare(*rows)
    assert reused(compare(*rows)) == [True, True] and reused(compare(*rows, "--alpha", 0.8)) == [True, False]
    calibration[1].write_text(tiny.TEXT[100:])
    assert reused(compare(*rows)) == [True, False]


def test_a_killed_run_resumes(lowbit, compare, arguments):
    with subprocess.Popen(lowbit.command(*arguments), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        assert any(b"measured 3 of" in line for line in process.stderr)
        process.send_signal(signal.SIGKILL)
    resumed = compare()
    assert sum(reused(resumed)) >= 2
    assert [row | {"reused": False} for row in resumed["rows"]] == compare("--fresh")["rows"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


def test_the_report_stands_alone_and_names_stay_text(lowbit, model, tmp_path):
    name = '<script>é\x1b[2J\n"&amp;<img src=x onerror=y>'
    folder, text, report = shutil.copytree(model, tmp_path / name), tmp_path / f"{name}.txt", tmp_path / "report.html"
    text.write_text(tiny.TEXT)
    task = write_task(tmp_path / f"{name}.jsonl", CONTINUATIONS)
    rows = ("--formats", "hif4,mxfp4", "--setting", "wakv", "--row", "weights=keep")
    done = lowbit("compare", folder, "--text", text, *WINDOWS, *rows, "--task", task, "--report", report)
    html, shown = report.read_text(), name.replace("\x1b", "\\u001b")
    page = Page(html)
    assert "\x1b" not in done.stdout + done.stderr + html
    assert shown in page.text and shown.replace("\n", "\\n") in done.stdout
    assert not page.tags & {"script", "img", "link"} and not page.attributes & {"src", "href", "onerror"}

    charts = [ElementTree.fromstring(line) for line in html.splitlines() if line.startswith("<svg")]
    titles = [chart.get("aria-label") for chart in charts]
    for kind in ("weights", "activations", "keys", "values"):
        assert f"W4A4KV4: {kind}" in titles and any(title.startswith(f"{kind}, peaking") for title in titles)
    assert len(charts[0].findall("circle")) == 3
    assert not any(
        word in value for chart in charts for mark in chart for value in mark.attrib.values() for word in ("nan", "inf")
    )


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        (("--weights", "hif4,hif5"), 1, "unknown number format 'hif5'"),
        (("--weights", "hif4,,int8"), 1, "empty entry"),
        (("--activations", "ternary"), 1, "activations cannot be 'ternary'"),
        (("--kv", "f16/tq1_0"), 1, "cannot be stored as 'tq1_0'"),
        (("--method", "quip"), 1, "no method 'quip'"),
        (("--tensor", "nothing=f16"), 1, "no matrix has 'nothing'"),
        (("--row", "weights=int8", "--weights", "hif4"), 1, "--weights would change nothing"),
        (("-c", 5000), 1, "the text is too short"),
        (("--report", "absent/report.html"), 1, "folder does not exist"),
        (("--method", "gptq", "--calibration", "-"), 1, "standard input"),
        (("--task", "-"), 1, "standard input"),
        (("--row", "weight=hif4"), 2, "cannot have 'weight=hif4'"),
        (("--row", "kv=f16,keys=hif4"), 2, "sets keys twice"),
        (("--formats", "hif4", "--setting", "aw"), 2, "no setting 'aw'"),
        (("--setting", "wa"), 2, "needs --formats"),
        (("--method", "gptq"), 2, "needs --calibration"),
        (("--kv", "nvfp4-calibrated"), 2, "needs --calibration"),
        (("--calibration", "-"), 2, "no row uses --calibration"),
        (("--limit", 3), 2, "only for --task"),
        (("--report", "report.txt"), 2, "ends in .html"),
    ],
)
def test_mistakes_are_refused_before_any_work(lowbit, arguments, cache, options, status, words):
    done = lowbit.run(*arguments, *options)
    assert done.returncode == status and words in done.stderr and len(done.stderr.splitlines()) == 1
    assert not list(cache.glob("*/*"))


@pytest.mark.parametrize(("name", "place"), [("mlp.up_proj", "row 3"), ("input_layernorm", "entry 3")])
def test_damaged_weights_are_named(lowbit, text, tmp_path, name, place):
    weights = tiny.weights(NARROW)
    weights[f"model.layers.1.{name}.weight"][3] = np.nan
    model = tiny.write_folder(tmp_path / "model", NARROW, weights)
    error = lowbit.fails("compare", model, "--text", text, *WINDOWS)
    assert f"{place} of tensor 'model.layers.1.{name}.weight'" in error
