"""Writes small, whole JVMs in the layout of fuzz_jvm.c: one for each kind of code blob."""

import re
import struct
from pathlib import Path

HEADER = (Path(__file__).parent / "../../src/languages/jvm/layout.h").read_text()
FIELDS = re.findall(r"^    FIELD_(\w+),$", HEADER, re.MULTILINE)
SIZE = 2 * len(FIELDS)
ARRAY, HEAP, TEXT, METHOD, SYMBOL, CODE, STACK = (0x100 * n for n in (1, 2, 4, 5, 7, 8, 14))
BLOB = CODE + SIZE
PC = BLOB + 0x90
RECORDS = BLOB + 0x400


def write(name: str) -> None:
    memory = bytearray(0x1000)

    def put(base: int, **values: int) -> None:
        for field, value in values.items():
            struct.pack_into("<H", memory, base + 2 * FIELDS.index(field), value)

    def words(at: int, *values: int) -> None:
        struct.pack_into(f"<{len(values)}Q", memory, at, *values)

    put(0, CALL_STUB_RETURN=1, HEAPS=ARRAY)
    struct.pack_into("<I8H", memory, 22, 0, METHOD, 0, 0, 0, 0, 0, STACK + 64, STACK)
    struct.pack_into("<H", memory, 26 + 2 * 16, PC)
    put(ARRAY, ARRAY_LENGTH=1, ARRAY_DATA=ARRAY + 0x80)
    words(ARRAY + 0x80, HEAP)
    put(HEAP, HEAP_SEGMENT_SHIFT=12)
    put(HEAP + 2 * FIELDS.index("HEAP_MEMORY"), SPACE_LOW=CODE, SPACE_LIMIT=STACK)
    put(HEAP + 2 * FIELDS.index("HEAP_SEGMENT_MAP"), SPACE_LOW=STACK - 1)
    put(CODE, BLOCK_USED=1)
    put(BLOB, BLOB_NAME=TEXT, BLOB_SIZE=0x400, BLOB_FRAME_WORDS=2, BLOB_DATA_OFFSET=0x100)
    put(BLOB, CODE_METHOD=METHOD, BLOB_CODE=PC - 16, CODE_IMMUTABLE_DATA=RECORDS)
    put(BLOB, CODE_SCOPES_OFFSET=SIZE, CODE_IMMUTABLE_SIZE=SIZE + 8)
    put(BLOB, BLOB_MUTABLE_DATA=RECORDS + SIZE + 8, BLOB_MUTABLE_SIZE=8)
    put(RECORDS, PLACE_PC=32, PLACE_SCOPE=1)
    words(RECORDS + SIZE, 0x01010000, METHOD)
    memory[TEXT : TEXT + len(name)] = name.encode()
    put(METHOD, METHOD_CONSTANT_PART=METHOD, METHOD_POOL=METHOD, POOL_CLASS=METHOD)
    put(METHOD, CLASS_NAME=SYMBOL, METHOD_NAME_INDEX=1, METHOD_FLAGS=1, METHOD_CODE_SIZE=16)
    words(METHOD + SIZE + 8, SYMBOL, 0x0909)
    put(SYMBOL, SYMBOL_LENGTH=2, SYMBOL_BODY=0x6261)
    words(STACK, METHOD + SIZE, PC, 0, 0, 0, METHOD, 0, STACK + 80, STACK + 128, PC)
    Path(name.replace(" ", "-")).write_bytes(memory)


for kind in ("nmethod", "native nmethod", "Interpreter", "stub"):
    write(kind)
