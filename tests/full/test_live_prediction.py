"""The prediction layer against llama.cpp's converter and its MTP graph."""

import functools

import gguf
import pytest
from support import tiny_models as tiny
from support import tiny_prediction as prediction
from support.recorded_logits import sample

pytestmark = pytest.mark.parametrize("name", prediction.PREDICTING)


@pytest.fixture(scope="module")
def converted(tmp_path_factory, llama_cpp_source):
    return prediction.convert(llama_cpp_source, tmp_path_factory.mktemp("converted"))


@pytest.fixture(scope="module")
def llama_cpp_logits(tmp_path_factory, llama_cpp_source, llama_cpp_bin):
    program = prediction.build_llama_cpp_program(llama_cpp_source, llama_cpp_bin, tmp_path_factory.mktemp("program"))
    return functools.partial(prediction.logits_from, program)


def test_every_logit_of_the_layer(lowbit, converted, llama_cpp_logits, name):
    expected = llama_cpp_logits(converted[name])
    tiny.assert_close(prediction.recorded(name), sample(expected))
    for model in (converted[name], converted[name].parent):
        tiny.assert_close(prediction.logits(lowbit, model), expected)


def test_llama_cpp_runs_the_layer_that_quantize_writes(lowbit, converted, llama_cpp_logits, tmp_path, name):
    lowbit("quantize", converted[name].parent, "-o", tmp_path / "a.gguf", "--weights", "f32")
    tiny.assert_close(llama_cpp_logits(tmp_path / "a.gguf"), llama_cpp_logits(converted[name]))
    ours, theirs = (gguf.GGUFReader(file) for file in (tmp_path / "a.gguf", converted[name]))
    for key in ("block_count", "nextn_predict_layers", "attention.recurrent_layers"):
        field = f"{name.replace('-', '')}.{key}"
        assert ours.fields[field].contents() == theirs.fields[field].contents()
