"""Writes models as Ollama stores them, following its `manifest` package."""

import hashlib
import json


def write_ollama_model(store, name, config=None, **layers):
    """`name` is HOST/NAMESPACE/MODEL/TAG. Each layer is bytes, a text or a JSON value. Returns the manifest's path."""

    def blob(media_type, content):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        data = text.encode() if isinstance(text, str) else text
        digest = hashlib.sha256(data).hexdigest()
        (store / "blobs").mkdir(parents=True, exist_ok=True)
        (store / "blobs" / f"sha256-{digest}").write_bytes(data)
        return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(data)}

    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.docker.distribution.manifest.v2+json",
        "config": blob("application/vnd.docker.container.image.v1+json", config or {"model_format": "gguf"}),
        "layers": [blob(f"application/vnd.ollama.image.{kind}", content) for kind, content in layers.items()],
    }
    path = store / "manifests" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(manifest))
    return path
