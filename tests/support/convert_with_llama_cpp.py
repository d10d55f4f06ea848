"""Runs llama.cpp's converter on many folders, in one process because torch is slow to import.

convert_with_llama_cpp.py LLAMA_CPP_SOURCE FOLDER... writes model.gguf, in F32, into each folder.
"""

import runpy
import sys
from pathlib import Path


def main(source, *folders):
    sys.path[:0] = [source, f"{source}/gguf-py"]
    from conversion.base import TextModel

    # The converter knows byte-level tokenizers by a hash, and expects SentencePiece of some families.
    TextModel.get_vocab_base_pre = lambda self, tokenizer: "gpt-2"
    prepare_metadata = TextModel.prepare_metadata

    def with_byte_level_vocabulary(self, vocab_only):
        if "bert" not in self.hparams.get("model_type", ""):
            self.set_vocab = self._set_vocab_gpt2
        prepare_metadata(self, vocab_only)

    TextModel.prepare_metadata = with_byte_level_vocabulary
    for folder in folders:
        sys.argv[1:] = [folder, "--outtype", "f32", "--outfile", str(Path(folder) / "model.gguf")]
        # The converter refuses a Qwen3.5 folder without a prediction layer, unless it is told so.
        config = (Path(folder) / "config.json").read_text()
        if (Path(folder) / "2_Dense").is_dir():
            sys.argv.append("--sentence-transformers-dense-modules")
        if "Qwen3_5" in config and "mtp_num_hidden_layers" not in config:
            sys.argv.append("--no-mtp")
        runpy.run_path(f"{source}/convert_hf_to_gguf.py", run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
