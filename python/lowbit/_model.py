"""Loading."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from lowbit import _library as c
from lowbit._convert import FilePath, c_count, c_path, c_text, log_notice
from lowbit._handle import Handle
from lowbit._job import Job
from lowbit._options import SessionOptions, c_session_options, check_kv_names
from lowbit._scheduler import Scheduler
from lowbit._session import Session

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Model(Session):
    """Weights, with a first session of their own.

    `name` is a GGUF or packed file, a Hugging Face folder, or owner/name[:file or tag] on the hub. The options are the
    program's flags of the same names, but `chat_template` is the Jinja source itself. `on_progress(task, done, total)`
    follows the load, from another thread.
    """

    def __init__(
        self,
        name: FilePath,
        *,
        weights: str | None = None,
        head: str | None = None,
        activations: str | None = None,
        isa: str | None = None,
        chat_template: str | None = None,
        no_mtp: bool = False,
        lora: FilePath | Sequence[FilePath] = (),
        on_progress: Callable[[str, int, int], object] | None = None,
        **options: Unpack[SessionOptions],
    ) -> None:
        session_options = c_session_options(options)
        check_kv_names(options.get("kv"))
        loras = [c_path(path) for path in ([lora] if isinstance(lora, str | os.PathLike) else lora)]
        loading = c.LoadOptions(
            weights=c_text("weights", weights),
            head=c_text("head", head),
            activations=c_text("activations", activations),
            isa=c_text("isa", isa),
            threads=session_options.threads,
            on_notice=log_notice,
            chat_template=c_text("chat_template", chat_template),
            no_mtp=bool(no_mtp),
            loras=(ctypes.c_char_p * len(loras))(*loras),
            lora_count=len(loras),
        )
        failures: list[BaseException] = []

        def report(_: object, task: bytes, done: int, total: int) -> None:
            try:
                if on_progress and not failures:
                    on_progress(task.decode(errors="replace"), done, total)
            except BaseException as error:
                # It cannot unwind through the library.
                failures.append(error)
                c.library.lowbit_cancel_request(loading.cancel)

        def load(cancel: Handle) -> Handle:
            loading.cancel = cancel._as_parameter_
            try:
                return Handle(c.library.lowbit_model_free, c.library.lowbit_model_load, c_path(name), loading)
            finally:
                if failures:
                    raise failures[0]

        if on_progress:
            loading.on_progress = c.ProgressCallback(report)
        job = Job(load)
        job.start()
        super().__init__(job.result(), session_options)

    def session(self, **options: Unpack[SessionOptions]) -> Session:
        """Another cache on the same weights, whose calls run beside this one's. It may outlive the model."""
        return Session(self._handle("model"), c_session_options(options))

    def scheduler(
        self, *, parallel: int | None = None, prefix_cache_bytes: int | None = None, **options: Unpack[SessionOptions]
    ) -> Scheduler:
        """Another cache on the same weights, which computes up to `parallel` replies in shared steps."""
        settings = c.SchedulerOptions(
            session=ctypes.pointer(c_session_options(options)),
            parallel=c_count("parallel", parallel),
            prefix_cache_bytes=c_count("prefix_cache_bytes", prefix_cache_bytes),
        )
        return Scheduler(self._handle("model"), settings)
