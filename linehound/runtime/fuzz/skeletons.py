"""The smallest inputs of widespread syntaxes, for a format of which a project has no sample.

Their names mean nothing. The fuzzer replaces them with those that the program compares them to.
"""

import struct

TEXTS = (
    b'<p:a xmlns:p="u"><p:b c="d"/></p:a>\n',
    b'{"a": [1, "b"], "c": {"d": 2}}\n',
    b"[a]\nb = c\n",
    b"a: b\nc:\n  - d\n",
    b'a b = 1\nc = d(b, "e")\n',
    b"a b {\n  c d;\n}\n",
)

# Some writers refuse a smaller picture.
_PIXELS = bytes(at // 96 * 8 for at in range(32 * 32 * 3))
_SOUND = struct.pack("<4sIHHIIHH4sI", b"fmt ", 16, 1, 1, 8000, 16000, 2, 16, b"data", len(_PIXELS))
# Uncompressed pictures and sound, from which a project's own writers can start.
MEDIA = {
    ".ppm": b"P6\n32 32\n255\n" + _PIXELS,
    ".wav": b"RIFF" + struct.pack("<I", 36 + len(_PIXELS)) + b"WAVE" + _SOUND + _PIXELS,
}
