"""Makes an AAR of the Java binding and of an Android build's libraries."""

import argparse
import io
import subprocess
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MANIFEST = """<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="lowbit.android">
  <uses-sdk android:minSdkVersion="28" />
</manifest>
"""


def classes_jar(build: Path) -> bytes:
    """The binding uses nothing of Android's own, so a plain JDK compiles it."""
    jar = io.BytesIO()
    with tempfile.TemporaryDirectory() as classes, zipfile.ZipFile(jar, "w") as archive:
        sources = sorted((ROOT / "java/src").rglob("*.java"))
        subprocess.run(
            ["javac", "--release", "8", "-encoding", "UTF-8", "-nowarn", "-d", classes, *sources], check=True
        )
        for file in sorted(Path(classes).rglob("*.class")):
            archive.write(file, file.relative_to(classes))
        for file in [ROOT / "LICENSE", ROOT / "NOTICE", *sorted((build / "bundled/prefix/licences").iterdir())]:
            archive.write(file, f"META-INF/lowbit/{file.name}")
    return jar.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a folder with liblowbit.so and liblowbit_jni.so for arm64-v8a")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    args.output.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(args.output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("AndroidManifest.xml", MANIFEST)
        archive.writestr("classes.jar", classes_jar(args.build))
        archive.writestr("R.txt", "")
        archive.write(ROOT / "java/proguard-rules.pro", "proguard.txt")
        for name in ("liblowbit.so", "liblowbit_jni.so"):
            archive.write(args.build / name, f"jni/arm64-v8a/{name}")


if __name__ == "__main__":
    main()
